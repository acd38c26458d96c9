"""Nothing is defined, listed or imported twice."""

import re

from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.upstreamed import copies
from pipeline.patching.structure.declarations import Declaration, Sort, declarations, sorts_in
from pipeline.patching.structure.namesakes import block_starts, mentions, namesakes, place_around
from pipeline.patching.structure.place import Finding, Odds, lines_in_scope, place_of, scope_of
from pipeline.patching.structure.source import TELLING, Source, Span, letter_count

_MAY_REPEAT = re.compile(rb"overload|\.(setter|getter|deleter|register)|def _\(")


def taken_elsewhere(sides: Sides, splice: Splice, landed: Span, strict: bool) -> Splice | None:
    """Upstream's own copy of new definitions, imports or entries. A strict merge lets an entry repeat."""
    sorts = sorts_in(landed) if splice.step != Step.UPSTREAM and splice.edit.inserts else {None}
    if (
        sorts & {None, Sort.VARIABLE}
        or (strict and Sort.ENTRY in sorts)
        or not _declared_twice(sides, landed)
    ):
        return None
    ours, place = sides.ours, place_of(landed.source, landed.code[0])
    found = copies(landed._replace(start=landed.code[0]), Span(ours, 0, len(ours.lines)))
    copy = next((each for each in found if place_of(ours, each.start) == place), None)
    if copy is None or None in sorts_in(copy):
        return None
    doubt = ""
    if sorts != {Sort.ENTRY} and sorts_in(Span(ours, splice.start, copy.start)) - {Sort.IMPORT}:
        doubt = f"upstream has the same lines only at line {copy.start + 1}, perhaps after their use"
    elif sorts == {Sort.ENTRY} and not sides.has_base and not _is_in_a_set(ours, copy.start):
        doubt = f"upstream has the same entry at line {copy.start + 1}, but the patch may mean to repeat it"
    return Splice(copy.start, copy.end, (), Step.UPSTREAM, splice.edit, doubt)


def repetition(sides: Sides, removed: Span, landed: Span) -> Finding | None:
    twice = _declared_twice(sides, landed)
    name = twice.name.decode(errors="replace") if twice else ""
    if twice and twice.sort is not Sort.ASSIGNMENT:
        # In capitals it is a macro, and some of those may be repeated.
        odds = Odds.WRONG if twice.sort is Sort.DEFINITION and not name.isupper() else Odds.UNLIKELY
        return Finding(f"upstream has {name} too, so the patch is probably superseded", odds)
    keys, old = landed.source.keys, set(removed.keys)
    new = [number for number in landed.named if keys[number] not in old]
    is_telling = sum(letter_count(keys[number]) for number in new) >= TELLING
    if new and all(_is_added_by_upstream(sides, landed, number, is_telling) for number in new):
        odds = Odds.WRONG if sides.has_base and is_telling and len(new) > 1 else Odds.UNLIKELY
        return Finding(
            "upstream has the same lines at another spot, so the patch is probably superseded", odds
        )
    if is_telling and not sides.has_base and all(_is_beyond_the_hunk(sides, landed, each) for each in new):
        return Finding("the same lines are at another spot of this block, and may be upstream's own fix")
    return Finding(f"upstream sets {name} too") if twice else None


def _is_in_a_set(source: Source, line: int) -> bool:
    """Whether the list around the line holds nothing but entries, each once."""
    inside = [Span(source, frame.start + 1, frame.end - 1) for frame in place_of(source, line)[-1:]]
    names = [each.name for span in inside for each in declarations(span)]
    return all(sorts_in(span) <= {Sort.ENTRY} for span in inside) and len(names) == len(set(names))


def _copies_of(sides: Sides, landed: Span, number: int, in_its_block: bool) -> list[int]:
    """The other lines of the result, in the same definition, that read as this one."""
    result, key = landed.source, landed.source.keys[number]
    place = place_of(result, number) if sides.ours.count(key) else None
    found = [] if place is None else lines_in_scope(result, key, scope_of(place))
    return [
        each
        for each in found
        if not landed.start <= each < landed.end
        and not (in_its_block and [f.start for f in place_of(result, each)] != [f.start for f in place or ()])
    ]


def _is_added_by_upstream(sides: Sides, landed: Span, number: int, is_telling: bool) -> bool:
    """A short line repeats by chance, so it counts only within its own block."""
    if not _copies_of(sides, landed, number, in_its_block=not is_telling):
        return False
    key, scope = landed.source.keys[number], scope_of(place_of(landed.source, number))
    return len(lines_in_scope(sides.ours, key, scope)) > len(lines_in_scope(sides.base, key, scope))


def _is_beyond_the_hunk(sides: Sides, landed: Span, number: int) -> bool:
    """Without the base, such a copy may as well always have been there."""
    if not _copies_of(sides, landed, number, in_its_block=True):
        return False
    key, scope = landed.source.keys[number], scope_of(place_of(landed.source, number))
    return not any(map(sides.is_known, lines_in_scope(sides.base, key, scope)))


def _declared_twice(sides: Sides, landed: Span) -> Declaration | None:
    """A name that the result has more often than upstream's file, and than the patch's author meant."""
    result = landed.source
    for own in declarations(landed):
        head = b"".join(result.lines[own.start : own.end][:3])
        if own.name not in sides.ours.content or _MAY_REPEAT.search(head):
            continue
        place = place_around(result, own)
        found = namesakes(result, own, place)
        found = [each for each in found if block_starts(place_around(result, each)) == block_starts(place)]
        if len(found) < 2 or not len(found) > len(namesakes(sides.ours, own, place)) > 0:
            continue
        is_news = not any(sides.is_known(each.start) for each in namesakes(sides.base, own, place))
        if own.sort is Sort.ASSIGNMENT:  # without the base, only one that is never read says anything
            following = next((number for number in mentions(result, own.name) if number >= own.end), -1)
            is_unread = following >= landed.end and following in (each.start for each in found)
            is_twice = is_news and (sides.has_base or is_unread)
        else:
            is_twice = len(found) > len(namesakes(sides.theirs, own, place)) if sides.has_base else is_news
        if is_twice:
            return own
    return None
