from pathlib import Path

import pytest
import yaml

from pipeline.suites.results import Counts
from pipeline.support.folders import scratch_folder
from tests.helpers import write_files
from tests.release.conftest import CONFIG
from tests.wheel.wheels import bundle


def notes(output):
    return Path(output["wheels"][0]["notes"]).read_text()


def test_dev_takes_any_wheel_that_passes_the_audit(desk, library):
    foreign = desk.wheel(files={"INFO/torchfork.json": None}, requires=["rocm[libraries]"])
    broken = desk.wheel(
        2, files={"torch/lib/libtorch_hip.so": library("libtorch_hip.so", fatbin=bundle("gfx908"))}
    )
    assert "gfx90a" in desk.release(foreign, broken, code=1)
    assert not Path("index").exists()
    assert desk.release(foreign)["indexes"] == [str(Path("index/dev/rocm6.4/gfx90a").absolute())]
    assert "torchfork did not build it" in desk.release(foreign, channel="stable", code=1)


def test_stable_lists_all_that_is_missing_even_for_a_wheel_that_dev_has(desk):
    wheel = desk.wheel(profile="quick", optimised=False, unpatched=True)
    desk.release(wheel)
    refusal = desk.release(wheel, channel="stable", code=1)
    for missing in (
        "profile quick",
        "--unpatched",
        "torchfork verify",
        "suite smoke has not",
        "gpu on gfx90a",
    ):
        assert missing in refusal


@pytest.mark.parametrize(("verdict", "conclusion"), [("fail", "failed"), ("not-run", "not-run")])
def test_stable_needs_passed_checks(desk, verdict, conclusion):
    wheel = desk.ready()
    desk.checked(verdict=verdict, conclusion=conclusion)
    assert "fixes/c" in desk.release(wheel, channel="stable", code=1)


def test_results_count_for_that_very_file(desk):
    desk.ready()
    rebuilt = desk.wheel(files={"torch/extra.py": "x"})
    assert "has not run on this file" in desk.release(rebuilt, channel="stable", code=1)


def test_a_waiver_covers_missing_gpu_results_but_no_failure_and_the_notes_state_it(desk):
    wheel = desk.wheel()
    desk.checked()
    desk.tested(wheel, "smoke")
    desk.tested(wheel, "gpu", gpus=("gfx942",))
    assert "no GPU results for gpu on gfx90a" in desk.release(
        wheel, "--waive-gpu", " ", channel="stable", code=1
    )
    text = notes(desk.release(wheel, "--waive-gpu", "The runner is down.", channel="stable"))
    assert "- gpu on gfx90a\n\nGPU results were waived: The runner is down." in text

    failing = desk.ready(revision=2)
    desk.tested(failing, "gpu", "failed", ("gfx90a",))
    assert "gpu on gfx90a failed" in desk.release(failing, "--waive-gpu", "No.", channel="stable", code=1)


def test_an_emulated_pass_is_no_hardware_result_and_an_emulated_failure_blocks(desk):
    wheel, emulated = desk.wheel(), {"gpus": ("gfx90a",), "emulated": True, "emulator": "rocjitsu 9.9"}
    desk.checked(verdict="not-run", conclusion="not-run", needs_device=True)
    desk.tested(wheel, "smoke")
    desk.tested(wheel, "gpu", **emulated)
    assert "the results of gpu were emulated" in desk.release(wheel, channel="stable", code=1)
    text = notes(desk.release(wheel, "--waive-gpu", "We have none.", channel="stable"))
    assert "passed on emulated gfx90a" in text and "- gpu on gfx90a\n" in text

    failing = desk.ready(revision=2)
    desk.tested(failing, "gpu", "failed", **emulated)
    assert "emulated gfx90a" in desk.release(failing, "--waive-gpu", "No.", channel="stable", code=1)


def test_a_changed_series_needs_a_new_revision(desk):
    desk.release(desk.ready(), channel="stable")
    desk.release(desk.ready(python="313"), channel="stable")
    assert "raise the revision" in desk.release(
        desk.ready(commit="2" * 40, python="312"), channel="stable", code=1
    )
    desk.release(desk.ready(commit="2" * 40, revision=2), channel="stable")


def test_notes_say_what_changed_since_the_last_release(desk):
    names = ["fixes/same", "fixes/edited", "fixes/taken", "fixes/dropped"]
    desk.release(desk.wheel(9, patches=[(name, "applied", "a") for name in names]))
    now = [(names[0], "applied", "a"), (names[1], "applied", "b"), (names[2], "upstreamed", "a")]
    text = notes(desk.release(desk.ready(revision=10, patches=[*now, ("fixes/new", "applied", "c")])))
    assert "## Patches since 2.6.0+rocm6.4.rev.9\n\n### Bug fixes" in text
    changes = [
        "changed `edited` (its file differs)",
        "retired `taken` (upstreamed)",
        "added `new`",
        "retired `dropped` (removed)",
    ]
    assert [line[4:] for line in text.splitlines() if line.startswith("  - ")] == [
        *changes,
        "upstream: <https://x.invalid/1>",
    ]
    assert "<b>" not in text and "@all" not in text
    assert "Suite `gpu` passed on gfx90a: 5 tests ran" in text
    assert "not tested" not in text


