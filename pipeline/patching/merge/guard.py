"""The guard on every outcome: the patch's change is there, once, in the same place.

It reads the merged file afresh, and trusts none of the steps that made it.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pipeline.patching.merge.duplicates import repetition, taken_elsewhere
from pipeline.patching.merge.removals import survivor
from pipeline.patching.merge.result import Conflict, Merge, Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.exits import exits_above
from pipeline.patching.structure.frames import Kind
from pipeline.patching.structure.language import NAME, Language
from pipeline.patching.structure.outline import BLANK, INDENTED, UNCLOSED
from pipeline.patching.structure.place import (
    Finding,
    Odds,
    compare,
    place_at,
    place_of,
    places_in,
    plain_blocks,
)
from pipeline.patching.structure.source import Source, Span

AS_GIT_WOULD = (Step.THREE_WAY, Step.CONTEXT)
_ASSIGNED = re.compile(rb"[\w \t:*&<>]*?(?:\bset\((?=\w)|\b(?=[\w.]+\s*=[^=]))([\w.]+)")
_OPERATOR = rb"(?:&&|\|\||<<|[-+*/%|&^?]|\b(?:and|or|AND|OR)\b)"
_ENDS_OPEN = re.compile(rb"(?:" + _OPERATOR + rb"|=)$")
_STARTS_OPEN = re.compile(rb"\s*(?:" + _OPERATOR + rb"\s|[.:]\s?\w)")


def guarded(sides: Sides, merge: Merge, strict: bool = False) -> Merge:
    """`merge` with a doubt on each splice that is unproven, and a conflict for each that is wrong."""
    splices, conflicts = [], list(merge.conflicts)
    for splice, landed in _in_result(sides, merge):
        if copy := taken_elsewhere(sides, splice, landed, strict):
            splices.append(copy)
            continue
        findings = filter(None, _findings(sides, splice, landed, merge))
        finding = max(findings, key=lambda each: each.odds, default=None)
        if finding and finding.odds >= (Odds.WRONG if strict else Odds.UNLIKELY):
            lines = sides.removed(splice.edit).lines, sides.added(splice.edit).lines
            conflict = Conflict(splice.start, splice.end, *lines, finding.reason, edits=(splice.edit,))
            conflicts.append(replace(conflict, refused=True))
        else:
            splices.append(replace(splice, doubt=finding.reason) if finding else splice)
    return replace(merge, splices=tuple(splices), conflicts=tuple(conflicts))


def _in_result(sides: Sides, merge: Merge) -> Iterator[tuple[Splice, Span]]:
    """Each splice, and the lines of the merged file that stand for it."""
    content = replace(merge, conflicts=()).content()
    known = (side for side in (sides.ours, sides.theirs) if side.content == content)
    result, shift = next(known, None) or Source(content, sides.language), 0
    for splice in sorted(merge.splices, key=lambda each: (each.start, each.end)):
        length = splice.end - splice.start if splice.step == Step.UPSTREAM else len(splice.lines)
        start = min(max(0, splice.start + shift), len(result.lines))
        yield splice, Span(result, start, min(start + length, len(result.lines)))
        shift += length - (splice.end - splice.start)


def _findings(sides: Sides, splice: Splice, landed: Span, merge: Merge) -> Iterator[Finding | None]:
    added, removed = sides.added(splice.edit), sides.removed(splice.edit)
    replaced = Span(sides.ours, splice.start, splice.end)
    lenient = splice.step in AS_GIT_WOULD and sides.has_base
    yield _shared_expression(added, landed)
    yield _after_an_exit(sides, added, landed)
    if splice.step == Step.UPSTREAM:
        if finding := _other_place(added, landed, lenient):
            yield Finding(f"upstream has these lines, but in another place: {finding.reason}", Odds.WRONG)
        if any(
            plain_blocks(a) != plain_blocks(b)
            for a, b in zip(places_in(added), places_in(landed), strict=False)
        ):
            yield Finding("upstream has these lines, but not in the same `with`, `try` or braces")
        yield survivor(sides, splice.edit, landed.source, merge)
        return
    yield _shared_expression(removed, replaced)
    for meant, actual in ((added, landed), (removed, replaced)):
        yield _other_place(meant, actual, lenient)
        yield None if sides.has_base else _deeper(meant, actual)
        if sides.has_base and (splice.edit.inserts or splice.edit.deletes):
            yield _more_under_condition(meant, actual)
        may_differ = splice.step == Step.TOKENS or splice.edit.deletes
        if not may_differ and meant.lines != actual.lines and meant.words != actual.words:
            yield Finding("the lines would not say what they say in the patch", Odds.WRONG)
    yield repetition(sides, removed, landed)
    if splice.step not in AS_GIT_WOULD:
        yield _overridden(removed, replaced)
        if _effect_on_next_line(replaced, landed) - _effect_on_next_line(removed, added):
            yield Finding("it would put the next line of upstream's into another block", Odds.UNLIKELY)


def _other_place(meant: Span, actual: Span, lenient: bool) -> Finding | None:
    if meant == actual:
        return None
    if meant.code and not actual.code:
        return Finding("it would be inside a comment", Odds.WRONG)
    pairs = zip(places_in(meant), places_in(actual), strict=False)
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


def _deeper(meant: Span, actual: Span) -> Finding | None:
    """Without the base, a block that opens above the hunk shows only by its indentation or by its end."""
    if meant.source.language in INDENTED or not meant.code or not actual.code:
        return None
    was, now = (span.source.indentation(span.code[0]) for span in (meant, actual))
    was_closed, is_closed = (
        all(block.end != UNCLOSED for block in span.source.outline.blocks_at(span.code[0], 0))
        for span in (meant, actual)
    )
    if now <= was and (was_closed or not is_closed):
        return None
    return Finding("upstream seems to have put these lines into a block whose start the hunk does not show")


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


def _effect_on_next_line(old: Span, new: Span) -> Counter[tuple[str, Kind]]:
    """The blocks that an edit takes the next line out of or puts it into, as a new #if does."""
    line, new_line = old.source.code_below(old.end), new.source.code_below(new.end)
    if line is None or new_line is None or old.source.keys[line] != new.source.keys[new_line]:
        return Counter()
    was, now = Counter(place_of(old.source, line)), Counter(place_of(new.source, new_line))
    return Counter([("out", each.kind) for each in was - now] + [("into", each.kind) for each in now - was])


