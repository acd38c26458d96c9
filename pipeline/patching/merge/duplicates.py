"""Nothing is defined, listed or imported twice."""

import re

from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.upstreamed import copies
from pipeline.patching.structure.declarations import Declaration, Sort, declarations, declared_at, sorts_in
from pipeline.patching.structure.frames import Kind
from pipeline.patching.structure.place import (
    Finding,
    Odds,
    Place,
    definitions,
    lines_in_scope,
    place_of,
    scope_of,
)
from pipeline.patching.structure.source import TELLING, Source, Span, letter_count
from pipeline.patching.work import spend

_MAY_REPEAT = re.compile(rb"overload|\.(setter|getter|deleter|register)|def _\(")


def taken_elsewhere(sides: Sides, splice: Splice, landed: Span) -> Splice | None:
    """Upstream's own copy of new definitions, imports or entries."""
    if splice.step == Step.UPSTREAM or not splice.edit.inserts or not _declared_twice(sides, landed):
        return None
    ours, sorts, place = sides.ours, sorts_in(landed), place_of(landed.source, landed.code[0])
    found = copies(landed._replace(start=landed.code[0]), Span(ours, 0, len(ours.lines)))
    copy = next((each for each in found if place_of(ours, each.start) == place), None)
    if copy is None or sorts & {None, Sort.VARIABLE}:
        return None
    is_late = sorts != {Sort.ENTRY} and sorts_in(Span(ours, splice.start, copy.start)) - {Sort.IMPORT}
    doubt = f"upstream has the same lines only at line {copy.start + 1}, perhaps after their use"
    return Splice(copy.start, copy.end, (), Step.UPSTREAM, splice.edit, doubt if is_late else "")


def repetition(sides: Sides, removed: Span, landed: Span) -> Finding | None:
    if twice := _declared_twice(sides, landed):
        reason = (
            f"upstream has {twice.name.decode(errors='replace')} too, so the patch is probably superseded"
        )
        return Finding(reason, Odds.WRONG if twice.sort is Sort.DEFINITION else Odds.UNLIKELY)
    keys, old = landed.source.keys, set(removed.keys)
    new = [number for number in landed.named if keys[number] not in old]
    is_telling = sum(letter_count(keys[number]) for number in new) >= TELLING
    if not is_telling or not all(_is_said_twice(sides, landed, number) for number in new):
        return None
    odds = Odds.LIKELY if not sides.has_base else Odds.WRONG if len(new) > 1 else Odds.UNLIKELY
    return Finding("upstream has the same lines at another spot, so the patch is probably superseded", odds)


def _is_said_twice(sides: Sides, landed: Span, number: int) -> bool:
    """Whether upstream has added that line too, within the same definition."""
    result, key = landed.source, landed.source.keys[number]
    if key not in sides.ours.keys:
        return False
    scope = scope_of(place_of(result, number))
    others = [each for each in lines_in_scope(result, key, scope) if not landed.start <= each < landed.end]
    known = sum(map(sides.is_known, lines_in_scope(sides.base, key, scope)))
    if sides.has_base:
        return bool(others) and len(lines_in_scope(sides.ours, key, scope)) > known
    # Without the base, a copy in another block may always have been there.
    blocks = [[frame.start for frame in place_of(result, each)] for each in (number, *others)]
    return not known and blocks[0] in blocks[1:]


def _declared_twice(sides: Sides, landed: Span) -> Declaration | None:
    """A name that the result has more often than upstream's file, and than the patch's author meant."""
    result = landed.source
    for own in declarations(landed):
        if own.name not in sides.ours.content or _MAY_REPEAT.search(
            b"".join(result.lines[own.start : own.end][:3])
        ):
            continue
        place = _around(result, own)
        count = sum(
            _blocks(_around(result, each)) == _blocks(place) for each in _namesakes(result, own, place)
        )
        if count < 2 or not count > len(_namesakes(sides.ours, own, place)) > 0:
            continue
        if sides.has_base and count > len(_namesakes(sides.theirs, own, place)):
            return own
        if (
            not any(sides.is_known(each.start) for each in _namesakes(sides.base, own, place))
            and not sides.has_base
        ):
            return own
    return None


def _namesakes(source: Source, own: Declaration, place: Place) -> list[Declaration]:
    if own.sort is Sort.DEFINITION:
        found = [
            Declaration(own.sort, f.name, f.detail, f.start, f.end) for f in definitions(source, own.name)
        ]
    else:
        spend(len(source.lines) // 2)
        lines = (number for number, line in enumerate(source.lines) if own.name in line)
        found = [each for number in lines for each in declared_at(source, number)]
    return [each for each in found if each[:3] == own[:3] and _around(source, each) == place]


def _around(source: Source, own: Declaration) -> Place:
    """Its place, without what the line itself adds to that, as a decorator or a `case` label does."""
    place = place_of(source, own.start)
    is_label = own.sort is Sort.ENTRY and place and place[-1].name.startswith(b"case ")
    frames = place[:-1] if is_label else place
    return tuple(f for f in frames if f.name not in (own.name, b"@") and f.kind is not Kind.STATEMENT)


def _blocks(place: Place) -> list[int]:
    """Two blocks may have one heading. Only a namespace or an #if goes on where the last one ended."""
    return [frame.start for frame in place if frame.kind is not Kind.NAMESPACE and not frame.is_directive]
