"""Running one suite in an environment: its needs, its files, retries and known failures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from pipeline.project.document import read_document
from pipeline.project.sets import in_range
from pipeline.project.suites import KnownFailure, KnownFailures, Selection, Suite
from pipeline.suites.environment import Abilities, Environment
from pipeline.suites.execute import FileRun
from pipeline.suites.results import TestResult
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.files import key_of
from pipeline.support.shards import Shard
from pipeline.wheel.gpu_archs import GpuArch, covers, parse_archs

_KNOWN_FAILURES = "suites/known-failures.yaml"


def unmet_need(suite: Suite, abilities: Abilities, built_for: Sequence[str]) -> str:
    """Why the suite cannot run here; empty where it can."""
    reasons = []
    if len(abilities.gpus) < suite.gpus:
        reasons.append(f"it needs {suite.gpus} GPU(s), and torch sees {len(abilities.gpus)}")
    if lacking := [feature for feature in suite.features if feature not in abilities.features]:
        reasons.append(f"the wheel was built without {' and '.join(lacking).replace('nccl', 'RCCL')}")
    if suite.gpus and built_for:
        code = parse_archs(built_for)
        if others := sorted({gpu for gpu in abilities.gpus if gpu and not _has_code(code, gpu)}):
            reasons.append(
                f"the wheel is for {', '.join(built_for)}, not {', '.join(others)} "
                "(HIP_VISIBLE_DEVICES can hide those)"
            )
    return "; ".join(reasons)


def _has_code(code: Sequence[GpuArch], gpu: str) -> bool:
    return covers(code, GpuArch.parse(gpu))


@dataclass(frozen=True)
class SuiteRun:
    suite: Suite
    environment: Environment
    known: Sequence[KnownFailure]
    shard: Shard
    output: Path
    journals: Path  # a folder that outlives an interrupted run

    def run_file(
        self, selection: Selection, file: Path, only: Collection[str] | None
    ) -> dict[str, TestResult]:
        say(f"  {selection.path}")

        def run(attempt: int, tests: Collection[str] | None) -> dict[str, TestResult]:
            journal = self.journals / key_of(to_builtins(selection), attempt, tests and sorted(tests))
            runner = FileRun(self.environment, self.suite, selection, file, self.output, journal, self.shard)
            return runner.run(tests)

        results = run(0, only)
        for attempt in range(1, self.suite.retries + 1):
            # An id such as `file::(import)` names a step, not a test that could be run again.
            again = [
                each.test for each in results.values() if self._unexpected(each) and not is_step(each.test)
            ]
            if not again:
                break
            for test, retried in run(attempt, again).items():
                if test in again and retried.state == "passed":
                    results[test] = replace(results[test], state="flaky")
        return {
            test: replace(each, state="known")
            if each.state == "failed" and not self._unexpected(each)
            else each
            for test, each in results.items()
        }

    def _unexpected(self, result: TestResult) -> bool:
        return result.state == "failed" and not matching_known_failure(self.known, result)


def is_step(test: str) -> bool:
    return "::(" in test


def read_known_failures(project_root: Path) -> tuple[KnownFailure, ...]:
    file = project_root / _KNOWN_FAILURES
    failures = read_document(file, KnownFailures).failures if file.exists() else ()
    for failure in failures:
        try:
            parse_archs(failure.archs)
        except BadInput as error:
            raise BadInput(f"{file}, {', '.join(failure.tests)}: {error.problem}", error.next_step) from error
    return failures


def applicable_failures(
    failures: Sequence[KnownFailure], version: str, archs: Sequence[str], device: str = ""
) -> list[KnownFailure]:
    present = [GpuArch.parse(arch) for arch in archs]
    return [
        failure
        for failure in failures
        if in_range(version, failure.torch)
        and (not failure.devices or device in failure.devices)
        and (
            not failure.archs
            or any(named.runs_on(gpu) for named in parse_archs(failure.archs) for gpu in present)
        )
    ]


def matching_known_failure(failures: Sequence[KnownFailure], result: TestResult) -> KnownFailure | None:
    """Each failing subtest needs an entry that fits it."""
    listed = [each for each in failures if result.test in each.tests]
    texts = (f"{message}\n{detail}" for _, message, detail in result.failures)
    found = [next((each for each in listed if each.error in text), None) for text in texts]
    return found[0] if all(found) else None
