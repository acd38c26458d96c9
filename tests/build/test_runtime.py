"""The runtime wheel, from the miniature's ROCm to a user's pip."""

import ctypes
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from pipeline.build.packaging.symbols import lower_glibc, make_imports_optional
from pipeline.build.runtime.gpu_code import copy_for, require_unchanged, wanted_by
from pipeline.build.target import archs_label
from pipeline.support.errors import Failed
from pipeline.wheel.bundles import code_objects, read_bundles, write_bundle
from pipeline.wheel.elf import read_elf
from tests.build.machine import HIP_RUNTIME, member, names_in, provenance, shared_library
from tests.helpers import needs, write_files
from tests.wheel.wheels import bundle, compressed

pytestmark = needs("cc", "patchelf")

GPUS = ("gfx90a:xnack-", "gfx90a:xnack+", "gfx942", "gfx11-generic")
# As clang lays them out: each source file has a wrapper that points to its bundle.
WRAPPED = r"""
__asm__(".section .hip_fatbin,\"a\"\n"
        ".balign 4096\nfirst: .incbin \"0.bin\"\n.balign 4096\nsecond: .incbin \"1.bin\"\n.previous");
extern const char first[] __attribute__((visibility("hidden")));
extern const char second[] __attribute__((visibility("hidden")));
struct { int magic, version; const char *bundle; void *unused; } wrappers[2]
    __attribute__((section(".hipFatBinSegment"))) = {{1, 1, first}, {1, 1, second}};
const char *bundle(int number) { return wrappers[number].bundle; }
__asm__(".section .after,\"a\"\nlater: .asciz \"still here\"\n.previous");
extern const char later[] __attribute__((visibility("hidden")));
const char *after(void) { return later; }
"""


def code_for(gpu, number):
    return f"{gpu} {number} ".encode() * 20_000


def objects_of(number, gpus=GPUS):
    device = {f"hipv4-amdgcn-amd-amdhsa--{gpu}".encode(): code_for(gpu, number) for gpu in gpus}
    return {b"host-x86_64-unknown-linux-gnu-": b"", **device}


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("linker", ["bfd", pytest.param("lld", marks=needs("ld.lld"))])
def test_a_library_keeps_its_gpus_code_and_shrinks_and_still_loads(tmp_path, linker, version):
    Path("0.bin").write_bytes(write_bundle(objects_of(0), bundle("gfx90a")))
    Path("1.bin").write_bytes(write_bundle(objects_of(1), compressed(bundle("gfx90a"), version=version)))
    command = ["cc", "-shared", "-fPIC", f"-fuse-ld={linker}", "-Wl,--build-id", "-xc", "-", "-o", "whole.so"]
    subprocess.run(command, input=WRAPPED, text=True, check=True)
    cut = tmp_path / "cut.so"
    hashes = copy_for(Path("whole.so"), cut, wanted_by(["gfx90a", "gfx1101"]))
    subprocess.run(["patchelf", "--set-rpath", "$ORIGIN", cut], check=True)
    require_unchanged(cut, hashes)
    assert cut.stat().st_size < Path("whole.so").stat().st_size - len(code_for("gfx942", 0)) // 2

    loaded = ctypes.CDLL(str(cut))
    loaded.bundle.restype, loaded.after.restype = ctypes.c_void_p, ctypes.c_char_p
    assert loaded.after() == b"still here"
    with cut.open("rb") as file:
        for number, found in enumerate(read_elf(file).bundles):
            Path("seen").write_bytes(ctypes.string_at(loaded.bundle(number), found.size))
            with open("seen", "rb") as seen:
                [whole] = read_bundles(seen, 0, found.size)
                kept = code_objects(seen, whole, lambda _: True)
            assert kept == objects_of(number, set(GPUS) - {"gfx942"})
    assert number == 1

    cut.write_bytes(cut.read_bytes().replace(b"generic 0 ", b"generic 9 ", 1))
    with pytest.raises(Failed, match="has changed its GPU code"):
        require_unchanged(cut, hashes)


def test_only_imports_that_keep_their_meaning_are_untied_from_a_newer_glibc(tmp_path):
    def library(name, source):
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-lm", "-o", name], input=source, text=True, check=True
        )
        return tmp_path / name

    old = 'int puts(const char *); int say(void) { return puts(""); }'
    power = library("a.so", old + "float exp2f(float); float power(float x) { return exp2f(x); }")
    assert lower_glibc(power, (2, 17), lambda _: False) == ["exp2f"]
    with power.open("rb") as file:
        assert "GLIBC_2.27" not in {version for _, version in read_elf(file).versions}
    function = ctypes.CDLL(str(power)).power
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    assert function(3) == 8

    other = library("b.so", old + "int gettid(void); int thread(void) { return gettid(); }")
    with pytest.raises(Failed, match=r"needs gettid of a glibc after 2\.17"):
        lower_glibc(other, (2, 17), lambda _: False)


def test_an_optional_import_may_be_missing(tmp_path):
    library = tmp_path / "libgloo.so"
    shared_library(
        library, "extern int ompi_world; int *world() { return &ompi_world; } int one() { return 1; }"
    )
    with pytest.raises(OSError, match="ompi_world"):
        ctypes.CDLL(str(library))
    make_imports_optional(library, re.compile("ompi_"))
    assert ctypes.CDLL(str(library)).one() == 1


def test_no_two_lists_of_gpus_share_a_label():
    lists = [["gfx90a"], ["gfx90a:xnack+"], ["gfx90a:xnack-"], ["gfx90a", "gfx942"], ["gfx11-generic"]]
    lists += [[f"gfx10{number}" for number in range(first, first + 6)] for first in (30, 31)]
    assert len(set(map(archs_label, lists))) == len(lists)
    assert archs_label(["gfx942", "gfx90a:xnack+"]) == "gfx90axnackon.gfx942"


