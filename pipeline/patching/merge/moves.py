"""Following an edit to the place that its code has moved to, in its own file or another."""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from pipeline.patching.merge.alignment import aligned, place_of_edit, shared_definitions
from pipeline.patching.merge.diff import Edit
from pipeline.patching.merge.guard import guarded
from pipeline.patching.merge.result import Merge, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.threeway import adapt
from pipeline.patching.structure.frames import PLATFORM, Frame, Kind
from pipeline.patching.structure.language import NAME
from pipeline.patching.structure.place import Place, place_of, scope_of
from pipeline.patching.structure.source import Source
from pipeline.patching.work import spend

_MESSAGE = re.compile(rb"""["'][^"'\n]*\w \w+ \w+ \w""")


def telling_lines(sides: Sides, edit: Edit) -> tuple[int, int]:
    """The lines that the edit's code can be found by: those that it changes, or else its two neighbours."""
    base = sides.base
    if any(map(NAME.search, sides.removed(edit).lines)):
        return edit.start, edit.end
    above, below = base.code_above(edit.start), base.code_below(edit.end)
    return edit.start if above is None else above, edit.end if below is None else below + 1


def homes_in_own_file(sides: Sides, edit: Edit) -> list[Merge]:
    """The edit, made wherever its lines now are within their scope, if the base had them once there."""
    scope = _scope_at(sides.base, telling_lines(sides, edit)[0])
    had, windows = (
        [each for each in _windows(sides, edit, source) if _scope_at(source, each.new_start) == scope]
        for source in (sides.base, sides.ours)
    )
    if not windows:  # the guard will name the definition that has them now
        had, windows = _windows(sides, edit, sides.base), _windows(sides, edit, sides.ours)
    doubt = "upstream has put these lines and their neighbours in another order"
    return [
        _merged(sides, edit, each, doubt if not edit.deletes and _has_passed_a_neighbour(sides, each) else "")
        for each in (windows if len(had) == 1 else ())
    ]


def homes_in_other_file(sides: Sides, edit: Edit, now: Source, before: Source) -> list[Merge]:
    """The edit, made where its code has arrived in `now` as it left its own file. `before` is the base's."""
    there = replace(sides, ours=now)
    if not shared_definitions(sides, edit) and (named := shared_definitions(there, edit)):
        has_arrived = not shared_definitions(replace(sides, ours=before), edit)
        return [_merged(there, edit, named[0], "")] if has_arrived else []
    has_left = len(_windows(sides, edit, sides.ours)) < len(_windows(sides, edit, sides.base))
    homes = []
    for window in _windows(sides, edit, now) if has_left and not _windows(sides, edit, before) else ():
        if _is_known_by_its_message(there, edit, window) and not shared_definitions(sides, edit):
            homes.append(_as_moved(adapt(there, aligned(sides.base, now, window), [edit], strict=False), ""))
        else:
            is_alone = not _came_with_its_neighbours(sides, window, now)
            homes.append(
                _merged(there, edit, window, "the lines around it have not moved with it" * is_alone)
            )
    return homes


def _scope_at(source: Source, line: int) -> Place:
    first = source.code_below(line)
    return () if first is None else scope_of(place_of(source, first))


def _windows(sides: Sides, edit: Edit, source: Source) -> list[Edit]:
    """Each run of lines in `source` that reads as the edit's telling lines do, however it is wrapped."""
    start, end = telling_lines(sides, edit)
    wanted = b"".join(sides.base.keys[start:end])
    spend(len(source.keys))
    if not NAME.search(wanted) or wanted not in source.squeezed:
        return []
    offsets = [0, *accumulate(map(len, source.keys))]
    windows = []
    for match in re.finditer(re.escape(wanted), source.squeezed):
        first, last = bisect_right(offsets, match.start()) - 1, bisect_right(offsets, match.end() - 1)
        if (offsets[first], offsets[last]) == match.span():
            windows.append(Edit(start, end, first, last))
    return windows


def _merged(sides: Sides, edit: Edit, window: Edit, doubt: str) -> Merge:
    merge = adapt(sides, aligned(sides.base, sides.ours, window), [edit], strict=False)
    return _as_moved(guarded(sides, merge), doubt)


def _as_moved(merge: Merge, doubt: str) -> Merge:
    steps = ((each, each.step if each.step == Step.UPSTREAM else Step.MOVED) for each in merge.splices)
    return replace(merge, splices=tuple(replace(s, step=step, doubt=s.doubt or doubt) for s, step in steps))


def _came_with_its_neighbours(sides: Sides, window: Edit, now: Source) -> bool:
    keys = sides.base.keys
    beside = [
        keys[n]
        for n in (sides.base.code_above(window.start), sides.base.code_below(window.end))
        if n is not None
    ]
    named = list(filter(NAME.search, beside))
    return bool(named) and all(key in now.keys and key not in sides.ours.keys for key in named)


def _has_passed_a_neighbour(sides: Sides, window: Edit) -> bool:
    base, ours, place = sides.base, sides.ours, place_of(sides.ours, window.new_start)
    wrong_sides = (
        (base.code_above(window.start), range(window.new_end, len(ours.lines))),
        (base.code_below(window.end), range(window.new_start)),
    )
    return any(
        ours.keys[number] == base.keys[neighbour] and place_of(ours, number) == place
        for neighbour, numbers in wrong_sides
        if neighbour is not None and NAME.search(base.keys[neighbour])
        for number in numbers
    )


def _is_known_by_its_message(sides: Sides, edit: Edit, window: Edit) -> bool:
    """An edit within a sentence that the base has once may follow it out of a function that is gone."""
    old, new = sides.removed(edit).words, sides.added(edit).words
    changed = [one for one, other in zip(old, new, strict=False) if one != other]
    if len(old) != len(new) or not changed or not all(map(_MESSAGE.match, changed)):
        return False
    places = place_of_edit(sides, edit), place_of(sides.ours, window.new_start)
    was, now = ([frame for frame in place if _decides_what_is_built(frame)] for place in places)
    return was == now and sides.base.content.count(changed[0][1:-1]) == 1


def _decides_what_is_built(frame: Frame) -> bool:
    is_about_platform = frame.is_directive or bool(PLATFORM.search(frame.name))
    return frame.kind is Kind.TEXT or (frame.kind is Kind.CONDITION and is_about_platform)
