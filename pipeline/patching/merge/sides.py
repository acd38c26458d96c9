"""A file's three versions: `base` is what the patch was made from, `theirs` its result, `ours` upstream's."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.patching.merge.diff import Edit
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.source import Source, Span


@dataclass(frozen=True)
class Sides:
    base: Source
    ours: Source
    theirs: Source
    # Where the base was rebuilt from hunks: the lines that they show. The rest is upstream's own text.
    shown: frozenset[int] | None = None

    @property
    def language(self) -> Language:
        return self.ours.language

    @property
    def has_base(self) -> bool:
        return self.shown is None

    def is_known(self, line: int) -> bool:
        """Whether the patch's author had that line of the base."""
        return self.shown is None or line in self.shown

    def removed(self, edit: Edit) -> Span:
        return Span(self.base, edit.start, edit.end)

    def added(self, edit: Edit) -> Span:
        return Span(self.theirs, edit.new_start, edit.new_end)


def widened(edits: Sequence[Edit], start: int, end: int) -> Edit:
    """`edits` as one edit of the base's lines [start:end], which hold them all."""
    first, last = edits[0], edits[-1]
    return Edit(start, end, first.new_start - (first.start - start), last.new_end + (end - last.end))
