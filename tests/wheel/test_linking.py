import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import write_files
from tests.wheel.wheels import provenance

FOREIGN = {"INFO/torchfork.json": None}
OLD_STYLE = ("-Wl,--disable-new-dtags",)  # RPATH instead of RUNPATH


def test_a_library_that_only_the_build_machine_has(audit, library):
    result = audit({"torch/lib/libtorch_cpu.so": library("libtorch_cpu.so", "libnuma.so.1", "libz.so.1")})
    assert result["codes"] == ["missing-library"]
    assert "libnuma.so.1" in result["text"] and "libz" not in result["text"]


def test_ways_to_declare_a_library_external(audit):
    assert audit(FOREIGN)["codes"] == ["missing-library"]
    assert audit(FOREIGN, "--external", "libamdhip64.so*")["ok"]
    assert audit(FOREIGN, requires=["rocm[libraries]==6.4.3"])["ok"]
    assert not audit(FOREIGN, requires=["rocm-smi-tools"])["ok"]


def test_the_wheels_own_libraries_cannot_be_declared_external(audit, library):
    declared = provenance(external_libraries=["libamdhip64.so.6", "libtorch.so"])
    no_run_path = library("libtorch_python.so", "libtorch.so", path="")
    result = audit({"torch/lib/libtorch_python.so": no_run_path, "INFO/torchfork.json": declared})
    assert result["codes"] == ["unreachable-library"]
    assert "holds torch/lib/libtorch.so" in result["text"]


@pytest.mark.parametrize(
    ("path", "flags", "loads"),
    [
        ("$ORIGIN/../deps", (), False),
        ("$ORIGIN/../deps", OLD_STYLE, True),
        ("${ORIGIN}/../deps/", OLD_STYLE, True),
    ],
)
def test_search_rules_agree_with_the_real_loader(audit, library, path, flags, loads):
    files = {
        "torch/lib/libtop.so": library("libtop.so", "libmiddle.so", path=path, flags=flags),
        "torch/deps/libmiddle.so": library("libmiddle.so", "libleaf.so", path=""),
        "torch/deps/libleaf.so": library("libleaf.so"),
    }
    write_files("unpacked", files)
    program = f"import ctypes; ctypes.CDLL({str(Path('unpacked/torch/lib/libtop.so').absolute())!r})"
    assert (subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0) == loads
    assert audit(files)["ok"] == loads


def test_an_extension_may_count_on_torch_being_loaded_but_a_program_may_not(audit, library):
    assert audit({"functorch/_C.so": library("ext.so", "libtorch.so", path="")})["ok"]
    program = library("", "libc10_hip.so", path="", source="int main(void) { return 0; }")
    assert audit({"torch/bin/torch_shm_manager": program})["codes"] == ["unreachable-library"]


@pytest.mark.parametrize("flags", [(), OLD_STYLE])
@pytest.mark.parametrize(
    ("path", "ok"),
    [
        ("$ORIGIN:/opt/rocm-6.4.3/lib:/usr/lib/llvm-21/lib", True),
        ("$ORIGIN:/home/someone/pytorch/build/lib", False),
        ("/usr/src/pytorch/build/lib", False),
        ("/usr/lib/../../build/lib", False),
        ("$ORIGIN:", False),
        ("build/lib", False),
    ],
)
def test_run_paths(audit, library, path, ok, flags):
    result = audit({"torch/lib/libc10.so": library("libc10.so", path=path, flags=flags)})
    assert result["codes"] == ([] if ok else ["bad-run-path"])


@pytest.mark.parametrize("length", [10, 100, 5000, -100])
def test_a_library_that_is_cut_short(audit, library, length):
    assert audit({"torch/lib/libc10.so": library("libc10.so")[:length]})["codes"] == ["damaged-file"]


def test_a_library_that_is_no_library(audit):
    assert audit({"torch/lib/libtorch_global_deps.so": "libtorch.so.2"})["codes"] == ["missing-file"]
