"""A base made from a patch's hunks: upstream's file, with each hunk's old lines put back in their place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.context import Fit, in_endings_of
from pipeline.patching.merge.diff import Edit, Lines, edits
from pipeline.patching.merge.hunks import edits_in
from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.language import NAME
from pipeline.patching.structure.outline import INDENTED
from pipeline.patching.structure.source import Source


class _Piece(NamedTuple):
    """Upstream's lines [start:end] were `before`, which the patch's `edits` turn into `after`."""

    start: int
    end: int
    before: Lines
    after: Lines
    edits: list[Edit]
    fit: Fit


@dataclass
class Rebuilt:
    sides: Sides
    upstream: list[Edit]
    patch: list[Edit]
    doubts: dict[Edit, str] = field(default_factory=dict)


def rebuild(ours: Source, placed: Sequence[tuple[Hunk, Fit]]) -> Rebuilt | None:
    """None where two hunks claim the same lines."""
    base: list[bytes] = []
    theirs: list[bytes] = []
    upstream: list[Edit] = []
    patch: dict[Edit, str] = {}
    shown: set[int] = set()
    position = 0
    for piece in sorted(
        (piece for each in placed for piece in _pieces(ours, *each)), key=lambda piece: piece[:2]
    ):
        if piece.start < position:
            return None
        base += ours.lines[position : piece.start]
        theirs += ours.lines[position : piece.start]
        upstream += (
            each.shifted(len(base), piece.start)
            for each in edits(piece.before, ours.lines[piece.start : piece.end])
        )
        patch |= {each.shifted(len(base), len(theirs)): piece.fit.doubt for each in piece.edits}
        shown.update(
            range(
                len(base) - (piece.start - piece.fit.start),
                len(base) + len(piece.before) + piece.fit.end - piece.end,
            )
        )
        base += piece.before
        theirs += piece.after
        position = piece.end
    old, new = (Source(_joined([*lines, *ours.lines[position:]]), ours.language) for lines in (base, theirs))
    return Rebuilt(Sides(old, ours, new, frozenset(shown)), upstream, list(patch), patch)


def _pieces(ours: Source, hunk: Hunk, fit: Fit) -> Iterator[_Piece]:
    """An exact fit is cut into its edits, since the contexts of two hunks may overlap."""
    while fit.likeness < 1 and ours.outline.continues(fit.start) and _starts_too_late(ours, hunk, fit):
        fit = replace(fit, start=fit.start - 1)
    window = ours.lines[fit.start : fit.end]
    before, after = (in_endings_of(window, hunk.before, side) for side in (hunk.before, hunk.after))
    if fit.likeness < 1:
        # A lone brace at the hunk's edge that is not there would unbalance the base.
        cut = int(edits_in(hunk)[0].start > 1 and not NAME.search(before[0]))
        shifted = [edit.shifted(-cut, -cut) for edit in edits_in(hunk)]
        tail, new_tail = _unmatched_tail(ours, before, window, edits_in(hunk)[-1].end)
        kept = before[cut : len(before) - tail], after[cut : len(after) - tail]
        yield _Piece(fit.start + cut, fit.end - new_tail, *kept, shifted, fit)
        return
    for edit in edits_in(hunk):
        start, end = edit[2:] if fit.done else edit[:2]
        old, new = before[edit.start : edit.end], after[edit.new_start : edit.new_end]
        old, new = (old, window[start:end]) if fit.done else (window[start:end], new)
        yield _Piece(fit.start + start, fit.start + end, old, new, [Edit(0, len(old), 0, len(new))], fit)


def _starts_too_late(ours: Source, hunk: Hunk, fit: Fit) -> bool:
    """Upstream has wrapped a call over more lines, so the fit holds its end but not its start."""
    old, new = (b"".join(lines) for lines in (hunk.before, ours.lines[fit.start : fit.end]))
    return old.count(b"(") == old.count(b")") and new.count(b"(") < new.count(b")")


def _unmatched_tail(ours: Source, before: Lines, window: Lines, last_edit: int) -> tuple[int, int]:
    """How many last lines of each differ. They say nothing of the hunk's place, and may open a block."""
    tail = [gap for gap in edits(before, window)[-1:] if gap.end == len(before) and gap.start > last_edit]
    if not tail or ours.language in INDENTED:
        return 0, 0
    return len(before) - tail[0].start, len(window) - tail[0].new_start


def _joined(lines: Lines) -> bytes:
    """A hunk from the end of a file may land in the middle of one."""
    return b"".join([*(line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]), *lines[-1:]])
