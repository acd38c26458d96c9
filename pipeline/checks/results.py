"""Results on disk: by fork, so that they can travel to `release`, and the last one of each line."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from pipeline.checks.model import Verification
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput
from pipeline.support.files import key_of, write_atomically
from pipeline.support.folders import home


def remember(project: Project, verification: Verification, root: Path | None = None) -> None:
    """A run that lacked a toolchain has a file of its own, so that it never replaces one that had it."""
    content = msgspec.json.format(msgspec.json.encode(verification)) + b"\n"
    name = f"{verification.series}{'-partial' if verification.not_run else ''}.json"
    write_atomically((root or home("results")) / "checks" / name, content)
    write_atomically(_last_file(project, verification.line), content)


def verification_of(series: str, roots: Sequence[Path] = ()) -> Verification | None:
    """The most telling result for that fork: one with a failure, else the most complete."""
    files = (file for root in (*roots, home("results")) for file in root.glob(f"checks/{series}*.json"))
    return min(map(_read, files), key=lambda each: (not each.failed, len(each.not_run)), default=None)


def last_verification(project: Project, line_name: str) -> Verification | None:
    """It is of an earlier fork where its `commit` is not the line's. Nothing runs."""
    file = _last_file(project, line_name)
    return _read(file) if file.exists() else None


def _read(path: Path) -> Verification:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Verification)
    except msgspec.DecodeError as error:
        raise BadInput(
            f"{path} is no result of the checks that can be read: {error}.",
            "Upgrade torchfork if a later release wrote it; otherwise delete it.",
        ) from error


def _last_file(project: Project, line_name: str) -> Path:
    return home("checks", "last", f"{line_name}-{key_of(project.root.resolve())}.json")
