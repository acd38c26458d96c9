"""Faults that show only where a wheel is installed."""

import json
import zipfile

import pytest
from elftools.elf.elffile import ELFFile

from pipeline.cli import main
from tests.wheel.test_loading import CPU, really_loads
from tests.wheel.wheels import provenance, version_file, write_wheel

HIP, RENAMED = "libamdhip64.so.6", "libamdhip64-0a1b2c3d.so.6"


def codes(wheel, capsys):
    main(["audit", str(wheel), "--json"])
    return [each["code"] for each in json.loads(capsys.readouterr().out)["findings"]]


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("c10;hip::amdhip64;${_IMPORT_PREFIX}/lib/libc10.so;/opt/rocm/include", ""),
        ("c10;/builds/7/sdk/lib/libamdhip64.so", "/builds/7/sdk/lib/libamdhip64.so"),
        (r"\$<LINK_ONLY:/usr/lib64/libnuma.so>", "/usr/lib64/libnuma.so"),
        ("-L/home/a b/lib", "/home/a b/lib"),
    ],
)
def test_a_path_of_the_build_machine_in_a_cmake_target(audit, value, said):
    text = f'set_target_properties(torch PROPERTIES\n  INTERFACE_LINK_LIBRARIES "{value}"\n)\n'
    result = audit({"torch/share/cmake/Caffe2/Caffe2Targets.cmake": text})
    assert result["codes"] == ["builder-path"] * bool(said) and said in result["text"]


@pytest.mark.parametrize(
    ("mode", "found"), [(0o100755, []), (0o100644, ["not-executable"]), (0, ["not-executable"])]
)
def test_a_program_needs_its_run_bit(library, capsys, mode, found):
    wheel = write_wheel({"tool/bin/run": library("", source="int main(void) { return 0; }")}, "tool", "1")
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.getinfo("tool/bin/run").external_attr = mode << 16
        archive.comment = b"repacked"
    assert codes(wheel, capsys) == found


@pytest.mark.parametrize("copy", [HIP, RENAMED, "libhsa-runtime64-0a1b2c3d.so.1"])
def test_an_extension_must_not_bring_its_own_runtime(library, capsys, copy):
    files = {"ops/_C.so": library("_C.so", copy), f"ops/{copy}": library(copy)}
    assert codes(write_wheel(files, "ops", "1", requires=["torch"]), capsys) == ["second-runtime"]
    # As in the runtime's own wheel, where a name only starts like one of torch's.
    files |= {
        "ops/libtorchfork.so": library("libtorchfork.so"),
        "ops/a.so": library("a.so", "libtorchfork.so"),
    }
    assert codes(write_wheel(files, "ops", "1"), capsys) == []


def test_a_torch_has_one_runtime_inside_or_outside(audit, library):
    assert audit({f"torch/lib/{HIP}": library(HIP), "torch/lib/libamdhip64.so": library("x.so", HIP)})["ok"]
    both = {f"torch/lib/{RENAMED}": library(RENAMED), CPU: library("libtorch_cpu.so", RENAMED)}
    assert audit(both)["codes"] == ["second-runtime"]


def test_symbol_versions_of_a_file_that_is_not_loaded(audit, library):
    linked = library(
        "libtorch_cpu.so", source="double cos(double); double f(double x) { return cos(x); }", flags=("-lm",)
    )
    assert audit({CPU: linked})["ok"]
    with open("library", "w+b") as file:
        file.write(linked), file.flush()
        table = ELFFile(file).get_section_by_name(".gnu.version_r")["sh_offset"]
    # The table's file name now starts a letter later, as if only the list of needed files had been edited.
    broken = linked[: table + 4] + bytes([linked[table + 4] + 1]) + linked[table + 5 :]
    assert not really_loads({CPU: broken}, CPU)
    assert "but does not load that file" in audit({CPU: broken})["text"]


@pytest.mark.parametrize("stated", ["rocm = '10.1.0'\n", ""])
def test_rocm_10_is_not_taken_for_its_hip(audit, library, stated):
    version = "2.6.0+rocm10.1"
    files = {
        "torch/version.py": version_file(version, "7.16.26332") + stated,
        "INFO/torchfork.json": provenance(rocm="10.1.0"),
    }
    files[CPU] = library("libtorch_cpu.so", "liborigami.so.1")
    assert audit(files, version=version, requires=["rocm[libraries]==10.1.0"])["ok"]
    files["torch/version.py"] = version_file("2.6.0+rocm7.16", "7.16.26332") + stated
    assert "built with ROCm 10.1.0" in audit(files, version="2.6.0+rocm7.16")["text"]
