"""The project's known failures."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.project.document import read_document
from pipeline.project.sets import in_range
from pipeline.project.suites import KnownFailure, KnownFailures
from pipeline.suites.results import TestResult
from pipeline.support.errors import BadInput
from pipeline.wheel.gpu_archs import GpuArch, parse_archs

FILE = "suites/known-failures.yaml"


def read_known_failures(project_root: Path) -> tuple[KnownFailure, ...]:
    file = project_root / FILE
    failures = read_document(file, KnownFailures).failures if file.exists() else ()
    for failure in failures:
        try:
            parse_archs(failure.archs)
        except BadInput as error:
            raise BadInput(f"{file}, {failure.test}: {error.problem}", error.next_step) from error
    return failures


def applicable(failures: Sequence[KnownFailure], version: str, archs: Sequence[str]) -> list[KnownFailure]:
    present = [GpuArch.parse(arch) for arch in archs]
    return [
        failure
        for failure in failures
        if in_range(version, failure.torch)
        and (
            not failure.archs
            or any(named.runs_on(gpu) for named in parse_archs(failure.archs) for gpu in present)
        )
    ]


def matching_known_failure(failures: Sequence[KnownFailure], result: TestResult) -> KnownFailure | None:
    text = f"{result.message}\n{result.detail}"
    return next((each for each in failures if each.test == result.test and each.error in text), None)
