"""Placing each of the patch's edits in upstream's file: as git would, or else within its own definition."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from pipeline.patching.merge.alignment import Alignment, alignment_for, has_twin, pair_up
from pipeline.patching.merge.diff import Edit
from pipeline.patching.merge.insertions import place_insertion
from pipeline.patching.merge.replacements import place_replacement, replace_words
from pipeline.patching.merge.result import Conflict, Merge, Splice, Step
from pipeline.patching.merge.sides import Sides, widened
from pipeline.patching.merge.upstreamed import already_made
from pipeline.patching.structure.language import NAME
from pipeline.patching.structure.place import belongs_to_next_line
from pipeline.patching.structure.source import Span


def three_way(
    sides: Sides, upstream: list[Edit], patch: list[Edit], strict: bool, refused: Collection[Edit] = ()
) -> Merge:
    """`refused` are edits for which git's answer is known to be wrong."""
    regions = [
        (span, own, _as_git_would(sides, upstream, span, own)) for span, own in _regions(upstream, patch)
    ]
    clean = {splice for _, _, splice in regions if splice and splice.edit not in refused}
    unsettled = [(span, own) for span, own, splice in regions if splice not in clean]
    merge = Merge(sides.ours.lines, tuple(sorted(clean, key=lambda splice: splice.edit)), sides=sides)
    remaining = [_as_whole_statements(sides, edit, patch) for _, own in unsettled for edit in own]
    adapted = merge
    for alignment, group in groupby(remaining, lambda edit: alignment_for(sides, edit)):
        adapted = adapted.joined(adapt(sides, alignment, list(group), strict))
    if adapted.overlaps:
        return replace(merge, conflicts=tuple(_conflict(sides, own, span) for span, own in unsettled))
    return adapted


def adapt(sides: Sides, alignment: Alignment, edits: Sequence[Edit], strict: bool) -> Merge:
    """With `strict` it only finds the edits that upstream has made too."""
    merge = Merge(sides.ours.lines, sides=sides)
    for group in _groups(alignment, edits):
        placed = Merge(merge.ours, tuple(_place_group(sides, alignment, group, strict)))
        if not placed.splices or placed.overlaps:
            span = alignment.surroundings(group[0].start, group[-1].end)
            placed = Merge(merge.ours, (), (_conflict(sides, group, span),))
        merge = merge.joined(placed)
    return merge


def _regions(upstream: list[Edit], patch: list[Edit]) -> Iterator[tuple[Edit, list[Edit]]]:
    """Each stretch where edits overlap or touch, from the base to upstream, with the patch's edits in it."""
    both = sorted([(edit, False) for edit in upstream] + [(edit, True) for edit in patch])
    index = shift = 0
    while index < len(both):
        start = end = both[index][0].start
        new_start, own = start + shift, []
        while index < len(both) and both[index][0].start <= end:
            edit, from_patch = both[index]
            end, index = max(end, edit.end), index + 1
            if from_patch:
                own.append(edit)
            else:
                shift += edit.growth
        if own:
            yield Edit(start, end, new_start, end + shift), own


def _as_git_would(sides: Sides, upstream: list[Edit], span: Edit, own: list[Edit]) -> Splice | None:
    edit = widened(own, span.start, span.end)
    now = sides.ours.lines[span.new_start : span.new_end]
    if now == sides.added(edit).lines:
        return Splice(span.new_start, span.new_end, (), Step.UPSTREAM, edit)
    if now != sides.removed(edit).lines:
        return None
    if sides.has_base and has_twin(sides.base.lines, sides.ours.lines, upstream, span):
        return None
    step = Step.THREE_WAY if sides.has_base else Step.CONTEXT
    return Splice(span.new_start, span.new_end, tuple(sides.added(edit).lines), step, edit)


