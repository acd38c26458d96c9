"""From paths to changes."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from pipeline.patching.changes import Change
from pipeline.patching.patchfile.description import read_described
from pipeline.patching.patchfile.levels import Tree, settle
from pipeline.patching.patchfile.mail import is_mail, read_mail, split_mailbox
from pipeline.patching.patchfile.parsed import Damaged, Oddity, Patch
from pipeline.patching.patchfile.quilt import SeriesEntry, entries_of, reverse
from pipeline.patching.patchfile.text import decode, load, split_lines
from pipeline.patching.patchfile.weak_spots import weak_spots
from pipeline.support.console import warn

_ORIGIN = re.compile(
    rb"^(?:# ?)?(?:Origin|Bug(?:-\w+)?|Applied-Upstream):[ \t]*(\S.*)", re.MULTILINE | re.IGNORECASE
)
_SUFFIX = re.compile(r"(?<=.)\.(patch|diff|mbox|eml|txt)(\.(gz|xz|bz2))?$", re.IGNORECASE)
_SLUG_LENGTH = 52
_PIECES_KEPT = 2048


def read_patches(path: Path, tree: Tree | None = None, strip: int | None = None) -> list[Change]:
    """The changes in a patch file, mailbox or folder. `tree` settles the -p level where `strip` is None."""
    return read_series([path], tree, strip)


def read_series(paths: Iterable[Path], tree: Tree | None = None, strip: int | None = None) -> list[Change]:
    """As `read_patches`, where a later path may change the files that an earlier one adds."""
    target = _Target(tree)
    return [
        change for path in paths for entry in entries_of(path) for change in _read_entry(entry, target, strip)
    ]


def slug(message: bytes) -> str:
    """A file name from a message's subject."""
    words = re.findall(rb"[a-z0-9]+", message.partition(b"\n")[0].lower())
    name = b"-".join(words).decode()
    return (name if len(name) <= _SLUG_LENGTH else name[: _SLUG_LENGTH + 1].rsplit("-", 1)[0]) or "change"


class _Target:
    """The tree, with the paths that the changes read so far add and delete."""

    def __init__(self, tree: Tree | None) -> None:
        self._tree = cache(tree) if tree else lambda path: None
        self._changed: dict[str, bytes | None] = {}

    def __call__(self, path: str) -> bytes | None:
        return self._changed[path] if path in self._changed else self._tree(path)

    def note(self, change: Change) -> None:
        for file in change.files:
            if file.old_path and file.old_path != file.new_path and not file.is_copy:
                self._changed[file.old_path] = None
            if file.new_path and file.old_path != file.new_path:
                added = b"".join(line[1:] for hunk in file.hunks for line in hunk.lines)
                self._changed[file.new_path] = added
                if "/" in file.new_path:
                    self._changed[file.new_path.split("/")[0]] = b""


def _read_entry(entry: SeriesEntry, target: _Target, strip: int | None) -> list[Change]:
    patches = _parse_file(entry)
    stem = _SUFFIX.sub("", entry.path.name)
    level = strip if entry.level is None else entry.level
    changes = []
    for number, (patch, lines_before) in enumerate(_in_order(patches, entry.path), 1):
        try:
            files = settle(patch.sections, target, level, usual=1 if entry.in_series else None)
            if entry.reverse:
                files = tuple(reverse(file, patch.sections[0].index) for file in reversed(files))
        except Damaged as damage:
            raise damage.in_file(entry.path, lines_before) from damage
        for section, file in zip(patch.sections, files[::-1] if entry.reverse else files, strict=True):
            for oddity in weak_spots(section, file, target):
                warn(oddity.in_file(entry.path, lines_before).problem)
        name = stem if len(patches) == 1 else f"{stem}/{number}-{slug(patch.message)}"
        message = patch.message or os.fsencode(stem) + b"\n"
        origin = _origin(entry.path, stem, message, patch.origins)
        changes.append(Change(name, message, patch.author, files, patch.base, origin=origin))
        target.note(changes[-1])
    return changes


def _origin(path: Path, stem: str, message: bytes, stated: Iterable[str]) -> str:
    """A file's name is often the only place that names its advisory or ticket."""
    words, subject = (re.findall(rb"[a-z0-9]+", text.lower()) for text in (os.fsencode(stem), message))
    told = b"-".join(words[bool(re.match(r"\d{1,4}\b", stem)) :]) in b"-".join(subject)
    named = [] if told or not path.is_file() else [os.fsencode(path.name).decode(errors="replace")]
    return "; ".join([*named, *(each for each in stated if each.encode() not in message)])


def _parse_file(entry: SeriesEntry) -> list[tuple[Patch, int]]:
    """Each patch, with the number of lines above it."""
    patches, lines_before = [], 0
    origins: list[str] = []
    try:
        pieces = split_mailbox(load(entry.path))
        for piece in pieces:
            patch, mail = _parse_piece(piece)
            doubts = patch.doubts
            origins += (decode(found[1]).strip() for found in _ORIGIN.finditer(piece))
            if patch.sections:
                patches.append((replace(patch, origins=origins), lines_before))
                origins = []
            elif len(pieces) == 1 and _is_cover_letter(patch):
                warn(f"{entry.path} is a cover letter and changes nothing")
            elif not (_is_cover_letter(patch) or (len(pieces) > 1 and not mail)):
                doubts = [*doubts, _no_diff(split_lines(piece), mail)]
            for doubt in doubts:
                if not entry.in_series and not isinstance(doubt, Oddity):
                    raise doubt
                warn(doubt.in_file(entry.path, lines_before).problem)
            lines_before += piece.count(b"\n")
    except Damaged as damage:
        raise damage.in_file(entry.path, lines_before) from damage
    return patches


@lru_cache(maxsize=_PIECES_KEPT)  # a rebase lands the series three times
def _parse_piece(piece: bytes) -> tuple[Patch, bool]:
    """The patch, which callers share and must not change, and whether it is a mail."""
    mail = is_mail(lines := split_lines(piece))
    return read_mail(lines) if mail else read_described(lines), mail


def _is_cover_letter(patch: Patch) -> bool:
    return patch.number is not None and patch.number[0] == 0


def _no_diff(lines: list[bytes], mail: bool) -> Damaged:
    for index, line in enumerate(lines):
        if re.match(rb"\s*<(!doctype )?html", line, re.IGNORECASE):
            return Damaged(index, "this is a web page, not a patch", "On GitHub, add .patch to the address.")
        if re.match(rb"[\s>]+(diff --git |@@ -\d)", line):
            return Damaged(index, "the diff is indented or quoted", "Take away what stands before its lines.")
    return Damaged(0, f"this {'mail' if mail else 'file'} {'holds no diff' if lines else 'is empty'}")


def _in_order(patches: list[tuple[Patch, int]], path: Path) -> list[tuple[Patch, int]]:
    """Mail arrives in any order. One numbered series is sorted; anything else stays as it is."""
    numbers = {patch.number for patch, _ in patches if patch.number}
    totals = {total for _, total in numbers}
    if len(patches) < 2 or len(numbers) != len(patches) or len(totals) != 1:
        return patches
    if len(patches) < (total := totals.pop()):
        warn(f"{path} holds {len(patches)} patches of a series of {total}")
        return patches
    return sorted(patches, key=lambda found: found[0].number or (0, 0))
