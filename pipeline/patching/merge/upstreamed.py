"""Step 2: edits that upstream has made too, perhaps in another style."""

from pipeline.patching.merge.diff import Edit, occurrences
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.text import substance


def already_made(sides: Sides, edit: Edit) -> Splice | None:
    base, ours, theirs = sides.base, sides.ours, sides.theirs
    removed, added = base.tokens_in(edit.start, edit.end), theirs.tokens_in(edit.new_start, edit.new_end)
    if removed == added:  # the patch itself changes only style
        return None
    span = sides.alignment.between_same(edit.start, edit.end)
    done = sides.splice(edit, span.new_start, span.new_end, (), Step.UPSTREAM)
    now = ours.tokens_in(span.new_start, span.new_end)
    if now == base.tokens_in(span.start, edit.start) + added + base.tokens_in(edit.end, span.end):
        return done
    if any(
        line in sides.alignment.same and substance(base.keys[line]) for line in range(edit.start, edit.end)
    ):
        return None
    if not added:
        return done if not ours.tokens_in(*sides.alignment.surroundings(edit.start, edit.end)[2:]) else None
    line_starts = set(ours.offsets)
    first = ours.offsets[span.new_start]
    whole_lines = [
        at for at in occurrences(added, now) if {first + at, first + at + len(added)} <= line_starts
    ]
    is_new = len(whole_lines) > len(
        occurrences(added, base.tokens_in(span.start, edit.start) + base.tokens_in(edit.end, span.end))
    )
    return (
        done
        if is_new
        and substance(added)
        and not occurrences(removed, now[: whole_lines[0]] + now[whole_lines[0] + len(added) :])
        else None
    )
