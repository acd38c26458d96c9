"""Results on disk: by fork, so that they can travel to `release`, and the last one of each line."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.checks.model import Verification
from pipeline.project.loading import Project
from pipeline.support.files import key_of, write_json
from pipeline.support.folders import home
from pipeline.support.results import load, read_result, results_folder


def remember(project: Project, verification: Verification, root: Path | None = None) -> None:
    """A run that lacked a toolchain has a file of its own, so that it never replaces one that had it."""
    name = f"{verification.series}{'-partial' if verification.not_run else ''}.json"
    write_json(results_folder("checks", root) / name, verification)
    write_json(_last_file(project, verification.line), verification)


def verification_of(series: str, roots: Sequence[Path] = ()) -> Verification | None:
    """The most telling result for that fork: one with a failure, else the most complete."""
    found = load(Verification, f"{series}*.json", "checks", roots)
    return min(found, key=lambda each: (not each.failed, len(each.not_run)), default=None)


def last_verification(project: Project, line_name: str) -> Verification | None:
    """It is of an earlier fork where its `commit` is not the line's. Nothing runs."""
    file = _last_file(project, line_name)
    return read_result(Verification, file) if file.exists() else None


def _last_file(project: Project, line_name: str) -> Path:
    return home("checks", "last", f"{line_name}-{key_of(project.root.resolve())}.json")