def add_rocblas(site, *gpus):
    library = site.rocm / "lib/librocblas.so.4"
    shared_library(site.rocm / "lib/libzip.so.1", "int zip;")
    kernel = r'const char *kernel = "\n#include <stdint.h>\n#include <its/own.h>\n";'
    shared_library(miopen := site.rocm / "lib/libMIOpen.so.1", kernel)
    shared_library(library, "int product;", site.rocm / "lib/libzip.so.1", miopen)
    library.with_name("librocblas.so").symlink_to(library.name)
    source = HIP_RUNTIME + "int which(void) { return 1; }"
    shared_library(site.rocm / "lib/libamdhip64.so.6", source, site.rocm / "lib/libshared.so.1", library)
    names = (name for gpu in gpus for name in (f"TensileLibrary_lazy_{gpu}.dat", f"Kernels-{gpu}.hsaco"))
    write_files(site.rocm / "lib/rocblas/library", dict.fromkeys([*names, "fallback.dat"], "data"))


def test_a_gpu_without_matrix_products_is_refused_with_the_nearest(site):
    add_rocblas(site, "gfx90a", "gfx1030")
    refusal = site.run("build", "--arch", "gfx1031", code=2).stderr
    assert "--arch gfx1030, and run with HSA_OVERRIDE_GFX_VERSION=10.3.0" in refusal
    assert not (site.home / "builds").exists()
    findings = site.run("doctor", "--arch", "gfx90a,gfx906", code=4).json["findings"]
    assert [(each["name"], each["ok"]) for each in findings[-2:]] == [("gfx906", False), ("gfx90a", True)]


def test_pip_brings_the_runtime_and_torch_needs_nothing_else(site):
    add_rocblas(site, "gfx90a", "gfx942")
    site.config["toolchains"] = {"host": {"runtime": True}}
    site.config["release"]["libraries"]["notices"]["*"] = "helper.txt"
    wheel = site.build("--arch", "gfx90a")
    runtime = wheel.with_name(provenance(wheel)["runtime"]["file"])
    version = runtime.name.split("-")[1]
    assert version.startswith("6.4.1+gfx90a.h")
    assert f"Requires-Dist: rocm-runtime=={version}".encode() in member(wheel, "METADATA")
    held = [name.removeprefix("rocm_runtime/lib/") for name in names_in(runtime) if "/lib/" in name]
    assert [name.partition("-")[0] for name in held] == [
        "libMIOpen.so.1",
        *("libamdhip64.so", "libamdhip64.so.6", "librocblas.so.4", "libshared.so.1", "libzip"),
        *("rocblas/library/Kernels", "rocblas/library/TensileLibrary_lazy_gfx90a.dat"),
        "rocblas/library/fallback.dat",
    ]
    assert member(runtime, "licenses/libzip.so.1.txt") == b"The helper's licence.\n"

    site.patch("python", "torch/extra.py", "", "value = 1\n")
    assert provenance(site.build("--arch", "gfx90a"))["runtime"]["file"] == runtime.name
    assert "Cutting" not in site.last.stderr

    # It is gated with its torch: that very file must be there.
    genuine = runtime.read_bytes()
    with zipfile.ZipFile(runtime, "a") as archive:
        archive.comment = b"another file"
    assert "needs its runtime" in site.run("release", wheel, "--index", "index", code=2).stderr
    runtime.write_bytes(genuine)
    published = site.run("release", wheel, "--index", "index").json["wheels"]
    assert [each["wheel"] for each in published] == [wheel.name, runtime.name]
    assert json.loads(member(runtime, "torchfork-runtime.json"))["archs"] == ["gfx90a"]

    venv.create("user")
    python = os.path.abspath("user/bin/python")
    install = shlex.split(published[0]["install"])[1:]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
    other = site.folder / "module"
    shared_library(other / "lib/libamdhip64.so.6", HIP_RUNTIME + "int which(void) { return 2; }")
    shared_library(other / "lib/libshared.so.1", "int state;")
    write_files(other, {"lib/librocblas.so.4": "not a library"})
    shutil.rmtree(site.rocm)

    def imported(**env):
        program = "import ctypes, torch; print(ctypes.CDLL('libamdhip64.so.6').which())"
        done = subprocess.run([python, "-c", program], env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert imported() == "1\n"
    assert imported(ROCM_PATH=str(other), LD_LIBRARY_PATH=str(other / "lib")) == "1\n"
    assert imported(TORCH_ROCM_PATH=str(other)) == "2\n"
    # What MIOpen includes is found with no header of the machine's, also in a folder with a space.
    site_packages = next(Path("user").glob("lib/*/site-packages"))
    shutil.copytree(site_packages, "with space")
    program = (
        "import os, subprocess, torch; "
        "words = os.environ['HIPRTC_COMPILE_OPTIONS_APPEND'].replace('self', str(os.getpid())).split(); "
        "subprocess.run(['clang', '-nostdinc', '-E', '-', *words], input=b'#include <stdint.h>', check=True)"
    )
    env = {"PYTHONPATH": os.path.abspath("with space"), "HIPRTC_COMPILE_OPTIONS_APPEND": "-Duint8_t=OWN"}
    assert b" OWN;" in subprocess.check_output([python, "-c", program], env=os.environ | env)
    assert "TORCH_ROCM_PATH is /nowhere, which has no libamdhip64.so.6" in imported(
        TORCH_ROCM_PATH="/nowhere"
    )
    shutil.rmtree(site_packages / "rocm_runtime")
    assert f"Install rocm-runtime=={version}" in imported()
