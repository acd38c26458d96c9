"""Differences between two sequences, and their hunks. It is patience diff, and then difflib."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple

from pipeline.patching.changes import Hunk
from pipeline.patching.work import spend

_MOST_PAIRS_COMPARED = 4_000_000  # difflib is quadratic; a larger stretch counts as replaced
CONTEXT_LINES = 3
_MARKER = re.compile(rb"^(?:<{7}|>{7}|\|{7})(?: .*)?\r?$", re.MULTILINE)


Lines = Sequence[bytes]


Items = Sequence[Hashable]


class Edit(NamedTuple):
    """old[start:end] becomes new[new_start:new_end]."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def inserts(self) -> bool:
        return self.start == self.end

    @property
    def deletes(self) -> bool:
        return self.new_start == self.new_end

    @property
    def growth(self) -> int:
        return (self.new_end - self.new_start) - (self.end - self.start)

    def shifted(self, old: int, new: int) -> "Edit":
        return Edit(self.start + old, self.end + old, self.new_start + new, self.new_end + new)


def split_lines(content: bytes) -> list[bytes]:
    """Lines with their endings. Only a line feed ends one, as in git."""
    return BytesIO(content).readlines()


def edits(old: Items, new: Items) -> list[Edit]:
    """What turns `old` into `new`. An edit that could stand in several places stands in the last."""
    found: list[Edit] = []
    pending = [Edit(0, len(old), 0, len(new))]
    while pending:
        gap = trimmed(old, new, pending.pop())
        if gap.inserts and gap.deletes:
            continue
        if gap.inserts or gap.deletes:
            found.append(gap)
        elif anchors := _unique_matches(old, new, gap):
            pending += _between(anchors, gap)
        else:
            found += _longest_matches_first(old, new, gap)
    return _slid_down(old, new, sorted(found))


def matches(changes: Sequence[Edit], old_length: int) -> dict[int, int]:
    """For each old item that `changes` keep, its new position."""
    kept: dict[int, int] = {}
    start = new_start = 0
    for edit in changes:
        kept.update(zip(range(start, edit.start), range(new_start, edit.new_start), strict=True))
        start, new_start = edit.end, edit.new_end
    kept.update((index, index - start + new_start) for index in range(start, old_length))
    return kept


def trimmed(old: Items, new: Items, edit: Edit) -> Edit:
    start, end, new_start, new_end = edit
    while start < end and new_start < new_end and old[start] == new[new_start]:
        start, new_start = start + 1, new_start + 1
    while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
        end, new_end = end - 1, new_end - 1
    return Edit(start, end, new_start, new_end)