def _as_whole_statements(sides: Sides, edit: Edit, patch: list[Edit]) -> Edit:
    """An insertion or deletion can slide over lines that repeat. It is meant where it is least nested."""
    base, theirs = sides.base.lines, sides.theirs.lines
    limit = max((other.end + 1 for other in patch if other < edit), default=0)
    forms, slides = [edit], edit.inserts or edit.deletes
    while slides and edit.start > limit and base[edit.end - 1] == theirs[edit.new_end - 1]:
        forms.append(edit := edit.shifted(-1, -1))

    def nesting(form: Edit) -> tuple[int, bool]:
        span = sides.added(form) if form.inserts else sides.removed(form)
        source, code = span.source, span.code
        depth = len(source.outline.blocks_at(span.start, source.indentation(code[0]))) if code else 0
        return depth, bool(code) and belongs_to_next_line(source, code[-1])

    return min(forms, key=nesting)


def _groups(alignment: Alignment, edits: Sequence[Edit]) -> list[list[Edit]]:
    """Edits in one stretch that upstream changed land together or not at all."""
    groups: list[list[Edit]] = []
    reach = -1
    for edit in edits:
        span = alignment.between_same(edit.start, edit.end)
        if span.start < reach:
            groups[-1].append(edit)
        else:
            groups.append([edit])
        reach = span.end
    return groups


def _place_group(sides: Sides, alignment: Alignment, group: list[Edit], strict: bool) -> list[Splice]:
    whole = widened(group, group[0].start, group[-1].end)
    if len(group) > 1 and (done := already_made(sides, alignment, whole)):
        return [done]
    placed = [_place(sides, alignment, edit, strict) for edit in group]
    splices = [splice for each in placed for splice in each] if all(placed) else []
    if not splices and not strict:
        span = alignment.between_same(whole.start, whole.end)
        splice = replace_words(
            sides, alignment, widened(group, span.start, span.end), Span(sides.ours, *span[2:])
        )
        splices = [splice] if splice else []
    doubt = "the lines around it are in more than one place" if any(map(alignment.has_twin, group)) else ""
    return [replace(each, doubt=each.doubt or doubt) for each in splices]


def _place(sides: Sides, alignment: Alignment, edit: Edit, strict: bool) -> list[Splice]:
    splice = already_made(sides, alignment, edit) if strict else _place_lines(sides, alignment, edit)
    if strict or (splice and splice.step != Step.TOKENS):
        return [splice] if splice else []
    placed = [_place_lines(sides, alignment, part) for part in _line_by_line(sides, edit)]
    splices = [each for each in placed if each]
    # Lines that upstream has put between the parts would be left out of what the patch does to them.
    is_whole = all(not Span(sides.ours, one.end, other.start).code for one, other in pairwise(splices))
    if len(placed) > 1 and all(placed) and is_whole:
        return splices
    return [splice] if splice else []


def _place_lines(sides: Sides, alignment: Alignment, edit: Edit) -> Splice | None:
    place = place_insertion if edit.inserts else place_replacement
    return already_made(sides, alignment, edit) or place(sides, alignment, edit)


def _line_by_line(sides: Sides, edit: Edit) -> Iterator[Edit]:
    """`edit` cut into single changed lines and what stands between them."""
    start, new_start = edit.start, edit.new_start
    for old, new in sorted(pair_up(sides.base.lines, sides.theirs.lines, edit).items()):
        if (old, new) != (start, new_start):
            yield Edit(start, old, new_start, new)
        yield Edit(old, old + 1, new, new + 1)
        start, new_start = old + 1, new + 1
    if (edit.end, edit.new_end) != (start, new_start):
        yield Edit(start, edit.end, new_start, edit.new_end)


def _conflict(sides: Sides, group: list[Edit], span: Edit) -> Conflict:
    edit, now = widened(group, span.start, span.end), Span(sides.ours, span.new_start, span.new_end)
    base, theirs = sides.removed(edit).lines, sides.added(edit).lines
    old, new, upstream = (set(NAME.findall(b"".join(lines))) for lines in (base, theirs, now.lines))
    reason, advice = "upstream changed the same lines in another way", ""
    if new - old and new - old <= upstream:
        reason = "upstream's lines have every name that the patch adds, so it is probably superseded"
        advice = "If upstream's version does the job, drop the patch."
    elif all(key in now.keys for each in group for key in sides.removed(each).keys):
        reason = "upstream changed the lines around it"
    elif not now.lines:
        reason = "upstream does not have the lines that the patch changes"
        advice = "If the code is gone, drop that hunk."
    return Conflict(now.start, now.end, base, theirs, reason, advice, tuple(group))
