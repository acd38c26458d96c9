"""Which line of one version became which line of another."""

from collections.abc import Sequence
from functools import cached_property

from pipeline.patching.merge.diff import Edit, edits, matches
from pipeline.patching.merge.text import Key, Text, similarity

_ALIKE = 0.55
_MOST_PAIRS_COMPARED = 10_000


class Alignment:
    def __init__(self, old: Text, new: Text) -> None:
        self.old, self.new = old, new
        self.gaps = edits(old.keys, new.keys)
        self.same = matches(self.gaps, len(old.lines))  # lines that differ in style at most
        self._pairs: dict[Edit, dict[int, int]] = {}

    def counterpart(self, line: int) -> int | None:
        """The line that `line` became, changed or not. The lines just outside the file always have one."""
        if not 0 <= line < len(self.old.lines):
            return -1 if line < 0 else len(self.new.lines)
        if line in self.same:
            return self.same[line]
        gap = self._gap_of[line]
        if gap not in self._pairs:
            self._pairs[gap] = pair_up(self.old.keys, self.new.keys, gap)
        return self._pairs[gap].get(line)

    def surroundings(self, start: int, end: int) -> Edit:
        """old[start:end] and its new place, both widened up to the nearest lines with a counterpart."""
        while (above := self.counterpart(start - 1)) is None:
            start -= 1
        while (below := self.counterpart(end)) is None:
            end += 1
        return Edit(start, end, above + 1, below)

    def between_same(self, start: int, end: int) -> Edit:
        """As `surroundings`, up to the nearest unchanged lines."""
        while start > 0 and start - 1 not in self.same:
            start -= 1
        while end < len(self.old.lines) and end not in self.same:
            end += 1
        return Edit(start, end, self.same.get(start - 1, -1) + 1, self.same.get(end, len(self.new.lines)))

    @cached_property
    def _gap_of(self) -> dict[int, Edit]:
        return {line: gap for gap in self.gaps for line in range(gap.start, gap.end)}


def pair_up(old: Sequence[Key], new: Sequence[Key], gap: Edit) -> dict[int, int]:
    """The lines within `gap` that look like versions of each other, in order. The most alike pair first."""
    if (gap.end - gap.start) * (gap.new_end - gap.new_start) > _MOST_PAIRS_COMPARED:
        return {}
    scored = [
        (-score, abs((i - gap.start) - (j - gap.new_start)), i, j)
        for i in range(gap.start, gap.end)
        for j in range(gap.new_start, gap.new_end)
        if (score := similarity(old[i], new[j])) >= _ALIKE
    ]
    pairs: dict[int, int] = {}
    for _, _, i, j in sorted(scored):
        if all((i - other) * (j - partner) > 0 for other, partner in pairs.items()):
            pairs[i] = j
    return pairs