def occurrences(needle: Lines, haystack: Lines) -> list[int]:
    """Every position at which `needle` starts in `haystack`."""
    wanted, items = list(needle), haystack if isinstance(haystack, list) else list(haystack)
    found: list[int] = []
    if not wanted:
        return found
    spend(len(items) // 8)
    anchor = wanted.index(max(wanted, key=len))  # the longest is likely to be the rarest
    position = anchor - 1
    try:
        while True:
            position = items.index(wanted[anchor], position + 1)
            spend(4 + len(wanted) // 16)
            if items[position - anchor : position - anchor + len(wanted)] == wanted:
                found.append(position - anchor)
    except ValueError:
        return found


def _unique_matches(old: Items, new: Items, gap: Edit) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of items that occur once on each."""
    spend(gap.end - gap.start + gap.new_end - gap.new_start)
    old_counts = Counter(old[gap.start : gap.end])
    new_counts = Counter(new[gap.new_start : gap.new_end])
    places = {new[j]: j for j in range(gap.new_start, gap.new_end) if new_counts[new[j]] == 1}
    pairs = [
        (i, places[old[i]]) for i in range(gap.start, gap.end) if old_counts[old[i]] == 1 and old[i] in places
    ]
    tops: list[int] = []
    top_pairs: list[int] = []
    previous: list[int] = []
    for number, (_, place) in enumerate(pairs):
        pile = bisect_left(tops, place)
        previous.append(top_pairs[pile - 1] if pile else -1)
        tops[pile : pile + 1] = [place]
        top_pairs[pile : pile + 1] = [number]
    run = []
    number = top_pairs[-1] if top_pairs else -1
    while number >= 0:
        run.append(pairs[number])
        number = previous[number]
    return run[::-1]


def _between(anchors: Iterable[tuple[int, int]], gap: Edit) -> Iterator[Edit]:
    start, new_start = gap.start, gap.new_start
    for end, new_end in [*anchors, (gap.end, gap.new_end)]:
        if (end, new_end) != (start, new_start):
            yield Edit(start, end, new_start, new_end)
        start, new_start = end + 1, new_end + 1


def _longest_matches_first(old: Items, new: Items, gap: Edit) -> list[Edit]:
    left, right = old[gap.start : gap.end], new[gap.new_start : gap.new_end]
    counts = Counter(right)
    if not 0 < (pairs := sum(counts[item] for item in left)) <= _MOST_PAIRS_COMPARED:
        return [gap]
    spend(pairs * pairs.bit_length() // 2)  # it searches again on each side of each match
    opcodes = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    return [Edit(*span).shifted(gap.start, gap.new_start) for tag, *span in opcodes if tag != "equal"]


def _slid_down(old: Items, new: Items, found: list[Edit]) -> list[Edit]:
    result: list[Edit] = []
    for number, edit in enumerate(found):
        if result and result[-1].end == edit.start:
            last = result.pop()
            edit = Edit(last.start, edit.end, last.new_start, edit.new_end)
        limit = found[number + 1].start if number + 1 < len(found) else len(old)
        while edit.end < limit and (
            (edit.inserts and new[edit.new_start] == new[edit.new_end])
            or (edit.deletes and old[edit.start] == old[edit.end])
        ):
            edit = edit.shifted(1, 1)
        result.append(edit)
    return result


def hunk_of(old: Lines, new: Lines, group: Sequence[Edit], context: int = CONTEXT_LINES) -> Hunk:
    """One hunk for `group`. Edits outside the group are left out, even where the context covers them."""
    start = position = max(0, group[0].start - context)
    lines: list[bytes] = []
    for edit in group:
        lines += (b" " + line for line in old[position : edit.start])
        lines += (b"-" + line for line in old[edit.start : edit.end])
        lines += (b"+" + line for line in new[edit.new_start : edit.new_end])
        position = edit.end
    lines += (b" " + line for line in old[position : position + context])
    return Hunk(start + 1, start + 1 + group[0].new_start - group[0].start, tuple(lines))


def hunks_of(
    old: Lines, new: Lines, changes: Iterable[Edit], context: int = CONTEXT_LINES
) -> tuple[Hunk, ...]:
    groups: list[list[Edit]] = []
    for edit in changes:
        if groups and edit.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return tuple(hunk_of(old, new, group, context) for group in groups)


@lru_cache(maxsize=32)  # each choice at a stop shows the same patch
def hunks_between(old: bytes, new: bytes) -> tuple[Hunk, ...]:
    old_lines, new_lines = split_lines(old), split_lines(new)
    return hunks_of(old_lines, new_lines, edits(old_lines, new_lines))


def edits_in(hunk: Hunk) -> list[Edit]:
    """The runs of changed lines, as positions in `hunk.before` and `hunk.after`."""
    found: list[Edit] = []
    old = new = 0
    for line in hunk.lines:
        next_old, next_new = old + (line[:1] != b"+"), new + (line[:1] != b"-")
        if line[:1] != b" ":
            continues = found and (found[-1].end, found[-1].new_end) == (old, new)
            first = found.pop() if continues else Edit(old, old, new, new)
            found.append(Edit(first.start, next_old, first.new_start, next_new))
        old, new = next_old, next_new
    return found


def stated_position(hunk: Hunk) -> int:
    """The index of the hunk's first old line. A hunk without old lines names the line before it."""
    return max(0, hunk.old_start - 1) if hunk.before else hunk.old_start


def apply_as_stated(content: bytes, hunks: Sequence[Hunk]) -> bytes | None:
    """`content` after `hunks`, each on exactly the lines it names; None if one differs."""
    lines = split_lines(content)
    result: list[bytes] = []
    position = 0
    for hunk in hunks:
        before, start = hunk.before, stated_position(hunk) if lines else 0
        if not position <= start <= len(lines) or lines[start : start + len(before)] != before:
            return None
        result += lines[position:start] + hunk.after
        position = start + len(before)
    return b"".join(result + lines[position:])


def show(hunks: Iterable[Hunk]) -> str:
    lines: list[bytes] = []
    for hunk in hunks:
        lines.append(
            b"@@ -%d,%d +%d,%d @@" % (hunk.old_start, len(hunk.before), hunk.new_start, len(hunk.after))
        )
        lines += (line.rstrip(b"\r\n") for line in hunk.lines)
    return b"\n".join(lines).decode(errors="replace")


def count_markers(content: bytes) -> int:
    """Lines of equals signs are left out: they also underline headings."""
    if not any(run in content for run in (b"<<<<<<<", b">>>>>>>", b"|||||||")):
        return 0
    return len(_MARKER.findall(content))


def regions(upstream: Iterable[Edit], patch: Iterable[Edit]) -> Iterator[tuple[Edit, list[Edit]]]:
    """Each stretch where edits overlap or touch, from the base to upstream, with the patch's edits in it."""
    both = sorted([(edit, False) for edit in upstream] + [(edit, True) for edit in patch])
    index = shift = 0
    while index < len(both):
        start = end = both[index][0].start
        new_start, own = start + shift, []
        while index < len(both) and both[index][0].start <= end:
            edit, from_patch = both[index]
            end, index = max(end, edit.end), index + 1
            if from_patch:
                own.append(edit)
            else:
                shift += edit.growth
        if own:
            yield Edit(start, end, new_start, end + shift), own
