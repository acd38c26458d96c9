"""A file's three versions: `base` is what the patch was made from, `theirs` its result, `ours` upstream's."""

from collections.abc import Callable
from functools import cached_property

from pipeline.patching.merge.alignment import Alignment
from pipeline.patching.merge.diff import Edit, Lines, split_lines
from pipeline.patching.merge.language import Language, requoted
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.text import Text

# The file where the histories of the base and upstream part. A function, since finding it takes time.
Ancestor = Callable[[], bytes | None]


def no_ancestor() -> None:
    return None


class Sides:
    def __init__(
        self, base: Lines, ours: Lines, theirs: Lines, language: Language, ancestor: Ancestor
    ) -> None:
        self._ancestor = ancestor
        self.language = language
        self.base, self.ours, self.theirs = (Text(lines, language) for lines in (base, ours, theirs))
        self._requoted: dict[bytes, tuple[Lines, Lines]] = {}

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment(self.base, self.ours)

    @cached_property
    def upstream_lags(self) -> bool:
        """Whether the base has changes to this file that upstream never got, as in a backport."""
        ancestor = self._ancestor()
        return ancestor is not None and ancestor != b"".join(self.base.lines)

    def removed(self, edit: Edit) -> Lines:
        return self.base.lines[edit.start : edit.end]

    def added(self, edit: Edit) -> Lines:
        return self.theirs.lines[edit.new_start : edit.new_end]

    def in_quotes(self, edit: Edit, quote: bytes | None) -> tuple[Lines, Lines]:
        """The removed and the added lines, with `quote` around their strings."""
        if quote is None:
            return self.removed(edit), self.added(edit)
        if quote not in self._requoted:
            old, new = (
                split_lines(requoted(b"".join(side.lines), quote)) for side in (self.base, self.theirs)
            )
            self._requoted[quote] = (old, new)
        base, theirs = self._requoted[quote]
        return base[edit.start : edit.end], theirs[edit.new_start : edit.new_end]

    def splice(
        self, edit: Edit, start: int, end: int, lines: Lines, step: Step, moot: tuple[Lines, Lines] = ((), ())
    ) -> Splice:
        return Splice(start, end, lines, step, self.removed(edit), self.added(edit), moot)


def widened(edits: list[Edit], start: int, end: int) -> Edit:
    """`edits` as one edit of the base's lines [start:end], which hold them all."""
    first, last = edits[0], edits[-1]
    return Edit(start, end, first.new_start - (first.start - start), last.new_end + (end - last.end))
