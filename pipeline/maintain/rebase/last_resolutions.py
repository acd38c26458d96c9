"""The automatic resolutions behind a line's patch files. A fork is strict, so it cannot show them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from pipeline.patching.land.results import PatchResult, Status
from pipeline.project.loading import Project
from pipeline.support.files import key_of, write_atomically
from pipeline.support.folders import home


def remember_resolutions(project: Project, line_name: str, patches: Sequence[PatchResult]) -> None:
    resolved = [replace(patch, choices=()) for patch in patches if patch.status == Status.RESOLVED]
    write_atomically(_file(project, line_name), msgspec.json.encode(_readable(msgspec.to_builtins(resolved))))


def last_resolutions(project: Project, line_name: str) -> list[PatchResult]:
    """Those of the line's latest rebase on this machine."""
    file = _file(project, line_name)
    return msgspec.json.decode(file.read_bytes(), type=list[PatchResult]) if file.exists() else []


def _readable(value: object) -> object:
    """JSON cannot hold the bytes of a path or line that is not UTF-8."""
    if isinstance(value, dict):
        return {key: _readable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_readable, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _file(project: Project, line_name: str) -> Path:
    return home("results", "rebases", f"{line_name}-{key_of(project.root.resolve())}.json")
