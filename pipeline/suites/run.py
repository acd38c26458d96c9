"""From a wheel and the names of suites to their stored results."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from pipeline.project.loading import Project
from pipeline.project.suites import Suite
from pipeline.suites.junit import as_junit
from pipeline.suites.results import (
    EMPTY_SHARD,
    IMPORT,
    LEFT_OUT,
    Counts,
    SuiteResult,
    TestMessage,
    by_family,
    device_key,
    judge,
    standing_failures,
)
from pipeline.suites.suite import matching_known_failure
from pipeline.suites.under_test import SuiteOutcome, WheelUnderTest, under_test
from pipeline.support.console import warn
from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.files import replacing, sha256_of, write_atomically
from pipeline.support.privacy import for_others
from pipeline.support.results import load, read_result, results_folder, store
from pipeline.support.shards import WHOLE, Shard
from pipeline.toolchain import Toolchain
from pipeline.toolchain.devices import THIS_MACHINE, Device


def choose_suites(project: Project, names: Sequence[str]) -> dict[str, Suite]:
    """Those named, or all of them."""
    suites = project.config.suites
    for name in names:
        if name not in suites:
            raise unknown_name("suite", name, suites)
    if not suites:
        raise BadInput("fork.yaml has no suites.", "Add some; docs/testing.md shows how.")
    return {name: suites[name] for name in names or suites}


def run_suites(
    wheel: Path,
    names: Sequence[str],
    project: Project,
    toolchain: Toolchain,
    shard: Shard = WHOLE,
    repo: Path | None = None,
    results: Path | None = None,
    device: Device = THIS_MACHINE,
    torch: Path | None = None,
) -> list[SuiteResult]:
    suites = choose_suites(project, names)
    with under_test(wheel, project, toolchain, device, repo, torch) as tested:
        found = []
        for name, suite in suites.items():
            outcome = tested.run_suite(name, suite, shard)
            found.append(_store(_result(outcome, tested), outcome, results))
        return found


def rerun_failures(
    base: Path,
    failed: Sequence[SuiteResult],
    project: Project,
    toolchain: Toolchain,
    repo: Path | None,
    results: Path | None,
    device: Device,
) -> Iterator[Path | None]:
    """For each result, the JUnit report of its failures on `base`; None if that has none of those tests."""
    with under_test(base, project, toolchain, device, repo) as tested:
        folder = results_folder(sha256_of(base), results)
        for result in failed:
            only = [failure.test for failure in result.failures]
            outcome = tested.run_suite(result.suite, project.config.suites[result.suite], only=only)
            if outcome.unmet_need:
                warn(f"Suite {result.suite} cannot run on the base: {outcome.unmet_need}.")
            # Under a name of its own: a few tests are no result for the base's suite.
            yield _store_report(outcome, folder, f"rerun-{result.stem}", _now())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _result(outcome: SuiteOutcome, tested: WheelUnderTest) -> SuiteResult:
    tests = outcome.tests.values()
    counts = Counts.of(tests)
    status, reason = judge(counts, outcome.suite.min_tests if outcome.shard == WHOLE else 1)
    declined = [each for each in tests if each.state == "skipped" and each.test.endswith(IMPORT)]
    if outcome.unmet_need:
        reason = outcome.unmet_need
    elif declined and not counts.failed:
        status, reason = "not-run", f"{declined[0].test} declined to run ({declined[0].message})"
    elif status == "not-run" and outcome.shard != WHOLE:
        reason = EMPTY_SHARD

    def entries(state: str) -> tuple[TestMessage, ...]:
        return tuple(
            TestMessage(each.test, each.message.partition("\n")[0]) for each in tests if each.state == state
        )

    known = {
        each.test: matching_known_failure(outcome.known, each) for each in tests if each.state == "known"
    }
    left_out = [each.message for each in tests if each.message.startswith(LEFT_OUT)]
    passed = {each.test for each in tests if each.state == "passed"}
    against = tested.wheel.provenance and tested.wheel.provenance.built_against
    return SuiteResult(
        format=1,
        wheel=tested.wheel.path.name,
        sha256=tested.wheel.sha256,
        torch_sha256=against.sha256 if against else "",
        suite=outcome.name,
        status=status,
        reason=reason,
        toolchain=tested.toolchain.name,
        finished=_now(),
        gpus=outcome.gpus,
        shard=outcome.shard,
        definition=outcome.definition,
        min_tests=outcome.suite.min_tests,
        seconds=round(outcome.seconds, 1),
        counts=counts,
        failures=entries("failed"),
        known=tuple(TestMessage(test, entry.reason) for test, entry in known.items() if entry),
        flaky=entries("flaky"),
        now_passing=tuple(sorted(passed & {test for each in outcome.known for test in each.tests})),
        device=outcome.device.name,
        emulated=outcome.device.emulated,
        emulator=outcome.emulator,
        settings=outcome.device.settings(outcome.suite.env),
        left_out=dict(Counter(each.removeprefix(LEFT_OUT) for each in left_out)),
        device_definition=device_key(outcome.device.spec),
        families=by_family(tests) if outcome.suite.families else {},
        cleared=tuple(each.test for each in tests if each.state in ("passed", "flaky", "known")),
    )


def _store(result: SuiteResult, outcome: SuiteOutcome, root: Path | None) -> SuiteResult:
    folder = results_folder(result.sha256, root)
    if (file := folder / f"{result.stem}.json").exists():
        later = [result, *load(SuiteResult, "test-*.json", result.sha256, [root] if root else [])]
        again = {each.test for each in result.failures}
        standing = standing_failures(read_result(SuiteResult, file), later)
        result = replace(result, standing=tuple(each for each in standing if each.test not in again))
    _store_report(outcome, folder, result.stem, result.finished)
    # A run that could not start must not replace one that did, which may have come from another machine.
    if outcome.tests or not (folder / f"{result.stem}.xml").exists():
        store(result, file.name, root)
    return result


def _store_report(outcome: SuiteOutcome, folder: Path, stem: str, finished: str) -> Path | None:
    if not outcome.tests:
        return None
    with outcome.output.open("rb") as output, replacing(folder / f"{stem}.log") as log:
        log.writelines(os.fsencode(for_others(os.fsdecode(line))) for line in output)
    write_atomically(folder / f"{stem}.xml", as_junit(stem, finished, outcome.tests.values()))
    return folder / f"{stem}.xml"
