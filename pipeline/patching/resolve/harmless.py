"""The few conflicts whose merge cannot depend on what the code means, and so lands by itself."""

import re
from functools import partial
from itertools import groupby

from pipeline.patching.land.diff import CONTEXT_LINES, Edit, edits, regions
from pipeline.patching.land.results import Step
from pipeline.patching.resolve.declarations import Sort, declared_at
from pipeline.patching.resolve.frames import Kind
from pipeline.patching.resolve.language import COMMENT, NAME, Language
from pipeline.patching.resolve.merge import Merge, Sides, widened
from pipeline.patching.resolve.place import place_of
from pipeline.patching.resolve.source import INDENTED, Source, Span

_PROSE = re.compile(r"(?i).*\.(md|rst|adoc)|(.*/)?(readme|changelog|changes|news|authors|thanks)(\.txt)?")
_ONLY_A_STRING = re.compile(rb"\s*[ru]?\x02*\s*")


def cannot_depend_on_meaning(path: str, merge: Merge) -> bool:
    """Without the base, git stops at any change in a hunk's context, so a new statement there counts too."""
    sides = merge.sides
    if merge.clashes or not merge.splices or Step.TOKENS in merge.steps:
        return False
    if _PROSE.fullmatch(path) and sides.language is Language.OTHER and Step.UPSTREAM not in merge.steps:
        return True
    upstream, patch = (edits(sides.base.lines, side.lines) for side in (sides.ours, sides.theirs))
    return _all_harmless(sides, upstream, patch, 0) and (
        sides.has_base
        or all(_keeps_statements(sides, each) for each in upstream)
        or _all_harmless(sides, upstream, patch, CONTEXT_LINES + 1)
    )


def _all_harmless(sides: Sides, upstream: list[Edit], patch: list[Edit], reach: int) -> bool:
    """Wherever upstream has edited within `reach` lines of the patch."""
    base, ours = sides.base.lines, sides.ours.lines
    wider = {
        each._replace(start=max(0, each.start - reach), end=min(len(base), each.end + reach)): each
        for each in patch
    }
    return all(
        _is_harmless(sides, span, widened([wider[each] for each in own], span.start, span.end))
        for span, own in regions(upstream, wider)
        if ours[span.new_start : span.new_end] != base[span.start : span.end]
    )


def _keeps_statements(sides: Sides, upstream: Edit) -> bool:
    """Whether it changes only layout, or the arguments on a statement's later lines."""
    old, now = Span(sides.base, *upstream[:2]), Span(sides.ours, *upstream[2:])
    are_arguments = all(span.source.outline.continues(number) for span in (old, now) for number in span.code)
    return are_arguments or _code_of(old) == _code_of(now)


def _is_harmless(sides: Sides, upstream: Edit, patch: Edit) -> bool:
    """Both edits are of the same lines of the base."""
    old, now, new = sides.removed(patch), Span(sides.ours, *upstream[2:]), sides.added(patch)
    comments = {
        now.source.keys[n].strip(b"#/*") for n in range(now.start, now.end) if not now.source.is_code(n)
    }
    if comments.intersection(new.source.keys[number] for number in new.named) - set(old.keys):
        return False  # upstream has the patch's line, and has switched it off
    if len({_code_of(old), _code_of(now), _code_of(new)}) < 3:  # layout and comments, or the same change
        return True
    ours, theirs = _changed_code(old, now), _changed_code(old, new)
    names = [{_function_of(*line) for line in side} for side in (ours, theirs)]
    words = [{name for source, n in side for name in NAME.findall(source.code[n])} for side in (ours, theirs)]
    # One side's function must not be the other's, nor be used by it.
    return not (b"" in names[0] | names[1] or names[0] & (names[1] | words[1]) or names[1] & words[0])


def _code_of(span: Span) -> tuple[object, ...]:
    """What the lines do: their words without comments or docstrings, and the depth of each statement."""
    source, found = span.source, list[object]()
    code = [number for number in span.code if not _is_docstring(source, number)]
    for number in code:
        if source.language in INDENTED and not source.outline.continues(number):
            found.append(len(source.outline.blocks_at(number, source.indentation(number))))
    for is_prose, run in groupby(span.code, partial(_is_docstring, source)):
        numbers = list(run)
        words = () if is_prose else source.words(numbers[0], numbers[-1] + 1)
        found += (word for word in words if word[:1] != COMMENT)
    return tuple(found)


def _is_docstring(source: Source, number: int) -> bool:
    statement = source.outline.statements[number + 1] if source.language is Language.PYTHON else None
    lines = (source.code[statement.line], source.code[number]) if statement else ()
    return bool(lines) and all(_ONLY_A_STRING.fullmatch(line) for line in lines)


def _changed_code(old: Span, new: Span) -> list[tuple[Source, int]]:
    changes = edits(old.keys, new.keys)
    spans = [Span(old.source, old.start + each.start, old.start + each.end) for each in changes]
    spans += [Span(new.source, new.start + each.new_start, new.start + each.new_end) for each in changes]
    return [(span.source, number) for span in spans for number in span.named]


def _function_of(source: Source, number: int) -> bytes:
    """The name of the function or class that the line starts or is in; empty for any other line."""
    if source.language not in (Language.PYTHON, Language.C, Language.CMAKE, Language.SHELL):
        return b""
    around = [frame for frame in place_of(source, number) if frame.kind is Kind.DEFINITION]
    own = [each.name for each in declared_at(source, number) if each.sort is Sort.DEFINITION]
    return b"".join(NAME.findall(b"".join([*(frame.name for frame in around), *own][-1:]))[-1:])
