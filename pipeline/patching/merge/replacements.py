"""Edits that replace or delete lines, where upstream restyled those lines or changed others near them."""

from pipeline.patching.merge.diff import Edit
from pipeline.patching.merge.restyle import Indentation, breaks_a_string, indentation_at, quote_near
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.text import similarity, substance
from pipeline.patching.merge.tokens import TokenMerge, merge_tokens

_BRACKETS = {b"(", b")"}


def place_replacement(sides: Sides, edit: Edit) -> Splice | None:
    alignment = sides.alignment
    lines = range(edit.start, edit.end)
    places = [alignment.counterpart(line) for line in lines]
    found = [place for place in places if place is not None]
    if not found or any(
        place is None and sides.base.keys[line] for line, place in zip(lines, places, strict=True)
    ):
        return _partly_deleted(sides, edit, found) if edit.deletes else None
    start, end = found[0], found[-1] + 1
    old, now = sides.removed(edit), sides.ours.lines[start:end]
    if [line.strip() for line in old] != [line.strip() for line in now]:
        return place_by_tokens(sides, edit, start, end)
    indentation = _indentation(sides, edit)
    if [indentation.line(line).rstrip() for line in old] != [line.rstrip() for line in now]:
        return place_by_tokens(sides, edit, start, end)
    _, added = sides.in_quotes(edit, quote_near(alignment, edit, (start, end)))
    written = [indentation.line(line) for line in added]
    if breaks_a_string(added, written, sides.language):
        return None
    restyled = old != now or written != sides.added(edit)
    beside_change = alignment.between_same(edit.start, edit.end) != Edit(edit.start, edit.end, start, end)
    return sides.splice(
        edit, start, end, written, Step.ADJACENT if beside_change and not restyled else Step.STYLE
    )


def place_by_tokens(sides: Sides, edit: Edit, start: int, end: int) -> Splice | None:
    old, new = sides.in_quotes(edit, quote_near(sides.alignment, edit, (start, end)))
    if not old or start == end:
        return None
    merged = merge_tokens(
        old, sides.ours.lines[start:end], new, sides.language, _indentation(sides, edit, start)
    )
    if merged is None or not _is_safe(merged):
        return None
    cosmetic = all(_BRACKETS.issuperset(tokens) for tokens in _upstream_changes(merged))
    if not (cosmetic or _stands_alone(merged)) and sides.upstream_lags:
        return None
    return sides.splice(
        edit, start, end, merged.lines, Step.STYLE if cosmetic else Step.TOKENS, merged.shared
    )


def _upstream_changes(merged: TokenMerge) -> list[list[bytes]]:
    return [merged.base[e.start : e.end] + merged.ours[e.new_start : e.new_end] for e in merged.upstream]


def _stands_alone(merged: TokenMerge) -> bool:
    """A new name or value does. An addition or a new layout may need a commit that the line lacks."""
    words = sum(substance(merged.base[edit.start : edit.end]) for edit in merged.patch)
    return words > 0 and not any(edit.inserts for edit in merged.patch)


def _is_safe(merged: TokenMerge) -> bool:
    return similarity(merged.base, merged.ours) >= 0.6


def _partly_deleted(sides: Sides, edit: Edit, found: list[int]) -> Splice | None:
    """Both sides delete lines here, and upstream has kept some of the patch's."""
    span = sides.alignment.surroundings(edit.start, edit.end)
    kept = [line for line in range(edit.start, edit.end) if line in sides.alignment.same]
    if not kept or len(kept) != span.new_end - span.new_start:
        return None
    gone = [sides.base.lines[line] for line in range(edit.start, edit.end) if line not in kept]
    return sides.splice(edit, span.new_start, span.new_end, (), Step.ADJACENT, (gone, ()))


def _indentation(sides: Sides, edit: Edit, start: int | None = None) -> Indentation:
    for line in range(edit.start, edit.end):
        partner = sides.alignment.counterpart(line)
        if sides.base.keys[line] and not (sides.base.lines[line].startswith(b"#") and line + 1 < edit.end):
            if partner is None:
                partner = start
            if partner is not None:
                return indentation_at(sides.alignment, line, partner)
    return Indentation()
