import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import write_files
from tests.wheel.wheels import provenance

CPU = "torch/lib/libtorch_cpu.so"
TLS = '__thread char data[{}] __attribute__((tls_model("initial-exec"))); char *get() {{ return data; }}'


def really_loads(files, name):
    write_files("unpacked", files)
    program = f"import ctypes; ctypes.CDLL({str(Path('unpacked', name).absolute())!r})"
    return subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"flags": ("-Wl,-z,nodlopen",)}, "nodlopen"),
        ({"source": TLS.format(100_000)}, "thread-local"),
        ({"source": TLS.format(64)}, None),
        ({"source": "void _ZN2at7missingEv(); void call() { _ZN2at7missingEv(); }"}, "_ZN2at7missingEv"),
        ({"source": "__attribute__((weak)) void _ZN2at4weakEv(); void call() { _ZN2at4weakEv(); }"}, None),
    ],
)
def test_the_audit_agrees_with_the_real_loader(audit, library, options, said):
    files = {CPU: library("libtorch_cpu.so", **options)}
    result = audit(files)
    assert really_loads(files, CPU) == result["ok"] == (said is None)
    assert said is None or said in result["text"]


def test_a_program_is_no_library(audit, library):
    files = {CPU: library("", source="int main(void) { return 0; }", flags=("-pie",))}
    assert not really_loads(files, CPU)
    assert "it is a program" in audit(files)["text"]


def test_a_segment_that_a_tool_has_moved(audit, library):
    content = bytearray(library("libtorch_cpu.so"))
    content[64 + 56 + 8] += 8  # the second program header's p_offset
    assert not really_loads({CPU: bytes(content)}, CPU)
    assert "not aligned" in audit({CPU: bytes(content)})["text"]


def test_an_executable_stack(audit, library):
    result = audit({CPU: library("libtorch_cpu.so", flags=("-Wl,-z,execstack",))})
    assert result["codes"] == ["unloadable-library"]
    assert "libtorch_cpu.so cannot be loaded: it asks for an executable stack" in result["text"]


def test_a_symbol_version_that_the_bundled_library_lacks(audit, library, tmp_path):
    def helper(version):
        (tmp_path / version).write_text(f"{version} {{ global: help; }};")
        flags = (f"-Wl,--version-script={tmp_path / version}",)
        return library("libhelper.so", source="void help() {}", flags=flags)

    (tmp_path / "libhelper.so").write_bytes(helper("NEW"))
    user = library(
        "libtorch_cpu.so", source="void help(); void f() { help(); }", flags=(str(tmp_path / "libhelper.so"),)
    )
    for version, loads in (("NEW", True), ("OLD", False)):
        files = {CPU: user, "torch/lib/libhelper.so": helper(version)}
        assert really_loads(files, CPU) == audit(files)["ok"] == loads


@pytest.mark.parametrize(
    ("needed", "mixed"),
    [
        ("libhipblas.so.2", False),
        ("libMIOpen.so.1", False),
        ("libhipblaslt.so.1", True),
        ("librocblas.so.3", True),
        ("libamdhip64.so.5", True),
    ],
)
def test_libraries_of_two_rocm_releases(audit, library, needed, mixed):
    result = audit({CPU: library("libtorch_cpu.so", needed)}, "--external", needed)
    assert result["codes"] == (["mixed-rocm"] if mixed else [])


@pytest.mark.parametrize(("needed", "ok"), [("libhipblaslt.so.1", True), ("libamdhip64.so.5", False)])
def test_a_mix_that_a_distribution_ships_is_a_note_but_two_runtimes_are_a_fault(audit, library, needed, ok):
    packages = [{"name": "libamdhip64-6", "version": "6.4.3", "sha256": "0" * 64}]
    stated = provenance(external_libraries=["libamdhip64.so.6", needed], toolchain_packages=packages)
    result = audit({CPU: library("libtorch_cpu.so", needed), "INFO/torchfork.json": stated})
    assert result["ok"] == ok == any("no ROCm of AMD's" in note for note in result["notes"])
