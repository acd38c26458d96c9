"""Where a hunk fits exactly. Line endings and trailing spaces, which mail damages, do not count."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import accumulate, product, repeat
from typing import Any, NamedTuple, TypeVar, cast

from pipeline.patching.changes import Hunk
from pipeline.patching.land.diff import Lines, edits_in, occurrences, stated_position

_FAR = 8  # times as far from the stated line as the nearest fit
_SHORTEST_CUT = 40  # GNU diff cuts a heading there, and git at 80

_Keys = tuple[bytes, ...]
T = TypeVar("T")
AnyFit = TypeVar("AnyFit", bound=tuple[Any, ...])  # that starts with its first line


class Fit(NamedTuple):
    start: int
    end: int
    done: bool  # it is the hunk's reverse that fits: the file holds its result


def _once(method: Callable[..., T]) -> Callable[..., T]:
    """`functools.cache` on a bound method is a cycle, which keeps each index until the next collection."""

    def look_up(index: "_Index", *arguments: Hashable) -> T:
        if (key := (method, arguments)) not in index.known:
            index.known[key] = method(index, *arguments)
        return cast(T, index.known[key])

    return look_up


class _Index:
    """Look-ups in one file. Each is made once, since the hunks of a patch are often alike."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.keys = tuple(line.rstrip() for line in lines)
        self._places = defaultdict(list)
        for number, key in enumerate(self.keys):
            self._places[key].append(number)
        self.known: dict[Hashable, Any] = {}

    def sides(self, hunk: Hunk, heading: bytes = b"") -> tuple[list[int], list[int]]:
        """Where the hunk fits and where its reverse does; with `heading`, only under that."""
        before, after = (tuple(line.rstrip() for line in side) for side in (hunk.before, hunk.after))
        leads, trails = (line[:1] == b" " for line in (hunk.lines[0], hunk.lines[-1]))
        if not leads and not trails and len(edits_in(hunk)) == 1 and before != after:
            # Without context, the new lines prove nothing unless they are where the hunk says.
            start = hunk.new_start - 1
            is_done = after and self.keys[start : start + len(after)] == after
            if is_done and occurrences(before, after):
                return [], [start]
            is_part = is_done and any(start - at in self.starts(before) for at in occurrences(after, before))
            return self._sides(before, before, heading)[0], [start] if is_done and not is_part else []
        # A hunk with context on one side only was made at the file's start or end, if it fits there.
        if leads != trails and (leads or hunk.old_start <= 1) and before != after:
            edges = [(max(0, len(self.keys) - len(side)) * leads, side) for side in (before, after)]
            fresh, done = ([at] if self.keys[at : at + len(side)] == side else [] for at, side in edges)
            if fresh or done:
                return _without_hidden(before, after, fresh, done)
        return self._sides(before, after, heading)

    @_once
    def _sides(self, before: _Keys, after: _Keys, heading: bytes) -> tuple[list[int], list[int]]:
        if not heading:
            done = self.starts(after) if before != after else []
            return _without_hidden(before, after, self.starts(before), done)
        fresh, done = (
            [start for span in self.under(heading) for start in _within(starts, span)]
            for starts in self._sides(before, after, b"")
        )
        return fresh, done

    @_once
    def starts(self, wanted: _Keys) -> list[int]:
        if not wanted:
            return []
        rarest = min(range(len(wanted)), key=lambda at: len(self._places.get(wanted[at], ())))
        starts = (place - rarest for place in self._places.get(wanted[rarest], ()))
        return [start for start in starts if self.keys[start : start + len(wanted)] == wanted]

    @cached_property
    def _headings(self) -> dict[bytes, list[int]]:
        found = defaultdict(list)
        for number, key in enumerate(self.keys):
            found[key.lstrip()[:_SHORTEST_CUT].rstrip()].append(number)
        return found

    @_once
    def under(self, heading: bytes) -> list[range]:
        """A diff heads a hunk with the last line above it that starts with a letter."""
        spans = []
        for number in self._headings.get(heading[:_SHORTEST_CUT].rstrip(), ()):
            if (line := self.keys[number]).lstrip().startswith(heading):
                next_heading = re.compile(rb"\s{,%d}[A-Za-z_$]" % (len(line) - len(line.lstrip())))
                below = range(number + 1, len(self.keys))
                end = next((each for each in below if next_heading.match(self.keys[each])), len(self.keys))
                spans.append(range(number + 1, end + 1))
        return spans


def _without_hidden(
    before: _Keys, after: _Keys, fresh: list[int], done: list[int]
) -> tuple[list[int], list[int]]:
    """One side of a hunk may be a part of the other, and then fits wherever that does."""

    def outside(inner: _Keys, starts: list[int], outer: _Keys, outer_starts: list[int]) -> list[int]:
        hidden = {start + offset for offset in occurrences(inner, outer) for start in outer_starts}
        return [start for start in starts if start not in hidden]

    return outside(before, fresh, after, done), outside(after, done, before, fresh)


