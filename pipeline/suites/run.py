"""From a wheel and the names of suites to their stored results."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from pipeline.project.loading import Project
from pipeline.project.suites import Suite
from pipeline.suites.junit import as_junit
from pipeline.suites.known import excuse
from pipeline.suites.results import EMPTY_SHARD, IMPORT, WHOLE, Counts, Entry, Shard, SuiteResult, judge
from pipeline.suites.under_test import Bench, Trial, bench_for
from pipeline.support.console import warn
from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.files import key_of, replacing, sha256_of, write_atomically
from pipeline.toolchain import Toolchain
from pipeline.wheel.audit.findings import results_folder, store


def choose_suites(project: Project, names: Sequence[str]) -> dict[str, Suite]:
    """Those named, or all of them."""
    suites = project.config.suites
    for name in names:
        if name not in suites:
            raise unknown_name("suite", name, suites)
    if not suites:
        raise BadInput("fork.yaml has no suites.", "Add some; docs/testing.md shows how.")
    return {name: suites[name] for name in names or suites}


def definition_key(project: Project, suite: Suite) -> str:
    """Changes with the suite's entry, the project's test files and the known failures."""
    folder = project.root / "suites"
    files = sorted(file for file in folder.rglob("*") if file.suffix in (".py", ".yaml"))
    return key_of(
        msgspec.to_builtins(suite), {str(file.relative_to(folder)): sha256_of(file) for file in files}
    )


def run_suites(
    wheel: Path,
    names: Sequence[str],
    project: Project,
    toolchain: Toolchain,
    shard: Shard = WHOLE,
    repo: Path | None = None,
    results: Path | None = None,
) -> list[SuiteResult]:
    suites = choose_suites(project, names)
    with bench_for(wheel, project, toolchain, repo) as bench:
        sha256 = sha256_of(wheel)
        found = []
        for name, suite in suites.items():
            trial = bench.try_suite(name, suite, shard)
            found.append(_result(trial, bench, sha256, definition_key(project, suite)))
            _store(found[-1], trial, results)
        return found


def rerun_failures(
    base: Path,
    failed: Sequence[SuiteResult],
    project: Project,
    toolchain: Toolchain,
    repo: Path | None,
    results: Path | None,
) -> Iterator[Path | None]:
    """For each result, the JUnit report of its failures on `base`; None if that has none of those tests."""
    with bench_for(base, project, toolchain, repo) as bench:
        folder = results_folder(sha256_of(base), results)
        for result in failed:
            only = [failure.test for failure in result.failures]
            trial = bench.try_suite(result.suite, project.config.suites[result.suite], only=only)
            if trial.unmet_need:
                warn(f"Suite {result.suite} cannot run on the base: {trial.unmet_need}.")
            # Under a name of its own: a few tests are no result for the base's suite.
            yield _store_report(trial, folder, f"rerun-{result.stem}", _now())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _result(trial: Trial, bench: Bench, sha256: str, definition: str) -> SuiteResult:
    tests = trial.tests.values()
    counts = Counts(**Counter(str(each.state) for each in tests))
    status, reason = judge(counts, trial.suite.min_tests if trial.shard == WHOLE else 1)
    declined = [each for each in tests if each.state == "skipped" and each.test.endswith(IMPORT)]
    if trial.unmet_need:
        reason = trial.unmet_need
    elif declined and not counts.failed:
        status, reason = "not-run", f"{declined[0].test} declined to run ({declined[0].message})"
    elif status == "not-run" and trial.shard != WHOLE:
        reason = EMPTY_SHARD

    def entries(state: str) -> tuple[Entry, ...]:
        return tuple(
            Entry(each.test, each.message.partition("\n")[0]) for each in tests if each.state == state
        )

    excused = [excuse(trial.known, each) for each in tests if each.state == "known"]
    passed = {each.test for each in tests if each.state == "passed"}
    return SuiteResult(
        format=1,
        wheel=bench.wheel.path.name,
        sha256=sha256,
        suite=trial.name,
        status=status,
        reason=reason,
        toolchain=bench.toolchain.name,
        finished=_now(),
        gpus=trial.gpus,
        shard=trial.shard,
        definition=definition,
        min_tests=trial.suite.min_tests,
        seconds=round(trial.seconds, 1),
        counts=counts,
        failures=entries("failed"),
        known=tuple(Entry(each.test, each.reason) for each in excused if each),
        flaky=entries("flaky"),
        now_passing=tuple(sorted(passed & {each.test for each in trial.known})),
    )


def _store(result: SuiteResult, trial: Trial, root: Path | None) -> None:
    folder = results_folder(result.sha256, root)
    _store_report(trial, folder, result.stem, result.finished)
    # A run that could not start must not replace one that did, which may have come from another machine.
    if trial.tests or not (folder / f"{result.stem}.xml").exists():
        store(result, f"{result.stem}.json", root)


def _store_report(trial: Trial, folder: Path, stem: str, finished: str) -> Path | None:
    if not trial.tests:
        return None
    with trial.output.open("rb") as output, replacing(folder / f"{stem}.log") as log:
        shutil.copyfileobj(output, log)
    write_atomically(folder / f"{stem}.xml", as_junit(stem, finished, trial.tests.values()))
    return folder / f"{stem}.xml"
