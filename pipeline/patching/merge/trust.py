"""Whether the place that an alignment gives an edit is the only one that it could have."""

from pipeline.patching.merge.diff import Edit, occurrences
from pipeline.patching.merge.locate import CLEAR_LEAD, Fragment, Spot, find_spots
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.text import Text, substance

_CONTEXT = 6  # lines
_DISTINCTIVE = 12  # letters
_SAME_CORE = 0.9


def is_only_place(sides: Sides, edit: Edit) -> bool:
    alignment = sides.alignment
    span = alignment.surroundings(edit.start, edit.end)
    if _is_pinned(sides, edit, span):
        return True
    fragment = Fragment.around(sides.base, edit.start, edit.end, _CONTEXT)
    spots = find_spots(fragment, sides.ours)
    here = [spot for spot in spots if span.new_start - 1 <= spot.line <= span.new_end + 1]
    spots = without_twins(spots, fragment, sides.base, edit.start, sides.ours)
    return (
        bool(spots)
        and spots[0] in here
        and all(spot in here or spots[0].score - spot.score >= CLEAR_LEAD for spot in spots)
    )


def without_twins(
    spots: list[Spot], fragment: Fragment, base: Text, line: int | None, text: Text
) -> list[Spot]:
    """The spots in `text` that are more like the base's `line` than like any look-alike of it in the base."""
    length = fragment.end - fragment.start
    twins = [
        spot
        for spot in find_spots(fragment, base)
        if spot.core >= _SAME_CORE and (line is None or not spot.is_near(line))
    ]
    taken = [
        rival
        for twin in twins[:8]
        for rival in find_spots(Fragment.around(base, twin.line, twin.line + length, _CONTEXT), text)
    ]
    return [
        spot
        for spot in spots
        if not any(rival.is_near(spot.line) and rival.score >= spot.score for rival in taken)
    ]


def _is_pinned(sides: Sides, edit: Edit, span: Edit) -> bool:
    """An unchanged stretch that holds or touches the edit, and occurs once on each side, settles it."""
    same = sides.alignment.same
    touched = [line for line in range(edit.start, edit.end) if line in same and sides.base.keys[line]]
    gap = sides.alignment.between_same(edit.start, edit.end)
    if touched:
        return _is_unique_run(sides, touched[0]) or _is_unique_run(sides, touched[-1])
    ends = [_is_unique_run(sides, gap.start - 1), _is_unique_run(sides, gap.end)]
    if edit.inserts and ((ends[0] and gap.start == edit.start) or (ends[1] and gap.end == edit.end)):
        return True
    return all(ends) and max(gap.end - gap.start, gap.new_end - gap.new_start) <= _CONTEXT


def _is_unique_run(sides: Sides, line: int) -> bool:
    same = sides.alignment.same
    if line not in same:  # the start or the end of the file
        return True
    start, end, shift = line, line + 1, same[line] - line
    while same.get(start - 1) == start - 1 + shift:
        start -= 1
    while same.get(end) == end + shift:
        end += 1
    tokens = [token for key in sides.base.keys[start:end] for token in key]
    whole_file_is_short = len(sides.base.lines) <= 2 * _CONTEXT
    if substance(tokens) < (1 if whole_file_is_short else _DISTINCTIVE):
        return False
    run = sides.base.keys[start:end]
    return len(occurrences(run, sides.base.keys)) == len(occurrences(run, sides.ours.keys)) == 1
