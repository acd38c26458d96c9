"""The guard: the patch's change is there, once, in the same place, and it runs.

It reads the merged file afresh, and trusts none of the steps that made it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from pipeline.patching.land.diff import Edit
from pipeline.patching.land.results import Step
from pipeline.patching.resolve.adapt import copies
from pipeline.patching.resolve.alignment import place_of_edit
from pipeline.patching.resolve.declarations import (
    Declaration,
    Sort,
    block_starts,
    declarations,
    mentions,
    namesakes,
    place_around,
)
from pipeline.patching.resolve.frames import Kind
from pipeline.patching.resolve.language import NAME, Language
from pipeline.patching.resolve.merge import Merge, Sides, Splice
from pipeline.patching.resolve.place import (
    Finding,
    Place,
    compare,
    exits_above,
    lines_in_scope,
    place_at,
    place_of,
    places_in,
    scope_of,
)
from pipeline.patching.resolve.source import (
    INDENTED,
    TELLING,
    Source,
    Span,
    are_alike,
    letter_count,
    source_of,
)
from pipeline.patching.work import spend

_MAY_REPEAT = re.compile(rb"overload|\.(setter|getter|deleter|register)|def _\(")
AS_GIT_WOULD = (Step.THREE_WAY, Step.CONTEXT)


def guarded(merge: Merge) -> Merge:
    """With the gravest finding on each splice."""
    splices = []
    for splice, landed in _in_result(merge):
        findings = filter(None, [*_findings(merge, splice, landed), splice.finding])
        finding = max(findings, key=lambda each: each.is_certain, default=None)
        splices.append(replace(splice, finding=finding, copy=_copy_of(merge.sides, splice, landed)))
    return replace(merge, splices=tuple(splices))


def _in_result(merge: Merge) -> Iterator[tuple[Splice, Span]]:
    """Each splice, and the lines of the merged file that stand for it."""
    sides, content = merge.sides, replace(merge, clashes=()).content()
    result, shift = source_of(content, sides.language), 0
    for splice in sorted(merge.splices, key=lambda each: (each.start, each.end)):
        length = splice.end - splice.start if splice.step == Step.UPSTREAM else len(splice.lines)
        start = min(max(0, splice.start + shift), len(result.lines))
        yield splice, Span(result, start, min(start + length, len(result.lines)))
        shift += length - (splice.end - splice.start)


def _findings(merge: Merge, splice: Splice, landed: Span) -> Iterator[Finding | None]:
    sides = merge.sides
    added, removed = sides.added(splice.edit), sides.removed(splice.edit)
    lenient = splice.step in AS_GIT_WOULD and sides.has_base
    yield _after_an_exit(sides, added, landed)
    if splice.step == Step.UPSTREAM:
        if finding := _other_place(added, landed, lenient):
            yield Finding(f"upstream has these lines, but in another place: {finding.reason}", True)
        yield _removed_line_that_stays(merge, splice.edit, landed.source)
        return
    for meant, actual in ((added, landed), (removed, Span(sides.ours, splice.start, splice.end))):
        yield _other_place(meant, actual, lenient)
        if sides.has_base and (splice.edit.inserts or splice.edit.deletes):
            yield _more_under_condition(meant, actual)
        may_differ = splice.step == Step.TOKENS or splice.edit.deletes
        if not may_differ and meant.lines != actual.lines and meant.words != actual.words:
            yield Finding("the lines would not say what they say in the patch", True)
    yield _repetition(sides, removed, landed)


def _other_place(meant: Span, actual: Span, lenient: bool) -> Finding | None:
    if meant == actual:
        return None
    if meant.code and not actual.code:
        return Finding("it would be inside a comment", True)
    # A base that was made from hunks may have lost the end of a block which the patch was never in.
    last = meant.source.outline.keywords[-1]
    is_lost = not actual.source.outline.keywords[-1]
    unclosed = {block.line for block in last.and_parents()} if last and is_lost else set()
    meant_places = (tuple(each for each in place if each.start not in unclosed) for place in places_in(meant))
    pairs = zip(meant_places, places_in(actual), strict=False)
    findings = (compare(meant.source, was, actual.source, now, lenient) for was, now in pairs if was != now)
    return next(filter(None, findings), None)


def _more_under_condition(meant: Span, actual: Span) -> Finding | None:
    """The patch adds or removes a condition around other lines, and upstream has added to those."""
    if meant == actual or meant.source.language in INDENTED:
        return None
    was, now = map(_under_its_conditions, (meant, actual))
    if was and len(now) > len(was):
        return Finding("upstream has added lines inside the condition that the patch adds or removes")
    return None


def _under_its_conditions(span: Span) -> list[int]:
    """The lines of code below the span that are under a condition which it opens."""
    source = span.source
    frames = place_at(source, span.end, 0) if span.code else ()
    ends = [each.end for each in frames if each.kind is Kind.CONDITION and each.start >= span.start]
    return Span(source, span.end, max(ends, default=span.end)).code


def _after_an_exit(sides: Sides, added: Span, landed: Span) -> Finding | None:
    if not added.code or not landed.code:
        return None
    exits = exits_above(landed.source, landed.code[0])
    known = exits_above(added.source, added.code[0]) if exits else {}
    for condition, line in exits.items():
        # Without the base, an exit beyond the hunk counts as known. But nobody patches code that never runs.
        if condition not in known or not (condition or sides.has_base):
            shown = landed.source.lines[line].strip()[:40].decode(errors="replace")
            return Finding(f"it would not run{' on ROCm' if condition else ''}: `{shown}` is before it")
    return None


def _removed_line_that_stays(merge: Merge, edit: Edit, result: Source) -> Finding | None:
    """Lines that upstream seems to have removed too must be gone, and not only moved."""
    sides = merge.sides
    base, added = sides.base, set(sides.added(edit).keys)
    removed = [number for number in sides.removed(edit).named if base.keys[number] not in added]
    scope = scope_of(place_of_edit(sides, edit)) if removed else ()
    own = [number for number in removed if scope_of(place_of(base, number)) == scope]
    for key in (base.keys[number] for number in own):
        found = lines_in_scope(result, key, scope)
        if not found and key.startswith(b"@"):  # a decorator may have gone to the class
            found = lines_in_scope(result, key, scope[:-1]) if not sides.has_base else []
        if found and len(found) > _left_by_patch(sides, edit, key, scope):
            return Finding(f"upstream still has what the patch removes, at line {found[-1] + 1}", True)
    landed = (set(sides.added(each.edit).keys) for each in merge.splices if each.step != Step.UPSTREAM)
    if removed and edit.deletes and any(keys.issuperset(base.keys[n] for n in removed) for keys in landed):
        return Finding("the patch moves lines that upstream has deleted", True)
    return _reworded(sides, own, scope) if own and edit.deletes else None


def _reworded(sides: Sides, removed: list[int], scope: Place) -> Finding | None:
    base, ours = sides.base, sides.ours
    known = {key for number, key in enumerate(base.keys) if sides.is_known(number)}
    known.update(sides.theirs.keys if sides.has_base else ())
    new = [number for number, key in enumerate(ours.keys) if key not in known]
    for line in (base.lines[number] for number in removed):
        spend(len(new))
        name = max(NAME.findall(line), key=len)
        for number in (n for n in new if name in ours.lines[n] and ours.is_code(n)):
            if are_alike([ours.lines[number]], [line]) and scope_of(place_of(ours, number)) == scope:
                reason = f"upstream may have reworded what the patch removes, at line {number + 1}"
                return Finding(reason, True)
    return None


def _left_by_patch(sides: Sides, edit: Edit, key: bytes, scope: Place) -> int:
    if sides.has_base:
        return len(lines_in_scope(sides.theirs, key, scope))
    shown = filter(sides.is_known, lines_in_scope(sides.base, key, scope))
    return sum(not edit.start <= number < edit.end for number in shown)


def _repetition(sides: Sides, removed: Span, landed: Span) -> Finding | None:
    if twice := _declared_twice(sides, landed):
        return Finding(
            f"upstream has {twice.name.decode(errors='replace')} too", twice.sort is not Sort.ASSIGNMENT
        )
    keys, old = landed.source.keys, set(removed.keys)
    new = [number for number in landed.named if keys[number] not in old]
    is_telling = sum(letter_count(keys[number]) for number in new) >= TELLING
    if new and all(_is_added_by_upstream(sides, landed, number, is_telling) for number in new):
        return Finding("upstream has added the same lines at another spot", True)
    return None


def _copy_of(sides: Sides, splice: Splice, landed: Span) -> int | None:
    """Where upstream has the very definitions or entries that a splice adds."""
    if splice.step == Step.UPSTREAM or not splice.edit.inserts or not _declared_twice(sides, landed):
        return None
    ours, place = sides.ours, place_of(landed.source, landed.code[0])
    found = copies(landed._replace(start=landed.code[0]), Span(ours, 0, len(ours.lines)))
    return next((each.start for each in found if place_of(ours, each.start) == place), None)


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


def _declared_twice(sides: Sides, landed: Span) -> Declaration | None:
    """A name that the result has more often than upstream's file, and than the patch's author meant."""
    result = landed.source
    for own in declarations(landed):
        head = b"".join(result.lines[own.start : own.end][:3])
        may_repeat = own.sort is Sort.IMPORT and sides.language is Language.C
        if may_repeat or own.name not in sides.ours.content or _MAY_REPEAT.search(head):
            continue
        place = place_around(result, own)
        found = namesakes(result, own, place)
        found = [each for each in found if block_starts(place_around(result, each)) == block_starts(place)]
        if len(found) < 2 or not len(found) > len(namesakes(sides.ours, own, place)) > 0:
            continue
        is_news = not any(sides.is_known(each.start) for each in namesakes(sides.base, own, place))
        if own.sort is Sort.ASSIGNMENT:  # only one that is never read does harm for sure
            following = next((number for number in mentions(result, own.name) if number >= own.end), -1)
            is_unread = following >= landed.end and following in (each.start for each in found)
            is_twice = is_news and (sides.has_base or is_unread)
        else:
            is_twice = len(found) > len(namesakes(sides.theirs, own, place)) if sides.has_base else is_news
        if is_twice:
            return own
    return None
