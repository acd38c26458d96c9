"""Results on disk: the last one of each line, and files that travel with a wheel."""

from pathlib import Path

import msgspec

from pipeline.config.project import Project
from pipeline.errors import BadInput
from pipeline.files import key_of, write_atomically
from pipeline.home import home
from pipeline.verify.model import Verification


def write_verification(path: Path, verification: Verification) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(verification)) + b"\n")


def read_verification(path: Path) -> Verification:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Verification)
    except (OSError, msgspec.DecodeError) as error:
        raise BadInput(
            f"{path} is no result of the checks that can be read: {error}.",
            "Upgrade torchfork if a later release wrote it; otherwise run the checks again.",
        ) from error


def remember(project: Project, verification: Verification) -> None:
    write_verification(_last_file(project, verification.line), verification)


def last_verification(project: Project, line_name: str) -> Verification | None:
    """It is of an earlier fork where its `commit` is not the line's. Nothing runs."""
    try:
        return read_verification(_last_file(project, line_name))
    except BadInput:
        return None


def _last_file(project: Project, line_name: str) -> Path:
    return home("checks", "last", f"{line_name}-{key_of(project.root.resolve())}.json")
