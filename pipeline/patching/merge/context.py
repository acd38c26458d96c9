"""Placing hunks by context alone. Line endings and trailing spaces, which mail damages, do not count."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.diff import Lines, occurrences
from pipeline.patching.merge.hunks import edits_in, stated_position
from pipeline.patching.merge.result import Clash, Merge, Splice, Step

NOT_FOUND = "the lines that the patch changes are not there"


@dataclass(frozen=True)
class Place:
    start: int
    end: int
    done: bool  # it holds the hunk's result


def by_context(ours: Lines, hunks: Sequence[Hunk]) -> Merge:
    keys = [line.rstrip() for line in ours]
    options = [_places(ours, keys, hunk) for hunk in hunks]
    options = [_narrowed(keys, hunks, options, number) for number in range(len(hunks))]
    splices: list[Splice] = []
    clashes: list[Clash] = []
    for hunk, places in zip(hunks, options, strict=True):
        if len(places) == 1:
            splices += _splices(ours, hunk, places[0])
        else:
            clashes.append(unplaced(ours, hunk, [place.start for place in places]))
    vanished = (
        Clash(places[0].start, places[0].start, hunk.removed, [], NOT_FOUND, (hunk,))
        for hunk, places in zip(hunks, options, strict=True)
        if len(places) == 1 and places[0].done and not hunk.added
    )
    merge = Merge(ours, tuple(splices), tuple(clashes), tuple(vanished))
    if Merge(ours, merge.splices).overlaps:
        return Merge(ours, (), tuple(unplaced(ours, hunk, []) for hunk in hunks))
    return merge


def unplaced(ours: Lines, hunk: Hunk, fits: Sequence[int]) -> Clash:
    """The clash for a hunk that fits nowhere, or at each of several lines."""
    position = fits[0] if fits else min(stated_position(hunk), len(ours))
    if fits:
        lines = ", ".join(str(start + 1) for start in fits[:5])
        reason = f"the context fits {len(fits)} places (lines {lines})"
        advice = "Make the patch again with more context, or with git so that it names its base."
        return Clash(position, position, hunk.before, hunk.after, reason, suggestion=advice, located=False)
    if not hunk.before:
        return Clash(
            position, position, [], hunk.after, "the hunk has no context to place it by", located=False
        )
    return Clash(position, position, hunk.before, hunk.after, NOT_FOUND, (hunk,), located=False)


def _places(ours: Lines, keys: Lines, hunk: Hunk) -> list[Place]:
    if not hunk.before:
        return [] if ours else [Place(0, 0, done=False)]
    before, after = [line.rstrip() for line in hunk.before], [line.rstrip() for line in hunk.after]
    fresh = [Place(start, start + len(before), False) for start in occurrences(before, keys)]
    if before == after:
        return [Place(p.start, p.end, done=ours[p.start : p.end] == hunk.after) for p in fresh]
    done = [Place(start, start + len(after), True) for start in occurrences(after, keys)]
    if hunk.lines[0][:1] != b" " and hunk.lines[-1][:1] != b" " and len(edits_in(hunk)) == 1:
        # Without context, the new lines prove nothing unless they are where the hunk says.
        done = [place for place in done if place.start == hunk.new_start - 1]
    places = [place for place in fresh + done if _keeps_to_edges(hunk, place, len(keys))]
    return sorted((p for p in places if not any(_hides(other, p) for other in places)), key=lambda p: p.start)


def _keeps_to_edges(hunk: Hunk, place: Place, length: int) -> bool:
    """A hunk with context on one side only was made at the file's start or end."""
    leads, trails = hunk.lines[0][:1] == b" ", hunk.lines[-1][:1] == b" "
    if leads and not trails:
        return place.end == length
    return place.start == 0 if trails and not leads and hunk.old_start <= 1 else True


def _hides(outer: Place, inner: Place) -> bool:
    return outer.done != inner.done and outer.start <= inner.start and inner.end <= outer.end


def _narrowed(keys: Lines, hunks: Sequence[Hunk], options: list[list[Place]], number: int) -> list[Place]:
    """Of several places, those that the other hunks and the hunk's heading leave."""
    hunk, places = hunks[number], options[number]
    if len(places) < 2:
        return places
    sure = {other: found[0] for other, found in enumerate(options) if len(found) == 1}
    low = max((place.start for other, place in sure.items() if other < number), default=-1)
    high = min((place.start for other, place in sure.items() if other > number), default=len(keys))
    places = [place for place in places if low < place.start < high] or places
    if heading := hunk.heading.strip():
        places = [
            place for place in places if _heading_above(keys, place.start).startswith(heading)
        ] or places
    unmoved = all(
        Place(stated_position(each), stated_position(each) + len(each.before), False) in found
        for each, found in zip(hunks, options, strict=True)
    )
    if sure and unmoved:  # every hunk is on the line it names, so the file has not shifted
        return [
            place for place in places if place.start == stated_position(hunk) and not place.done
        ] or places
    return places


def _heading_above(keys: Lines, position: int) -> bytes:
    """The line that git and `diff -p` would name for a hunk at `position`."""
    above = (keys[index] for index in reversed(range(position)))
    return next((line for line in above if line[:1].isalpha() or line[:1] in (b"_", b"$")), b"")


def _splices(ours: Lines, hunk: Hunk, place: Place) -> list[Splice]:
    if place.done:
        return [Splice.already_there(place.start, place.end, hunk.removed, hunk.added)]
    before, after = hunk.before, hunk.after
    written = in_endings_of(ours[place.start : place.end], before, after)
    return [
        Splice(
            place.start + edit.start,
            place.start + edit.end,
            written[edit.new_start : edit.new_end],
            Step.CONTEXT,
            before[edit.start : edit.end],
            after[edit.new_start : edit.new_end],
        )
        for edit in edits_in(hunk)
    ]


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
    feeds, pairs = text.count(b"\n"), text.count(b"\r\n")
    if not feeds or 0 < pairs < feeds:
        return None
    return b"\r\n" if pairs else b"\n"