def _within(starts: list[int], span: range) -> list[int]:
    return starts[bisect_left(starts, span.start) : bisect_left(starts, span.stop)]


def find_fits(lines: Lines, hunks: Sequence[Hunk]) -> list[list[Fit]]:
    """For each hunk, the places that the other hunks, its heading and its line number leave."""
    index = _Index(lines)
    alone = [[*fresh[:2], *done[:2]] for fresh, done in map(index.sides, hunks)]
    sure = [starts[0] if len(starts) == 1 else len(lines) for starts in alone]
    ceilings = [*accumulate(reversed(sure), min, initial=len(lines))][::-1]
    chosen, floor, shift = [], -1, 0
    for hunk, ceiling in zip(hunks, ceilings[1:], strict=True):
        line = stated_position(hunk) + shift
        fits = (
            _choose(index, hunk, range(floor + 1, ceiling), line) if hunk.before else _at(index, hunk, line)
        )
        if len(fits) == 1:
            floor, growth = max(floor, fits[0].start), len(hunk.after) - len(hunk.before)
            shift = fits[0].start - stated_position(hunk) + fits[0].done * growth
        chosen.append(fits)
    return chosen


def _choose(index: _Index, hunk: Hunk, between: range, line: int) -> list[Fit]:
    heading, lengths = hunk.heading.strip(), (len(hunk.before), len(hunk.after))
    for span, under in product((between, range(len(index.keys) + 1)), (heading, b"")):
        fits = []
        for starts, length, done in zip(index.sides(hunk, under), lengths, (False, True), strict=True):
            low, high = bisect_left(starts, span.start), bisect_left(starts, span.stop)
            at = bisect_left(starts, line, low, high)
            for start in starts[max(low, at - 2) : min(high, at + 2)]:
                is_done = done or index.lines[start : start + length] == hunk.after  # only spaces differ
                fits.append(Fit(start, start + length, is_done))
        if fits and under != heading:  # its heading speaks against each, so only its very line will do
            return [fit for fit in fits if fit.start == line] or sorted(fits)
        if fits:
            return nearest(sorted(fits), line)
    return []


def has_look_alike(base: Lines, hunks: Sequence[Hunk]) -> bool:
    """Whether a hunk's context is in its own base twice, so that the copy that fits may be the other."""
    index = _Index(base)
    return any(len(index.starts(tuple(line.rstrip() for line in hunk.before))) != 1 for hunk in hunks)


def nearest(fits: list[AnyFit], line: int) -> list[AnyFit]:
    """The fit at `line`, or the one near it while the others are far; failing that, all."""
    ranked = sorted(fits, key=lambda fit: abs(fit[0] - line))
    distances = [abs(fit[0] - line) for fit in ranked]
    return ranked[:1] if len(fits) > 1 and distances[0] * _FAR < distances[1] else fits


def _at(index: _Index, hunk: Hunk, start: int) -> list[Fit]:
    """Lines added without context go by their number alone."""
    after = tuple(line.rstrip() for line in hunk.after)
    if index.keys[start : start + len(after)] == after:
        return [Fit(start, start + len(after), True)]
    return [Fit(start, start, False)] if 0 <= start <= len(index.keys) else []


def apply_fits(lines: Lines, hunks: Sequence[Hunk], fits: Sequence[list[Fit]]) -> bytes | None:
    """The file after the hunks; None unless each has one place, and no two change the same lines."""
    if any(len(each) != 1 for each in fits):
        return None
    result: list[bytes] = []
    position = 0
    for (fit,), hunk in sorted(zip(fits, hunks, strict=True), key=lambda pair: pair[0]):
        added = in_endings_of(lines[fit.start : fit.end], hunk.before, hunk.after)
        for edit in () if fit.done else edits_in(hunk):
            if fit.start + edit.start < position:
                return None
            result += [*lines[position : fit.start + edit.start], *added[edit.new_start : edit.new_end]]
            position = fit.start + edit.end
    return join_lines([*result, *lines[position:]])


def join_lines(lines: Lines) -> bytes:
    """A line that was its file's last may now have others below it."""
    if all(map(bytes.endswith, lines[:-1], repeat(b"\n"))):
        return b"".join(lines)
    ending = b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
    return b"".join([*(line if line.endswith(b"\n") else line + ending for line in lines[:-1]), *lines[-1:]])


def in_endings_of(ours: Lines, base: Lines, lines: Lines) -> Lines:
    """`lines` with upstream's line ending, where that differs from the base's throughout."""
    old, new = _ending(base), _ending(ours)
    if not old or not new or old == new:
        return lines
    return [
        line.removesuffix(b"\n").removesuffix(b"\r") + new if line.endswith(b"\n") else line for line in lines
    ]


def _ending(lines: Lines) -> bytes | None:
    text = b"".join(lines)
    if b"\r" not in text or not (pairs := text.count(b"\r\n")):
        return b"\n" if b"\n" in text else None
    return b"\r\n" if pairs == text.count(b"\n") else None
