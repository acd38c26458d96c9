"""Which line of the base became which line of upstream's file, within the definition that an edit is for."""

from functools import lru_cache

from pipeline.patching.land.diff import Edit, Lines, edits, matches, occurrences
from pipeline.patching.resolve.frames import Frame, Kind
from pipeline.patching.resolve.merge import Sides
from pipeline.patching.resolve.place import Place, definitions, place_of, scope_of
from pipeline.patching.resolve.source import ALIKE, Source, pieces, similarity
from pipeline.patching.work import spend

_MOST_PAIRS_COMPARED = 10_000  # a larger stretch counts as rewritten


class Alignment:
    def __init__(self, old: Source, new: Source, window: Edit) -> None:
        """`window` is the lines of each version that are compared."""
        self.old, self.new, self.window = old, new, window
        keys = old.keys[window.start : window.end]
        spend(500 + 4 * len(keys))
        gaps = edits(keys, new.keys[window.new_start : window.new_end])
        self.gaps = [gap.shifted(window.start, window.new_start) for gap in gaps]
        # Lines that differ in style at most.
        self.same = {window.start + i: window.new_start + j for i, j in matches(gaps, len(keys)).items()}
        self._gap_of = {line: gap for gap in self.gaps for line in range(gap.start, gap.end)}
        self._pairs: dict[Edit, dict[int, int]] = {}

    def counterpart(self, line: int) -> int | None:
        """The line that `line` became, changed or not. The lines just outside the window always have one."""
        if not self.window.start <= line < self.window.end:
            return self.window.new_start - 1 if line < self.window.start else self.window.new_end
        if line in self.same:
            return self.same[line]
        gap = self._gap_of[line]
        if gap not in self._pairs:
            self._pairs[gap] = pair_up(self.old.lines, self.new.lines, gap)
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
        window = self.window
        while start > window.start and start - 1 not in self.same:
            start -= 1
        while end < window.end and end not in self.same:
            end += 1
        return Edit(
            start, end, self.same.get(start - 1, window.new_start - 1) + 1, self.same.get(end, window.new_end)
        )

    def has_twin(self, edit: Edit) -> bool:
        """Whether the unchanged lines in or beside the edit could as well have been matched with others."""
        lines = [line for line in range(edit.start, edit.end) if line in self.same]
        lines = lines[:1] or [line for line in (edit.start - 1, edit.end) if line in self.same]
        span = self.window
        old, new = self.old.keys[span.start : span.end], self.new.keys[span.new_start : span.new_end]
        gaps = [gap.shifted(-span.start, -span.new_start) for gap in self.gaps]
        verdicts = [
            has_twin(
                old, new, gaps, Edit(line, line + 1, self.same[line], 0).shifted(-span.start, -span.new_start)
            )
            for line in lines
            if self.old.keys[line].strip(b"{}();")
        ]
        return bool(verdicts) and all(verdicts)


def has_twin(old: Lines, new: Lines, gaps: list[Edit], span: Edit) -> bool:
    """Whether the run of unchanged lines around `span` has gained or lost a copy, or changed its rank."""
    spend(len(gaps))
    start = max((gap.end for gap in gaps if gap.end <= span.start), default=0)
    end = min((gap.start for gap in gaps if gap.start >= span.end), default=len(old))
    before, now = occurrences(old[start:end], old), occurrences(old[start:end], new)
    if len(before) != len(now):
        return True
    position = start + span.new_start - span.start
    return len(now) > 1 and (position not in now or before.index(start) != now.index(position))


@lru_cache(maxsize=32)  # the edits of one definition share it
def aligned(old: Source, new: Source, window: Edit) -> Alignment:
    return Alignment(old, new, window)


def alignment_for(sides: Sides, edit: Edit) -> Alignment:
    whole = Edit(0, len(sides.base.lines), 0, len(sides.ours.lines))
    return aligned(sides.base, sides.ours, next(iter(shared_definitions(sides, edit)), whole))


def place_of_edit(sides: Sides, edit: Edit) -> Place:
    spans = (span for span in (sides.removed(edit), sides.added(edit)) if span.code)
    return next((place_of(span.source, span.code[0]) for span in spans), ())


def shared_definitions(sides: Sides, edit: Edit) -> list[Edit]:
    """The lines of each definition around the edit that upstream has too, the innermost first."""
    windows = []
    for frame in reversed(place_of_edit(sides, edit)):
        namesakes = definitions(sides.base, frame.name) if frame.kind is Kind.DEFINITION else ()
        own = next((each for each in namesakes if each.start <= edit.start and edit.end <= each.end), None)
        if own and (new := _same_definition(sides.base, own, sides.ours)):
            windows.append(Edit(own.start, own.end, new.start, new.end))
    return windows


def _same_definition(old: Source, frame: Frame, new: Source) -> Frame | None:
    """Of upstream's definitions of that name, the one that its scope, signature or place singles out."""
    spend(100 * len(definitions(old, frame.name)))
    before, now = (
        [
            (scope_of(place := place_of(source, each.start)), each, place)
            for each in definitions(source, frame.name)
        ]
        for source in (old, new)
    )
    own = next(each for each in before if each[1].start == frame.start)
    for length in (1, 2, 3):
        before, now = ([each for each in side if each[:length] == own[:length]] for side in (before, now))
        if len(before) == len(now) == 1:
            return now[0][1]
    return None


def pair_up(old: Lines, new: Lines, gap: Edit) -> dict[int, int]:
    """The lines within `gap` that look like versions of each other, in order. The most alike pair first."""
    count = (gap.end - gap.start) * (gap.new_end - gap.new_start)
    if not 0 < count <= _MOST_PAIRS_COMPARED:
        return {}
    spend(20 * count)
    left, right = (
        list(map(pieces, old[gap.start : gap.end])),
        list(map(pieces, new[gap.new_start : gap.new_end])),
    )
    scored = [
        (-score, abs(i - j), gap.start + i, gap.new_start + j)
        for i, one in enumerate(left)
        for j, other in enumerate(right)
        if (score := similarity(one, other)) >= ALIKE
    ]
    pairs: dict[int, int] = {}
    for _, _, i, j in sorted(scored):
        if all((i - other) * (j - partner) > 0 for other, partner in pairs.items()):
            pairs[i] = j
    return pairs