@pytest.mark.parametrize("file", ["suites/a.py", "suites/known-failures.yaml"])
def test_stable_does_not_take_the_pass_of_a_suite_that_has_changed_since(desk, file):
    wheel = desk.ready()
    write_files(Path(), {file: "format: 1\n"})
    refusal = desk.release(wheel, channel="stable", code=1)
    assert "suite smoke: it passed, but its tests, known failures or device have changed since" in refusal
    assert "no GPU results for gpu on gfx90a" in refusal

    desk.tested(wheel, "smoke")
    desk.tested(wheel, "gpu", gpus=("gfx90a",))
    desk.release(wheel, channel="stable")


def test_changing_a_suite_does_not_hide_its_failure(desk):
    wheel = desk.ready()
    desk.tested(wheel, "gpu", "failed", gpus=("gfx90a",))
    write_files(Path(), {"suites/a.py": ""})
    desk.tested(wheel, "smoke")
    assert "gpu on gfx90a failed" in desk.release(wheel, "--waive-gpu", "why", channel="stable", code=1)


def test_a_mix_of_two_rocm_releases_from_a_distribution_is_for_dev_only(desk, library):
    wheel = desk.ready(
        files={"torch/lib/libc10.so": library("libc10.so", "libhipblaslt.so.1")},
        external_libraries=["libamdhip64.so.6", "libhipblaslt.so.1"],
        toolchain_packages=[{"name": "libhipblaslt1", "version": "7.1", "sha256": "0" * 64}],
    )
    assert "no release of ROCm has both" in desk.release(wheel, channel="stable", code=1)
    desk.release(wheel)


def test_no_channel_takes_a_part_of_the_series(desk):
    assert "only a part of the series" in desk.release(desk.ready(partial=True), code=1)


def test_what_a_killed_release_left_is_gone_after_the_next(desk):
    left = ["index/dev/rocm6.4/gfx90a/torch/.0123456789ab.tmp", "home/tmp/upload-x/.in-use"]
    write_files(Path(), dict.fromkeys(left, ""))
    desk.release(desk.wheel())
    with scratch_folder("first") as first, scratch_folder("second"):
        assert first.exists()
    assert not any(Path(name).exists() for name in left)


def test_stable_needs_a_result_of_every_check_that_the_project_has_now(desk):
    wheel = desk.ready(patches=[("fixes/one", "applied", "1")])
    write_files(
        ".", {"patches/fixes/checks.yaml": "format: 1\nchecks: [{name: new, shows: It., command: [a]}]"}
    )
    assert "did not run: fixes/new" in desk.release(wheel, channel="stable", code=1)
    desk.checked(name="new", definition="of the check before an edit")
    assert "did not run: fixes/new" in desk.release(wheel, channel="stable", code=1)


def test_a_pass_stops_counting_with_any_file_that_its_tests_can_read(desk):
    write_files(".", {"data/expected.json": "1", "suites/a.py": ""})
    Path("suites/data").symlink_to("../data")
    wheel = desk.ready()
    write_files(".", {"data/expected.json": "2"})
    assert "have changed since" in desk.release(wheel, channel="stable", code=1)


def test_a_suite_that_its_device_thinned_out_is_no_pass_and_the_notes_count_it(desk):
    wheel = desk.ready()
    desk.tested(wheel, "gpu", gpus=("gfx90a",), left_out={"too slow": 1})
    assert "left out 1 of 6 tests, and more than 5% is no pass" in desk.release(
        wheel, channel="stable", code=1
    )
    text = notes(desk.release(wheel, "--waive-gpu", "No time.", channel="stable"))
    assert "1 were left out: too slow" in text
    assert "gpu on gfx90a" in text.partition("What was not tested")[2]


def test_two_lists_of_gpus_never_share_a_version(desk, library):
    desk.release(desk.wheel())
    code = library("libtorch_hip.so", fatbin=bundle("gfx942"))
    other = desk.wheel(archs=["gfx942"], files={"torch/lib/libtorch_hip.so": code})
    assert "the torch for gfx90a has this version too" in desk.release(other, code=1)


def test_a_waiver_does_not_cover_an_emulator_of_that_gpu(desk):
    devices = {
        "other": {"emulator": {"model": "gfx942_cdna3"}},
        "own": {"emulator": {"model": "gfx90a_cdna2"}},
    }
    write_files(Path(), {"fork.yaml": yaml.safe_dump(CONFIG | {"devices": devices})})
    wheel = desk.wheel()
    desk.checked()
    desk.tested(wheel, "smoke")
    desk.tested(wheel, "gpu", gpus=("gfx942",), emulated=True)
    assert "--device own --suite gpu" in desk.release(wheel, "--waive-gpu", "None.", channel="stable", code=1)

    families = {"Fourier": Counts(passed=3, flaky=1, known=2, skipped=7)}
    desk.tested(wheel, "gpu", gpus=("gfx90a",), emulated=True, families=families)
    text = notes(desk.release(wheel, "--waive-gpu", "None.", channel="stable"))
    assert "on emulated gfx90a, by family" in text and "| Fourier | 4 | 0 | 2 | 7 |" in text


def test_stable_does_not_wait_for_a_suite_that_is_for_other_versions(desk):
    wheel = desk.ready()
    ranges = {"earlier": "<2.6", "later": ">=2.6"}
    suites = {name: {"tests": [{"file": "a.py", "torch": torch}]} for name, torch in ranges.items()}
    write_files(Path(), {"fork.yaml": yaml.safe_dump(CONFIG | {"suites": CONFIG["suites"] | suites})})
    refusal = desk.release(wheel, channel="stable", code=1)
    assert "suite later has not run" in refusal and "earlier" not in refusal
