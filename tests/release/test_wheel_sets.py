"""Wheels that were built elsewhere, released beside a torch."""

from pathlib import Path

import pytest

from tests.wheel.wheels import bundle, row, write_wheel

PINNED = "triton==3.2.0+rocm6.4"


def other(name="triton", version="3.2.0+rocm6.4", tag="py3-none-linux_x86_64", requires=(), files=None):
    return write_wheel(files or {f"{name}/__init__.py": ""}, name, version, tag, requires)


@pytest.mark.parametrize(
    ("others", "said"),
    [
        ([{"version": "3.3.0+rocm6.4"}], f"torch requires {PINNED}, and not 3.3.0+rocm6.4"),
        ([{"requires": ["Torch==2.6.0+rocm6.4.rev.2"]}], "and not 2.6.0+rocm6.4.rev.1"),
        ([{}, {"name": "apex", "requires": ["triton<3"]}], "apex requires triton<3, and not 3.2.0"),
        ([{"tag": "cp39-cp39-linux_x86_64"}], "another Python"),
        ([{"tag": "py3-none-linux_aarch64"}], "another Python or processor"),
        ([{"name": "apex", "version": "1+rocm7.2"}], "it is for ROCm 7.2"),
        ([{"name": "apex"}, {"name": "apex", "version": "4"}], "2 wheels of apex fit it"),
    ],
)
def test_a_set_that_disagrees_is_refused_whole(desk, others, said):
    torch = desk.wheel(requires=[PINNED], python="313")
    assert said in desk.release(torch, *(other(**each) for each in others), code=1)
    assert not Path("index").exists()


def test_a_requirement_that_no_index_can_meet_is_named_until_it_is_released(desk):
    torch = desk.ready(requires=[PINNED, "numpy==2", 'apex==1+x; extra == "a"', 'b==1+x; os_name == "nt"'])
    [published] = desk.release(torch, channel="stable")["wheels"]
    assert published["lacking"] == [PINNED]
    assert f"not in this index: `{PINNED}`" in Path(published["notes"]).read_text()

    triton = other()
    assert "name the torch wheel" in desk.release(triton, channel="stable", code=1)
    again, added = desk.release(torch, triton, channel="stable")["wheels"]
    assert (again["new"], again["lacking"], added["new"]) == (False, [], True)
    assert "ran no test" in Path(added["notes"]).read_text()
    assert desk.release(torch, channel="stable")["wheels"][0]["lacking"] == []

    assert "never replaced" in desk.release(torch, other(files={"a.py": ""}), channel="stable", code=1)
    desk.release(triton, "--yank", "broken", channel="stable")
    assert desk.release(torch, channel="stable")["wheels"][0]["lacking"] == [PINNED]


def test_a_wheel_goes_only_with_the_torch_of_its_python(desk):
    torches = [desk.wheel(python=python) for python in ("312", "313")]
    older, newer, _ = desk.release(*torches, other(tag="py313-none-linux_x86_64"))["wheels"]
    assert ("triton" in older["install"], "triton" in newer["install"]) == (False, True)


@pytest.mark.parametrize(
    ("arch", "needed", "bundled", "said"),
    [
        ("gfx90a", "libtorch_hip.so", "", ""),
        ("gfx942", "libtorch_hip.so", "", "no code for gfx90a"),
        ("gfx90a", "libtorch_cuda.so", "", "missing-library: libtorch_cuda.so"),
        ("gfx90a", "libtorch_hip.so", "libc10-0123abcd.so", "bundled-torch"),
    ],
)
def test_an_extension_may_use_torchs_libraries_and_must_serve_its_gpus(
    desk, library, arch, needed, bundled, said
):
    code = library("_C.so", needed, "libamdhip64.so.6", fatbin=row(bundle(arch)))
    files = {"vision/_C.so": code} | ({f"vision.libs/{bundled}": library(bundled)} if bundled else {})
    vision = other("vision", requires=["torch"], files=files)
    outcome = desk.release(desk.wheel(), vision, code=int(bool(said)))
    assert said in outcome if said else len(outcome["wheels"]) == 2


@pytest.mark.parametrize(
    ("symbol", "needed", "said"),
    [
        ("_ZN3c104waitEl", "libamdhip64.so.6", ""),
        ("_ZN3c104waitEi", "libamdhip64.so.6", "lacks: _ZN3c104waitEi"),
        ("_ZN3c104waitEl", "libamdhip64.so.8", "needs libamdhip64.so.8"),
        ("_ZN3c104waitEl", "libhipblas.so.3", "has libamdhip64.so.6 of another ROCm"),
    ],
)
def test_an_extension_must_load_beside_this_very_torch(desk, library, symbol, needed, said):
    torch = desk.wheel(files={"torch/lib/libc10.so": library("libc10.so", source="void _ZN3c104waitEl() {}")})
    code = library("_C.so", "libc10.so", needed, source=f"void {symbol}(); void run() {{ {symbol}(); }}")
    extension = other("ops", "1", requires=["torch"], files={"ops/_C.so": code})
    outcome = desk.release(torch, extension, code=int(bool(said)))
    assert said in outcome if said else len(outcome["wheels"]) == 2


def test_a_wheel_that_does_not_name_torch_still_must_not_bring_a_second_runtime(desk, library):
    hip = "libamdhip64-0a1b2c3d.so.6"
    files = {"ops/_C.so": library("_C.so", hip), f"ops/{hip}": library(hip)}
    assert f"it brings ops/{hip}" in desk.release(desk.wheel(), other("ops", "1", files=files), code=1)