def _overridden(removed: Span, replaced: Span) -> Finding | None:
    """Right below a value that the patch changes, upstream has begun to set it again."""
    ours = replaced.source
    names = {match[1] for number in replaced.code if (match := _ASSIGNED.match(ours.code[number]))}
    old_lines = set(filter(NAME.search, removed.source.keys[removed.end :])) if names else set()
    for number in range(replaced.end, len(ours.lines)) if names else ():
        if ours.keys[number] in old_lines and not ours.is_directive(number):
            break
        if (match := _ASSIGNED.match(ours.code[number])) and match[1] in names:
            if not set(places_in(replaced)[0]) <= set(place_of(ours, number)):
                break  # in another branch
            return Finding(f"upstream now sets the same name again, at line {number + 1}")
    return None


def _shared_expression(meant: Span, actual: Span) -> Finding | None:
    """Two edits within one expression are never combined, even on different lines."""
    if meant == actual or not meant.code or _rest_of_expression(meant) == _rest_of_expression(actual):
        return None
    return Finding("upstream changed another part of the same expression")


def _rest_of_expression(span: Span) -> tuple[list[bytes], list[bytes]]:
    source, low, high = span
    while _continues_expression(source, low):
        low -= 1
    while _continues_expression(source, high):
        high += 1
    return source.code_words(low, span.start), source.code_words(span.end, high)


def _continues_expression(source: Source, number: int) -> bool:
    if not 0 < number < len(source.lines):
        return False
    above = source.code[number - 1].rstrip(BLANK + b"\\")
    has_operator = bool(_ENDS_OPEN.search(above) or _STARTS_OPEN.match(source.code[number]))
    if not has_operator or above.endswith((b";", b",", b"{", b"}")):
        return False
    return source.language is Language.C or source.outline.continues(number)
