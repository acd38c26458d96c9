"""A base made from a patch's context: upstream's file, with each hunk's old lines put back in their place."""

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.context import in_endings_of
from pipeline.patching.merge.diff import Lines
from pipeline.patching.merge.locate import Fragment, Spot, find_spots, stands_out
from pipeline.patching.merge.result import Merge
from pipeline.patching.merge.text import Text, substance
from pipeline.patching.merge.threeway import three_way

_LEAST_CONTEXT = 0.5
_LEAST_SUBSTANCE = 12  # letters


def only_spot(hunk: Hunk, ours: Text) -> Spot | None:
    """The one place that resembles the hunk, before or after it is applied."""
    spots: list[Spot] = []
    fragments = [Fragment.of(hunk, ours.language, applied) for applied in (False, True)]
    found = [
        spot
        for each in fragments
        if substance(each.text.tokens) >= _LEAST_SUBSTANCE
        for spot in find_spots(each, ours)
    ]
    for spot in sorted(found, key=lambda spot: -spot.likeness):
        if not any(abs(spot.start - better.start) <= 2 or spot.is_near(better.line) for better in spots):
            spots.append(spot)
    return spots[0] if stands_out(spots) and spots[0].likeness >= _LEAST_CONTEXT else None


def merge_at(ours: Text, hunk: Hunk, spot: Spot, strict: bool) -> Merge:
    above, window, below = ours.lines[: spot.start], ours.lines[spot.start : spot.end], ours.lines[spot.end :]
    base, theirs = (
        [*above, *_ended(in_endings_of(window, hunk.before, side), spot, ours), *below]
        for side in (hunk.before, hunk.after)
    )
    return three_way(base, ours.lines, theirs, ours.language, strict)


def _ended(lines: Lines, spot: Spot, ours: Text) -> Lines:
    """A hunk from the end of a file may land in the middle of one."""
    if lines and spot.end < len(ours.lines) and not lines[-1].endswith(b"\n"):
        return [*lines[:-1], lines[-1] + b"\n"]
    return lines
