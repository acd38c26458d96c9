"""Edits that only add lines, where upstream changed the lines beside them."""

from collections.abc import Iterator

from pipeline.patching.merge.coexist import order_of
from pipeline.patching.merge.diff import Edit
from pipeline.patching.merge.restyle import breaks_a_string, indentation_for_insertion, quote_near
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.structure import (
    code_line,
    depth_of,
    is_import,
    is_self_contained,
    leads_on,
    parents,
)
from pipeline.patching.merge.text import Text, similarity

_SAME_PURPOSE = 0.7


def place_insertion(sides: Sides, edit: Edit) -> Splice | None:
    forms = list(_equivalents(sides, edit))
    spans = [sides.alignment.surroundings(form.start, form.end) for form in forms]
    contested = [
        (form, span) for form, span in zip(forms, spans, strict=True) if span.inserts and not span.deletes
    ]
    for form, span in contested or zip(forms, spans, strict=True):
        if splice := _place(sides, form, span):
            return splice
    return None


def _equivalents(sides: Sides, edit: Edit) -> Iterator[Edit]:
    """The same insertion at each line that it can slide up to."""
    base, theirs = sides.base.lines, sides.theirs.lines
    yield edit
    while (
        edit.start
        and edit.new_start
        and base[edit.start - 1] == theirs[edit.new_start - 1] == theirs[edit.new_end - 1]
    ):
        edit = edit.shifted(-1, -1)
        yield edit


def _place(sides: Sides, edit: Edit, span: Edit) -> Splice | None:
    _, added = sides.in_quotes(edit, quote_near(sides.alignment, edit, (span.new_start, span.new_start)))
    indentation = indentation_for_insertion(sides.alignment, edit.start, Text(added, sides.language))
    if indentation is None:
        return None
    block = Text([indentation.line(line) for line in added], sides.language)
    position = _position(sides, edit, span, block)
    if position is None or breaks_a_string(added, block.lines, sides.language):
        return None
    if not (_fits_above(sides, edit, position, block) and _fits_below(sides, edit, position, block)):
        return None
    gap = sides.alignment.between_same(edit.start, edit.end)
    step = Step.STYLE if gap.inserts and gap.deletes else Step.ADJACENT
    return sides.splice(edit, position, position, block.lines, step)


def _position(sides: Sides, edit: Edit, span: Edit, block: Text) -> int | None:
    """`span` holds the base's lines that upstream lacks here, and upstream's that the base lacks."""
    base, ours = sides.base, sides.ours
    lost_above, lost_below = (
        bool(base.tokens_in(span.start, edit.start)),
        bool(base.tokens_in(edit.end, span.end)),
    )
    foreign = Text(ours.lines[span.new_start : span.new_end], sides.language)
    if not foreign.tokens:
        if lost_above and lost_below and not _stands_alone(block):
            return None
        blanks_above = edit.start - span.start
        return span.new_end if lost_above else min(span.new_start + blanks_above, span.new_end)
    if not lost_above and not lost_below:
        offset = order_of(foreign, block, ours, span.new_start)
        return None if offset is None else span.new_start + offset
    if (lost_above and lost_below) or _resembles(block, foreign):
        return None
    return span.new_end if lost_above else span.new_start


def _stands_alone(block: Text) -> bool:
    """An entry of a list, which needs none of the entries around it."""
    lines = [(line, key) for line, key in zip(block.lines, block.keys, strict=True) if key]
    return is_self_contained(block) and all(is_import(line) or key[-1] == b"," for line, key in lines)


def _resembles(block: Text, foreign: Text) -> bool:
    return similarity(block.tokens, foreign.tokens) >= _SAME_PURPOSE


def _fits_above(sides: Sides, edit: Edit, position: int, block: Text) -> bool:
    """The new lines stay in the block that they were written for."""
    base, ours = sides.base, sides.ours
    above, now_above = code_line(base, edit.start - 1, -1), code_line(ours, position - 1, -1)
    depth, new_depth = depth_of(Text(sides.added(edit), sides.language)), depth_of(block)
    if (
        depth is None
        or new_depth is None
        or (above is not None and sides.alignment.counterpart(above) == now_above)
    ):
        return True
    if (above is not None and leads_on(base.lines[above])) != (
        now_above is not None and leads_on(ours.lines[now_above])
    ):
        return False
    parent, now_parent = (
        next(parents(base, edit.start, depth), -1),
        next(parents(ours, position, new_depth), -1),
    )
    return sides.alignment.counterpart(parent) == now_parent


def _fits_below(sides: Sides, edit: Edit, position: int, block: Text) -> bool:
    """The new lines take over none of upstream's, and lose none that they need."""
    base, ours = sides.base, sides.ours
    below, now_below = code_line(base, edit.end, 1), code_line(ours, position, 1)
    if below is not None and sides.alignment.counterpart(below) == now_below:
        return True
    last, depth = code_line(block, len(block.lines) - 1, -1), depth_of(block)
    if last is None or depth is None:
        return True
    if leads_on(block.lines[last]) or block.keys[last][-1] in (b":", b"{"):
        return False
    return (
        now_below is None
        or (ours.indent(now_below) <= depth and ours.keys[now_below][0] not in (b"else", b"elif", b"{"))
        or (ours.indent(now_below) < depth)
    )
