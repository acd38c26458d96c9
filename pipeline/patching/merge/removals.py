"""Lines that upstream seems to have removed too must be gone, not moved or reworded."""

from pipeline.patching.merge.alignment import place_of_edit
from pipeline.patching.merge.diff import Edit
from pipeline.patching.merge.result import Merge, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.language import NAME
from pipeline.patching.structure.place import Finding, Odds, Place, lines_in_scope, place_of, scope_of
from pipeline.patching.structure.source import Source, are_alike
from pipeline.patching.work import spend


def survivor(sides: Sides, edit: Edit, result: Source, merge: Merge) -> Finding | None:
    base, added = sides.base, set(sides.added(edit).keys)
    removed = [number for number in sides.removed(edit).named if base.keys[number] not in added]
    if not removed:
        return None
    scope = scope_of(place_of_edit(sides, edit))
    own = [number for number in removed if scope_of(place_of(base, number)) == scope]
    for key in (base.keys[number] for number in own):
        found = lines_in_scope(result, key, scope)
        if (
            not found and not sides.has_base and key.startswith(b"@")
        ):  # a decorator may have gone to the class
            found = lines_in_scope(result, key, scope[:-1])
        if found and len(found) > _left_by_patch(sides, edit, key, scope):
            reason = f"upstream still has what the patch removes, at line {found[-1] + 1}"
            return Finding(reason, Odds.WRONG if sides.has_base else Odds.UNLIKELY)
    if not edit.deletes:
        return None
    landed = (set(sides.added(each.edit).keys) for each in merge.splices if each.step != Step.UPSTREAM)
    if any(keys.issuperset(base.keys[number] for number in removed) for keys in landed):
        return Finding("the patch moves lines that upstream has deleted", Odds.WRONG)
    return _reworded(sides, own, scope)


def _left_by_patch(sides: Sides, edit: Edit, key: bytes, scope: Place) -> int:
    if sides.has_base:
        return len(lines_in_scope(sides.theirs, key, scope))
    shown = filter(sides.is_known, lines_in_scope(sides.base, key, scope))
    return sum(not edit.start <= number < edit.end for number in shown)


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
                return Finding(reason, Odds.UNLIKELY)
    return None
