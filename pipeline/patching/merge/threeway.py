"""The three-way merge of lines. What it cannot settle goes to the later steps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pipeline.patching.merge.adapt import adapt, clash_at
from pipeline.patching.merge.context import in_endings_of
from pipeline.patching.merge.diff import Edit, Lines, edits, occurrences
from pipeline.patching.merge.language import Language
from pipeline.patching.merge.result import Clash, Merge, Splice, Step
from pipeline.patching.merge.sides import Ancestor, Sides, no_ancestor, widened


@dataclass(frozen=True)
class _Region:
    """Edits of both sides that overlap or touch."""

    span: Edit  # from the base to upstream
    patch: list[Edit]


def three_way(
    base: Lines,
    ours: Lines,
    theirs: Lines,
    language: Language,
    strict: bool,
    ancestor: Ancestor = no_ancestor,
) -> Merge:
    base, theirs = in_endings_of(ours, base, base), in_endings_of(ours, base, theirs)
    sides = Sides(base, ours, theirs, language, ancestor)
    upstream = edits(base, ours)
    regions = list(_regions(upstream, edits(base, theirs)))
    settled = [_settle(sides, upstream, region) for region in regions]
    clean = Merge(ours, tuple(splice for splice in settled if splice))
    open_regions = [region for region, splice in zip(regions, settled, strict=True) if not splice]
    merge = clean.joined(adapt(sides, [edit for region in open_regions for edit in region.patch], strict))
    if merge.overlaps:
        clashes = (clash_at(sides, region.patch, region.span) for region in open_regions)
        merge = Merge(ours, clean.splices, tuple(clashes))
    deletions = (edit for region in regions for edit in region.patch if edit.deletes)
    return replace(merge, vanished=tuple(_vanished(sides, merge, deletions)))


def _vanished(sides: Sides, merge: Merge, deletions: Iterable[Edit]) -> Iterator[Clash]:
    done = [splice for splice in merge.splices if splice.step == Step.UPSTREAM]
    for edit in deletions:
        if splice := next((each for each in done if occurrences(sides.removed(edit), each.removed)), None):
            yield clash_at(sides, [edit], Edit(edit.start, edit.end, splice.start, splice.start))


def _regions(upstream: list[Edit], patch: list[Edit]) -> Iterator[_Region]:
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
            yield _Region(Edit(start, end, new_start, end + shift), own)


def _settle(sides: Sides, upstream: list[Edit], region: _Region) -> Splice | None:
    span = region.span
    edit = widened(region.patch, span.start, span.end)
    now = sides.ours.lines[span.new_start : span.new_end]
    if now == sides.added(edit):
        return sides.splice(edit, span.new_start, span.new_end, (), Step.UPSTREAM)
    if now == sides.removed(edit) and not _has_twin(sides, upstream, span):
        return sides.splice(edit, span.new_start, span.new_end, sides.added(edit), Step.THREE_WAY)
    return None


def _has_twin(sides: Sides, upstream: list[Edit], span: Edit) -> bool:
    """Whether the unchanged lines around `span` could as well have been matched with others."""
    base, ours = sides.base.lines, sides.ours.lines
    start = max((edit.end for edit in upstream if edit.end <= span.start), default=0)
    end = min((edit.start for edit in upstream if edit.start >= span.end), default=len(base))
    run = base[start:end]
    before, now = occurrences(run, base), occurrences(run, ours)
    if len(before) != len(now):
        return True
    place = start + span.new_start - span.start
    return len(now) > 1 and (place not in now or before.index(start) != now.index(place))
