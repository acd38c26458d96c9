import functools
import json
import platform
import shutil
import subprocess

import pytest

from pipeline.cli import main
from tests.wheel.wheels import bundle, compressed, provenance, row, version_file, write_wheel

GENERATED = """_C/__init__.pyi _C/_VariableFunctions.pyi nn/functional.pyi bin/torch_shm_manager
    testing/_internal/generated/annotated_fn_args.py include/ATen/Config.h include/ATen/Functions.h
    include/ATen/hip/HIPContext.h include/c10/hip/HIPStream.h include/c10/macros/cmake_macros.h
    include/torch/csrc/autograd/generated/variable_factories.h share/cmake/Torch/TorchConfig.cmake"""


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Link a real shared library and give its bytes."""
    if not shutil.which("cc") or platform.machine() != "x86_64":
        pytest.skip("needs a C compiler (cc) for x86-64")

    @functools.cache
    def link(soname, *needed, path="$ORIGIN", fatbin=b"", source="", flags=()):
        folder = tmp_path_factory.mktemp("library")
        (folder / "fatbin").write_bytes(fatbin)
        section = r'__asm__(".section .hip_fatbin,\"a\"\n.incbin \"fatbin\"\n.previous");' if fatbin else ""
        (folder / "code.c").write_text(f"{section}\n{source}\n")
        for name in needed:
            (folder / name).write_bytes(link(name))
        kind = ["-shared", f"-Wl,-soname,{soname}"] if soname else []
        search = ["-Wl,--enable-new-dtags", f"-Wl,-rpath,{path}"] if path else []
        command = [
            "cc",
            "-fPIC",
            *kind,
            "-o",
            "out",
            "code.c",
            "-Wl,--no-as-needed",
            *needed,
            *search,
            *flags,
        ]
        subprocess.run(command, cwd=folder, check=True)
        return (folder / "out").read_bytes()

    return link


@pytest.fixture(scope="session")
def sound_files(library):
    """What a wheel needs to pass."""
    code = row(bundle("gfx90a"), compressed(bundle("gfx90a")))
    plain = ("libc10.so", "libc10_hip.so", "libtorch_cpu.so", "libtorch_global_deps.so")
    return {
        **{f"torch/{name}": "generated" for name in GENERATED.split()},
        **{f"torch/lib/{name}": library(name) for name in plain},
        "torch/lib/libtorch_hip.so": library(
            "libtorch_hip.so", "libamdhip64.so.6", "libc10_hip.so", fatbin=code
        ),
        "torch/lib/libtorch.so": library("libtorch.so", "libtorch_hip.so", "libtorch_cpu.so"),
        "torch/lib/libtorch_python.so": library("libtorch_python.so", "libtorch.so"),
        "torch/_C.cpython-313-x86_64-linux-gnu.so": library(
            "_C.so", "libtorch_python.so", path="$ORIGIN/lib"
        ),
        "torch/version.py": version_file(),
        "torchgen/packaged/ATen/native/native_functions.yaml": "generated",
        "INFO/torchfork.json": provenance(),
    }


@pytest.fixture
def audit(sound_files, capsys):
    """Audit the sound wheel with some files changed. `codes` and `text` sum up the findings."""

    def run(changes=None, *options, **wheel):
        path = write_wheel(sound_files | (changes or {}), **wheel)
        code = main(["audit", str(path), "--json", *options])
        result = json.loads(capsys.readouterr().out)
        assert code == (1 if result["findings"] else 0)
        assert result["ok"] == (code == 0)
        return result | {
            "codes": sorted({finding["code"] for finding in result["findings"]}),
            "text": "\n".join(finding["message"] for finding in result["findings"]),
        }

    return run
