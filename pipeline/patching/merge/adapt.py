"""Steps 2, 4 and 5, for the edits that the three-way merge left open."""

from collections.abc import Iterator

from pipeline.patching.merge.alignment import pair_up
from pipeline.patching.merge.diff import Edit
from pipeline.patching.merge.hunks import hunk_of
from pipeline.patching.merge.insertions import place_insertion
from pipeline.patching.merge.replacements import place_by_tokens, place_replacement
from pipeline.patching.merge.result import Clash, Merge, Splice
from pipeline.patching.merge.sides import Sides, widened
from pipeline.patching.merge.trust import is_only_place
from pipeline.patching.merge.upstreamed import already_made

_CONTEXT_FOR_MOVES = 6  # lines


def adapt(sides: Sides, open_edits: list[Edit], strict: bool) -> Merge:
    splices: list[Splice] = []
    clashes: list[Clash] = []
    for group in _groups(sides, open_edits):
        placed = _place_group(sides, group, strict)
        if placed and not Merge(sides.ours.lines, tuple(placed)).overlaps:
            splices += placed
        else:
            clashes.append(
                clash_at(sides, group, sides.alignment.surroundings(group[0].start, group[-1].end))
            )
    return Merge(sides.ours.lines, tuple(splices), tuple(clashes))


def clash_at(sides: Sides, group: list[Edit], span: Edit) -> Clash:
    edit = widened(group, span.start, span.end)
    hunks = tuple(hunk_of(sides.base.lines, sides.theirs.lines, [each], _CONTEXT_FOR_MOVES) for each in group)
    reason, suggestion = _diagnosis(sides, group, span)
    return Clash(
        span.new_start, span.new_end, sides.removed(edit), sides.added(edit), reason, hunks, suggestion
    )


def _groups(sides: Sides, open_edits: list[Edit]) -> list[list[Edit]]:
    """Edits in one stretch that upstream changed land together or not at all."""
    groups: list[list[Edit]] = []
    reach = -1
    for edit in open_edits:
        span = sides.alignment.between_same(edit.start, edit.end)
        if span.start < reach:
            groups[-1].append(edit)
        else:
            groups.append([edit])
        reach = span.end
    return groups


def _place_group(sides: Sides, group: list[Edit], strict: bool) -> list[Splice] | None:
    whole = widened(group, group[0].start, group[-1].end)
    if done := already_made(sides, whole):
        return [done]
    placed = [_place(sides, edit, strict) for edit in group]
    if all(placed):
        return [splice for splices in placed for splice in splices or ()]
    if strict or not all(is_only_place(sides, edit) for edit in group):
        return None
    span = sides.alignment.between_same(whole.start, whole.end)
    splice = place_by_tokens(sides, widened(group, span.start, span.end), span.new_start, span.new_end)
    return [splice] if splice else None


def _place(sides: Sides, edit: Edit, strict: bool) -> list[Splice] | None:
    if done := already_made(sides, edit):
        return [done]
    if strict or not is_only_place(sides, edit):
        return None
    if splice := _place_lines(sides, edit):
        return [splice]
    parts = list(_line_by_line(sides, edit))
    placed = [already_made(sides, part) or _place_lines(sides, part) for part in parts]
    return [splice for splice in placed if splice] if len(parts) > 1 and all(placed) else None


def _place_lines(sides: Sides, edit: Edit) -> Splice | None:
    return place_insertion(sides, edit) if edit.inserts else place_replacement(sides, edit)


def _line_by_line(sides: Sides, edit: Edit) -> Iterator[Edit]:
    """`edit` cut into single changed lines and what stands between them."""
    start, new_start = edit.start, edit.new_start
    for old, new in sorted(pair_up(sides.base.keys, sides.theirs.keys, edit).items()):
        if (old, new) != (start, new_start):
            yield Edit(start, old, new_start, new)
        yield Edit(old, old + 1, new, new + 1)
        start, new_start = old + 1, new + 1
    if (edit.end, edit.new_end) != (start, new_start):
        yield Edit(start, edit.end, new_start, edit.new_end)


def _diagnosis(sides: Sides, group: list[Edit], span: Edit) -> tuple[str, str]:
    touched = [line for edit in group for line in range(edit.start, edit.end) if sides.base.keys[line]]
    changed = [line for line in touched if line not in sides.alignment.same]
    if changed and not span.deletes:
        return (
            "upstream changed the same lines in another way, so the patch is probably superseded",
            "If upstream's version does the job, drop the patch.",
        )
    if changed:
        return (
            "upstream does not have the lines that the patch changes",
            "If the code is gone, drop that hunk.",
        )
    if not all(is_only_place(sides, edit) for edit in group):
        return "the context fits more than one place", "Decide which of them the patch is for."
    if span.inserts and not span.deletes:
        return (
            "upstream and the patch both add lines here",
            "If both are wanted, keep both in the right order.",
        )
    return "upstream changed the lines around it", ""
