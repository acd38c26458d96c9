"""Folders of patches: a quilt `series`, or the patch files in the order of their names."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.patching.changes import FileChange, Hunk
from pipeline.patching.patchfile.names import fault_of
from pipeline.patching.patchfile.parsed import Damaged
from pipeline.patching.patchfile.text import load
from pipeline.support.errors import BadInput

_PATCH_NAME = re.compile(r"(?!\.).*\.(patch|diff|mbox|eml)(\.(gz|xz|bz2))?", re.IGNORECASE)
_OPTION = re.compile(r"\s+(?:(?:-p\s*|--strip=)(\d{1,3}|ab)|(-R|--reverse))(?=\s|$)")
_OPPOSITE = {b"+": b"-", b"-": b"+", b" ": b" "}


@dataclass(frozen=True)
class SeriesEntry:
    path: Path
    level: int | None = None
    reverse: bool = False
    in_series: bool = False


def entries_of(path: Path) -> list[SeriesEntry]:
    series = path / "series" if path.is_dir() else path
    if series.name == "series" and series.is_file():
        try:
            return _read_series(series)
        except Damaged as damage:
            raise damage.in_file(series) from damage
    if not path.is_dir():
        return [SeriesEntry(path)]
    files = sorted((file for file in path.iterdir() if _PATCH_NAME.fullmatch(file.name)), key=_by_number)
    if not files:
        raise BadInput(
            f"{path} has no `series` file and no patch files.",
            "Name the folder that holds them, or the files.",
        )
    return [SeriesEntry(file) for file in files]


def reverse(file: FileChange, index: int) -> FileChange:
    if file.is_copy or file.binary_literal is not None or file.binary_delta is not None:
        raise Damaged(
            index, "-R cannot undo a copy or a binary change", "Make a patch that goes the right way."
        )
    hunks = tuple(_reverse_hunk(hunk) for hunk in file.hunks)
    return FileChange(
        file.new_path, file.old_path, file.new_mode, file.old_mode, file.new_blob, file.old_blob, hunks
    )


def _reverse_hunk(hunk: Hunk) -> Hunk:
    lines = tuple(_OPPOSITE[line[:1]] + line[1:] for line in hunk.lines)
    return replace(hunk, old_start=hunk.new_start, new_start=hunk.old_start, lines=lines)


def _by_number(file: Path) -> list[str]:
    """So that 2 comes before 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", file.name)]


def _read_series(series: Path) -> list[SeriesEntry]:
    entries: dict[Path, SeriesEntry] = {}
    for index, raw in enumerate(load(series).splitlines()):
        if line := re.sub(r"(^|\s)#.*", "", os.fsdecode(raw)).strip():
            entry = _read_entry(line, index, series.parent)
            if entries.setdefault(entry.path, entry) is not entry:
                raise Damaged(index, f"{entry.path.name} is listed twice", "Keep one of the two lines.")
    return list(entries.values())


def _read_entry(line: str, index: int, folder: Path) -> SeriesEntry:
    options = _OPTION.findall(line)
    name = _OPTION.sub("", line)
    if fault_of(name):
        raise Damaged(index, f"{name!r} is outside the folder", "Move the patch into it.")
    if not os.path.isfile(folder / name):
        if unknown := re.search(r"\s(-\S+)", name):
            raise Damaged(index, f"the option {unknown[1]} is not supported", "Use only -pN and -R.")
        raise Damaged(index, f"there is no file {name!r}", "Restore the patch, or take it out of the series.")
    levels = [1 if level == "ab" else int(level) for level, _ in options if level]
    return SeriesEntry(folder / name, levels[-1] if levels else None, any(flag for _, flag in options), True)
