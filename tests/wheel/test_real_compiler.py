"""Libraries from a real HIP compiler, and our reader against `clang-offload-bundler`."""

import shutil
import zipfile
from pathlib import Path

import pytest

from pipeline.project.loading import Project
from pipeline.toolchain import provider_of
from pipeline.wheel.elf import read_elf
from tests.helpers import CHECKOUT

pytestmark = pytest.mark.e2e

HIP = "torch/lib/libtorch_hip.so"
KERNEL = "__attribute__((global)) void kernel_{}(float *x) {{ *x += 1; }}\n"


@pytest.fixture(scope="module")
def toolchain():
    return provider_of(Project.load(CHECKOUT), "debian-rocm7.2").require()


def compile_library(toolchain, *units, env=None):
    """Each unit is the flags of one source file."""
    here = Path.cwd()
    for number, flags in enumerate(units):
        Path(f"{number}.hip").write_text("#include <hip/hip_runtime.h>\n" + KERNEL.format(number))
        command = ["hipcc", "-fPIC", "-c", f"{number}.hip", *flags.split()]
        toolchain.run(command, cwd=here, writable=[here], env=env)
    objects = [f"{number}.o" for number in range(len(units))]
    toolchain.run(["g++", "-shared", "-o", "hip.so", *objects, "-lamdhip64"], cwd=here, writable=[here])
    return Path("hip.so")


def compare_with_llvm(toolchain, library):
    """The bundler reads one bundle at a time, so each is cut out by our reader's offset and size."""
    here, bundler = Path.cwd(), f"{toolchain.env['HIP_CLANG_PATH']}/clang-offload-bundler"
    with library.open("rb") as file:
        bundles = read_elf(file).bundles
        for each in bundles:
            file.seek(each.offset)
            Path("bundle").write_bytes(file.read(each.size))
            listing = toolchain.run([bundler, "--list", "--type=bc", "--input=bundle"], cwd=here).output
            theirs = {line.rpartition("--")[2] for line in listing.split() if line.startswith("hip")}
            assert theirs == set(map(str, each.targets))
    # The compiler also writes one 24-byte record for each bundle, which counts them without our reader.
    sections = toolchain.run(["size", "-A", library.name], cwd=here).output.split()
    assert len(bundles) == int(sections[sections.index(".hipFatBinSegment") + 1]) // 24
    return len(bundles)


@pytest.mark.parametrize("version", ["2", "3"])
def test_one_source_file_was_compiled_without_an_architecture(audit, toolchain, version):
    both, one = "--offload-arch=gfx90a --offload-arch=gfx942", "--offload-arch=gfx90a"
    units = (f"{both} --offload-compress", both, f"{one} --offload-compress")
    library = compile_library(toolchain, *units, env={"COMPRESSED_BUNDLE_FORMAT_VERSION": version})
    assert b"CCOB" + bytes([int(version), 0]) in library.read_bytes()
    assert compare_with_llvm(toolchain, library) == 3
    assert audit({HIP: library.read_bytes()})["ok"]
    result = audit({HIP: library.read_bytes()}, "--arch", "gfx942")
    assert "1 of 3 bundles have no code for gfx942" in result["text"]


def test_features_and_generic_targets(audit, toolchain):
    library = compile_library(toolchain, "--offload-arch=gfx90a:xnack+ --offload-arch=gfx11-generic")
    assert compare_with_llvm(toolchain, library) == 1
    asked = ("gfx90a:xnack+", "gfx90a", "gfx1151", "gfx1200")
    assert [audit({HIP: library.read_bytes()}, "--arch", arch)["ok"] for arch in asked] == [
        True,
        False,
        True,
        False,
    ]


def test_a_compiler_that_was_given_no_architecture(audit, toolchain):
    library = compile_library(toolchain, "")
    assert audit({HIP: library.read_bytes()})["codes"] == ["missing-arch"]


def test_the_real_wheel(toolchain, real_wheel):
    with (
        zipfile.ZipFile(real_wheel) as archive,
        archive.open(HIP) as source,
        Path("hip.so").open("wb") as copy,
    ):
        shutil.copyfileobj(source, copy)
    assert compare_with_llvm(toolchain, Path("hip.so")) > 100
