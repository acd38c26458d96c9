"""What is known of a line or a wheel, to hold the advisories against."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.checks.declared import checks_of_series, read_checks
from pipeline.checks.results import CheckResult, Verification, verification_of
from pipeline.fork.selection import choose_series
from pipeline.fork.series import make_fork
from pipeline.project.loading import Project
from pipeline.security.status import Subject
from pipeline.wheel.archive import Wheel


def subject_of_line(project: Project, name: str, results: Sequence[Path]) -> Subject:
    """The source is fetched only where a patch claims a fix."""
    line = project.line(name)
    series = choose_series(project, line.torch, line.source.kind)
    if not any(each.entry.fixes and each.verdict != "skipped" for each in series):
        return Subject(project.package, line.torch, series)
    fork = make_fork(project, name)
    fork.require_commit()
    fates = [(each.name, str(each.status)) for each in fork.patches]
    checked = verification_of(fork.series_key, checks_of_series(project, line, fates), results)
    return Subject(project.package, line.torch, series, fates, _still_declared(project, checked))


def subject_of_wheel(project: Project, wheel: Wheel, checked: Verification | None) -> Subject:
    if not (stated := wheel.provenance):
        return Subject(wheel.name, wheel.version.public)
    version = stated.torch or wheel.version.public
    series = choose_series(project, version, stated.source.kind if stated.source else "tarball")
    fates = [(each.name, each.status) for each in stated.patches]
    return Subject(stated.package, version, series, fates, _still_declared(project, checked))


def _still_declared(project: Project, checked: Verification | None) -> list[CheckResult]:
    """A check may have been deleted because it proved nothing."""
    declared = {(name, check.name) for name in project.sets for check in read_checks(project, name)}
    return [each for each in (checked.checks if checked else ()) if (each.set, each.name) in declared]
