"""Edits that only add lines, where upstream changed the lines beside them."""

import re
from collections.abc import Iterator

from pipeline.patching.merge.alignment import Alignment
from pipeline.patching.merge.diff import Edit, Lines
from pipeline.patching.merge.restyle import Style, style_at
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.declarations import Sort, sorts_in
from pipeline.patching.structure.outline import INDENTED
from pipeline.patching.structure.place import LATER_BRANCH, belongs_to_next_line, compare, place_at, place_of
from pipeline.patching.structure.source import Source, Span, are_alike

_CONSTANT_VARIABLE = re.compile(rb"[^=]*=\s*[\w.-]+;[\s\x01]*")


def place_insertion(sides: Sides, alignment: Alignment, edit: Edit) -> Splice | None:
    added, span = sides.added(edit), alignment.surroundings(edit.start, edit.end)
    gap = Span(sides.ours, span.new_start, span.new_end)
    # The base's lines on each side that upstream does not have.
    above, below = Span(sides.base, span.start, edit.start), Span(sides.base, edit.end, span.end)
    styles: list[Lines] = [style.lines(added) for style in _styles(sides, alignment, edit)]
    if added.code and belongs_to_next_line(sides.theirs, added.code[-1]) and not below.code:
        return Splice(gap.end, gap.end, styles[0], Step.ADJACENT, edit)
    are_statements = None in sorts_in(added)
    if are_statements and all(added.source.keys[number] in b"".join(gap.keys) for number in added.code):
        return None  # upstream has them here, but under a condition, in a comment or in another block
    lines, fitting = _fitting(added, styles, gap)
    rivals = Span(sides.ours, fitting[0], fitting[-1])
    if rivals.code and ((above.code and below.code) or _are_versions(added, rivals)):
        return None
    doubt = _doubt_of_neighbours(alignment, added, above, below) if are_statements else ""
    if above.code:
        position = rivals.end
    elif not rivals.code:
        position = min(fitting, key=lambda at: abs(gap.start + len(above.lines) - at))
    elif below.code:
        position = rivals.start
    else:
        position = _among_imports(added, fitting, rivals) if sorts_in(added) == {Sort.IMPORT} else rivals.end
        if added.code and not _may_come_in_any_order(added, rivals):
            doubt = "upstream adds lines here too, and their order may matter"
    is_undisturbed = alignment.between_same(edit.start, edit.end) == (*edit[:2], position, position)
    return Splice(position, position, lines, Step.STYLE if is_undisturbed else Step.ADJACENT, edit, doubt)


def _styles(sides: Sides, alignment: Alignment, edit: Edit) -> Iterator[Style]:
    """Upstream's style by the lines above and below, which may have shifted apart. A sibling's is first."""
    base, window, same = sides.base, alignment.window, alignment.same
    depth = next(map(sides.theirs.indentation, sides.added(edit).code), 0)
    ranked = []
    for side in (reversed(range(window.start, edit.start)), range(edit.end, window.end)):
        for line in (n for n in side if n in same and base.is_code(n) and base.indentation(n) <= depth):
            has_moved = place_of(base, line) != place_of(sides.ours, same[line])
            ranked.append((has_moved, base.indentation(line) != depth, line))
            break
    yield from (style_at(alignment, line, same[line]) for *_, line in sorted(ranked))
    yield Style()


def _fitting(added: Span, styles: list[Lines], gap: Span) -> tuple[Lines, list[int]]:
    """The first style with positions that give the lines their place. Failing that, the guard will object."""
    positions = list(range(gap.start, gap.end + 1))
    for exactly in (True, False):
        for lines in styles:
            if fitting := [at for at in positions if _fits(added, lines, gap.source, at, exactly)]:
                return lines, fitting
    return styles[0], positions


def _fits(added: Span, lines: Lines, ours: Source, position: int, exactly: bool) -> bool:
    """Whether the lines have their own place there, and part none of upstream's that belong together."""
    theirs = added.source
    if not added.code:
        return theirs.inside_text.get(added.start) == ours.inside_text.get(position)
    first = added.code[0]
    depth, new_depth = theirs.indentation(first), ours.outline.indentation(lines[first - added.start])
    if _cuts_a_block(ours, position, new_depth) and not _cuts_a_block(theirs, added.end, depth):
        return False
    if _parts_two_lines(ours, position) and not _parts_two_lines(theirs, added.start):
        return False
    was, now = place_at(theirs, added.start, depth), place_at(ours, position, new_depth)
    return was == now if exactly else not compare(theirs, was, ours, now, lenient=False)


def _cuts_a_block(source: Source, position: int, depth: int) -> bool:
    below = source.code_below(position)
    if below is None or source.language not in INDENTED or source.outline.continues(below):
        return False
    return source.indentation(below) + bool(LATER_BRANCH.match(source.code[below])) > depth


def _parts_two_lines(source: Source, position: int) -> bool:
    above = source.code_above(position)
    return above is not None and belongs_to_next_line(source, above)


def _are_versions(added: Span, rivals: Span) -> bool:
    """Whether both sides seem to add the same thing, each in its own way."""
    if _may_come_in_any_order(added, rivals) or sorts_in(added) in ({Sort.IMPORT}, {Sort.DEFINITION}):
        return False
    return any(are_alike(added.lines, lines) for lines in (rivals.lines, *([line] for line in rivals.lines)))


def _may_come_in_any_order(*spans: Span) -> bool:
    sorts = {sort for span in spans for sort in sorts_in(span)}
    if sorts == {Sort.VARIABLE}:
        return all(_CONSTANT_VARIABLE.fullmatch(span.source.code[n]) for span in spans for n in span.code)
    return sorts in ({Sort.IMPORT}, {Sort.DEFINITION})


def _among_imports(added: Span, fitting: list[int], rivals: Span) -> int:
    """In the order of the alphabet, after `__future__`."""

    def rank(key: bytes) -> tuple[bool, bytes]:
        return b"__future__" not in key, key.lower()

    own = rank(added.source.keys[added.code[0]])
    return next((at for at in fitting[:-1] if rank(rivals.source.keys[at]) > own), rivals.end)


def _doubt_of_neighbours(alignment: Alignment, added: Span, above: Span, below: Span) -> str:
    if above.code and below.code and not added.keys[-1].endswith(b","):  # an entry needs no other
        return "upstream has deleted the lines on both sides"
    base, window = alignment.old, alignment.window
    before, now = Span(base, *window[:2]).keys, Span(alignment.new, *window[2:]).keys
    lost = (base.keys[line] for line in above.code[-1:] + below.code[:1] if line in above.named + below.named)
    is_reordered = any(
        now.count(key) >= before.count(key) or alignment.new.count(key) >= base.count(key) for key in lost
    )
    return "upstream has put the neighbouring lines in another order" if is_reordered else ""
