from pathlib import Path

import pytest

from pipeline.project.fork_yaml import ForkConfig
from pipeline.project.loading import Project
from pipeline.project.suites import KnownFailure, Selection, Suite
from pipeline.suites.environment import Abilities
from pipeline.suites.results import EMPTY_SHARD, Counts, SuiteResult, stored_results
from pipeline.suites.suite import applicable_failures, read_known_failures, unmet_need
from pipeline.support.errors import BadInput
from pipeline.support.results import store
from tests.helpers import CHECKOUT, write_files

SHA = "a" * 64
PROJECT = Project(Path(), ForkConfig(1, {}), {}, ForkConfig(1, {}))


def keep(root=None, status="passed", reason="", finished="1", **more):
    result = SuiteResult(1, "w.whl", SHA, "gpu", status, reason, "host", finished, **more)
    store(result, f"{result.stem}.json", root and Path(root))


def verdicts(*roots):
    return [
        (each.gpu_kind, each.status, each.reason)
        for each in stored_results(PROJECT, SHA, list(map(Path, roots)))
    ]


def test_shards_count_only_once_all_are_there():
    keep(shard=(1, 3), counts=Counts(passed=5), min_tests=8)
    keep("other", shard=(3, 3), counts=Counts(passed=2), min_tests=8)
    assert verdicts("other") == [("", "not-run", "no result for shard 2 of 3")]
    keep(status="not-run", reason=EMPTY_SHARD, shard=(2, 3), min_tests=8)
    assert verdicts("other") == [("", "failed", "only 7 tests ran, and it needs 8")]
    keep(shard=(2, 3), counts=Counts(passed=1), min_tests=8)
    assert verdicts("other") == [("", "passed", "")]


def test_a_failed_shard_fails_the_suite_at_once():
    keep(status="failed", shard=(1, 2), counts=Counts(failed=1))
    assert verdicts() == [("", "failed", "")]


def test_a_shard_that_could_not_run_leaves_the_suite_not_run():
    keep(shard=(1, 2), counts=Counts(passed=1))
    keep(status="not-run", reason="no GPU", shard=(2, 2))
    assert verdicts() == [("", "not-run", "no GPU")]


def test_shards_of_different_definitions_are_not_joined():
    keep(shard=(1, 2), counts=Counts(passed=1), definition="old")
    keep(shard=(2, 2), counts=Counts(passed=1), definition="new")
    assert verdicts()[0][1] == "not-run"


def test_each_kind_of_gpu_has_its_own_latest_result():
    keep(status="not-run", reason="no GPU", finished="9")
    assert verdicts() == [("", "not-run", "no GPU")]
    keep("a", gpus=("gfx90a:sramecc+:xnack-",) * 2)
    keep("a", gpus=("gfx942",))
    keep("b", status="failed", gpus=("gfx942",), finished="2")
    assert verdicts("b", "a") == [("gfx90a", "passed", ""), ("gfx942", "failed", "")]


def test_a_damaged_result_is_an_error():
    write_files(".", {f"r/{SHA}/test-gpu.json": '{"format": 1'})
    with pytest.raises(BadInput, match=r"test-gpu\.json"):
        verdicts("r")


@pytest.mark.parametrize(
    ("gpus", "features", "reason"),
    [
        (("gfx90a:sramecc+:xnack-",) * 2, ("nccl",), ""),
        (("gfx90a",), ("nccl",), "it needs 2 GPU(s), and torch sees 1"),
        (("gfx90a",) * 2, ("gloo",), "the wheel was built without RCCL"),
        (
            ("gfx90a", "gfx1100"),
            ("nccl",),
            "the wheel is for gfx90a, not gfx1100 (HIP_VISIBLE_DEVICES can hide those)",
        ),
    ],
)
def test_needs(gpus, features, reason):
    suite = Suite((Selection(file="a.py"),), gpus=2, features=("nccl",))
    assert unmet_need(suite, Abilities(features, gpus), ["gfx90a"]) == reason


@pytest.mark.parametrize(
    ("version", "present", "applies"),
    [
        ("2.6.0+rocm6.4", ["gfx90a:sramecc+:xnack-"], True),
        ("2.7.0a0", ["gfx90a"], False),
        ("2.6.0", ["gfx942"], False),
        ("2.6.0", [], False),
    ],
)
def test_a_known_failure_holds_for_its_versions_and_architectures(version, present, applies):
    failure = KnownFailure("m.T::test", "why", torch=">=2.6,<2.7", archs=("gfx90a",))
    assert bool(applicable_failures([failure], version, present)) == applies


@pytest.mark.parametrize(
    "entry",
    [
        "{test: 'm.T::a'}",
        "{test: 'm.T::a', reason: ' '}",
        "{test: 'm.T::a*', reason: r}",
        "{test: ['m.T::a', 'm.T::b*'], reason: r}",
        "{test: 'm.T::a', reason: r, torch: '2.6'}",
        "{test: 'm.T::a', reason: r, archs: [mi300]}",
        "{test: 'm.T::a', reason: r, arch: [gfx90a]}",
    ],
)
def test_bad_known_failures(entry):
    write_files(".", {"suites/known-failures.yaml": f"format: 1\nfailures: [{entry}]"})
    with pytest.raises(BadInput, match=r"known-failures\.yaml"):
        read_known_failures(Path())


def test_the_known_failures_that_ship_name_their_error_and_versions():
    failures = read_known_failures(CHECKOUT)
    assert failures and all(failure.error and failure.torch for failure in failures)
