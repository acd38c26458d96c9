"""Placing each of the patch's edits in upstream's file: as git would, or else within its own definition."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from pipeline.patching.changes import Hunk
from pipeline.patching.land.diff import Edit, edits, regions, split_lines, stated_position
from pipeline.patching.land.fit import in_endings_of
from pipeline.patching.land.results import Step
from pipeline.patching.resolve.adapt import already_made, place_insertion, place_replacement, replace_words
from pipeline.patching.resolve.alignment import Alignment, alignment_for, has_twin, pair_up
from pipeline.patching.resolve.guard import guarded
from pipeline.patching.resolve.language import language_of
from pipeline.patching.resolve.locate import Match, locate, rebuild
from pipeline.patching.resolve.merge import Clash, Merge, Sides, Splice, widened
from pipeline.patching.resolve.place import Finding, belongs_to_next_line
from pipeline.patching.resolve.source import Source, Span, source_of


def merge_file(path: str, base: bytes, ours: bytes, theirs: bytes) -> Merge:
    now, original = source_of(ours, language_of(path)), split_lines(base)
    old, new = (
        source_of(b"".join(in_endings_of(now.lines, original, lines)), now.language)
        for lines in (original, split_lines(theirs))
    )
    return _guarded_merge(Sides(old, now, new), edits(old.lines, now.lines), edits(old.lines, new.lines))


def merge_hunks(path: str, ours: bytes, hunks: Sequence[Hunk]) -> Merge:
    """As `merge_file`, where the hunks are all that is known of the base."""
    now = source_of(ours, language_of(path))
    options = list(zip(hunks, locate(now, hunks), strict=True))
    rebuilt = rebuild(now, [(hunk, places[0]) for hunk, places in options if len(places) == 1])
    if rebuilt is None:
        return Merge(Sides(now, now, now, frozenset()), (), tuple(_unplaced(now, hunk, []) for hunk in hunks))
    merge = _guarded_merge(rebuilt.sides, rebuilt.upstream, list(rebuilt.patch))
    doubted = {edit: finding for edit, finding in rebuilt.patch.items() if finding}
    splices = (
        replace(
            each, finding=each.finding or next((f for e, f in doubted.items() if _touch(e, each.edit)), None)
        )
        for each in merge.splices
    )
    strays = (_unplaced(now, hunk, places) for hunk, places in options if len(places) != 1)
    return replace(merge, splices=tuple(splices), clashes=(*merge.clashes, *strays))


def _unplaced(ours: Source, hunk: Hunk, places: Sequence[Match]) -> Clash:
    """For a hunk that resembles no place, or several."""
    if not places:
        line, reason = (
            min(stated_position(hunk), len(ours.lines)),
            "the lines that the patch changes are not there",
        )
        return Clash(line, line, hunk.before, hunk.after, reason, hunk=hunk)
    lines = ", ".join(str(each.start + 1) for each in places[:5])
    return Clash(
        *min(places, key=lambda each: abs(each.start - stated_position(hunk)))[:2],
        hunk.before,
        hunk.after,
        f"the context fits {len(places)} places (lines {lines})",
        "Make the patch again with more context, or with git so that it names its base.",
    )


def _guarded_merge(sides: Sides, upstream: list[Edit], patch: list[Edit]) -> Merge:
    merge = guarded(_three_way(sides, upstream, patch, ()))
    refused = {each.edit for each in merge.splices if each.finding and each.finding.is_certain}
    if not refused:
        return merge
    # Git's answer may have been a look-alike, while the edit's own definition is still there.
    again = guarded(_three_way(sides, upstream, patch, refused))
    troubles = [len(each.refusing(lambda finding: finding.is_certain).clashes) for each in (again, merge)]
    return again if troubles[0] < troubles[1] else merge


def _touch(one: Edit, other: Edit) -> bool:
    return one.start <= other.end and other.start <= one.end


def _three_way(sides: Sides, upstream: list[Edit], patch: list[Edit], refused: Collection[Edit]) -> Merge:
    """`refused` are edits for which git's answer is known to be wrong."""
    found = [(span, own, _as_git_would(sides, upstream, span, own)) for span, own in regions(upstream, patch)]
    clean = {splice for _, _, splice in found if splice and splice.edit not in refused}
    unsettled = [(span, own) for span, own, splice in found if splice not in clean]
    merge = Merge(sides, tuple(sorted(clean, key=lambda splice: splice.edit)))
    remaining = [_as_whole_statements(sides, edit, patch) for _, own in unsettled for edit in own]
    adapted = merge
    for alignment, group in groupby(remaining, lambda edit: alignment_for(sides, edit)):
        adapted = adapted.joined(adapt(sides, alignment, list(group)))
    if adapted.overlaps:
        return replace(merge, clashes=tuple(_clash(sides, own, span) for span, own in unsettled))
    return adapted


def adapt(sides: Sides, alignment: Alignment, edits: Sequence[Edit]) -> Merge:
    merge = Merge(sides)
    for group in _groups(alignment, edits):
        placed = Merge(sides, tuple(_place_group(sides, alignment, group)))
        if not placed.splices or placed.overlaps:
            span = alignment.surroundings(group[0].start, group[-1].end)
            placed = Merge(sides, (), (_clash(sides, group, span),))
        merge = merge.joined(placed)
    return merge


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


def _place_group(sides: Sides, alignment: Alignment, group: list[Edit]) -> list[Splice]:
    whole = widened(group, group[0].start, group[-1].end)
    if len(group) > 1 and (done := already_made(sides, alignment, whole)):
        return [done]
    placed = [_place(sides, alignment, edit) for edit in group]
    splices = [splice for each in placed for splice in each] if all(placed) else []
    if not splices:
        span = alignment.between_same(whole.start, whole.end)
        splice = replace_words(
            sides, alignment, widened(group, span.start, span.end), Span(sides.ours, *span[2:])
        )
        splices = [splice] if splice else []
    finding = Finding("the lines around it are in more than one place")
    return (
        [replace(each, finding=finding) for each in splices]
        if any(map(alignment.has_twin, group))
        else splices
    )


def _place(sides: Sides, alignment: Alignment, edit: Edit) -> list[Splice]:
    splice = _place_lines(sides, alignment, edit)
    if splice and splice.step != Step.TOKENS:
        return [splice]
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


def _clash(sides: Sides, group: list[Edit], span: Edit) -> Clash:
    edit, now = widened(group, span.start, span.end), Span(sides.ours, span.new_start, span.new_end)
    base, theirs = sides.removed(edit).lines, sides.added(edit).lines
    reason, advice = "upstream changed the same lines in another way", ""
    if all(key in now.keys for each in group for key in sides.removed(each).keys):
        reason = "upstream changed the lines around it"
    elif not now.lines:
        reason = "upstream does not have the lines that the patch changes"
        advice = "If the code is gone, drop that hunk."
    return Clash(now.start, now.end, base, theirs, reason, advice, tuple(group))
