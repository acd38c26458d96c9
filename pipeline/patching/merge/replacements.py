"""Edits that replace or delete lines, where upstream restyled those lines or changed others near them."""

from pipeline.patching.merge.alignment import Alignment
from pipeline.patching.merge.diff import Edit
from pipeline.patching.merge.restyle import Style, style_at
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.words import merge_words
from pipeline.patching.structure.source import Span


def place_replacement(sides: Sides, alignment: Alignment, edit: Edit) -> Splice | None:
    removed, added = sides.removed(edit), sides.added(edit)
    partners = {line: alignment.counterpart(line) for line in range(edit.start, edit.end)}
    found = [partner for partner in partners.values() if partner is not None]
    if not removed.words and not found:  # blank lines, which upstream does not have
        return None
    whole = Span(sides.ours, *alignment.surroundings(edit.start, edit.end)[2:])
    now = Span(sides.ours, found[0], found[-1] + 1) if found else whole
    if now.words != removed.words == whole.words:  # upstream has wrapped them anew
        now = whole
    if now.words != removed.words:
        if edit.deletes and {*range(whole.start, whole.end)} <= {*map(alignment.same.get, partners)}:
            return Splice(now.start, now.end, (), Step.ADJACENT, edit)  # upstream has deleted the others
        has_all = all(partner is not None or not sides.base.keys[line] for line, partner in partners.items())
        return replace_words(sides, alignment, edit, now) if has_all else None
    if not edit.deletes and [*filter(None, removed.keys)] != [*filter(None, now.keys)]:
        return replace_words(sides, alignment, edit, now)
    lines = _style(alignment, removed, now).lines(added)
    is_restyled = removed.lines != now.lines or lines != added.lines
    is_undisturbed = alignment.between_same(edit.start, edit.end) == (*edit[:2], now.start, now.end)
    return Splice(
        now.start, now.end, lines, Step.STYLE if is_restyled or is_undisturbed else Step.ADJACENT, edit
    )


def replace_words(sides: Sides, alignment: Alignment, edit: Edit, now: Span) -> Splice | None:
    if edit.inserts or not now.lines:
        return None
    return merge_words(sides, edit, now, _style(alignment, sides.removed(edit), now))


def _style(alignment: Alignment, removed: Span, now: Span) -> Style:
    """By the first line of code, since a comment or a directive may stand at any depth."""
    base = removed.source
    line = min(removed.code or [removed.start], key=base.is_directive)
    partner = now.start if line == removed.start and now.lines else alignment.counterpart(line)
    return Style() if partner is None or not base.keys[line] else style_at(alignment, line, partner)
