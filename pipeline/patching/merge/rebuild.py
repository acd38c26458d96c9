"""A base made from a patch's hunks: upstream's file, with each hunk's old lines put back in their place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.context import Fit, in_endings_of
from pipeline.patching.merge.diff import Edit, Lines, edits
from pipeline.patching.merge.hunks import edits_in
from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.language import NAME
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
    window = ours.lines[fit.start : fit.end]
    before, after = (in_endings_of(window, hunk.before, side) for side in (hunk.before, hunk.after))
    if fit.likeness < 1:
        # A lone brace at the hunk's edge that is not there would unbalance the base.
        cut = int(edits_in(hunk)[0].start > 1 and not NAME.search(before[0]))
        shifted = [edit.shifted(-cut, -cut) for edit in edits_in(hunk)]
        yield _Piece(fit.start + cut, fit.end, before[cut:], after[cut:], shifted, fit)
        return
    for edit in edits_in(hunk):
        start, end = edit[2:] if fit.done else edit[:2]
        old, new = before[edit.start : edit.end], after[edit.new_start : edit.new_end]
        old, new = (old, window[start:end]) if fit.done else (window[start:end], new)
        yield _Piece(fit.start + start, fit.start + end, old, new, [Edit(0, len(old), 0, len(new))], fit)


def _joined(lines: Lines) -> bytes:
    """A hunk from the end of a file may land in the middle of one."""
    return b"".join([*(line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]), *lines[-1:]])
