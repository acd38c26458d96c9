"""The three-way merge. `base` is what the patch was made from, `theirs` its result, `ours` upstream."""

from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.merge.context import in_endings_of
from pipeline.merge.diff import Edit, Lines, edits
from pipeline.merge.hunks import hunk_of
from pipeline.merge.result import Clash, Merge, Splice, Step


def three_way(base: Lines, ours: Lines, theirs: Lines, path: str, strict: bool) -> Merge:
    base, theirs = in_endings_of(ours, base, base), in_endings_of(ours, base, theirs)
    splices, clashes = [], []
    for region in _regions(edits(base, ours), edits(base, theirs)):
        span = region.span
        old, now = base[span.start : span.end], ours[span.new_start : span.new_end]
        first, last = region.patch[0], region.patch[-1]
        new = theirs[first.new_start - first.start + span.start : last.new_end + span.end - last.end]
        if now == new:
            splices.append(Splice.already_there(span.new_start, span.new_end, old, new))
        elif now == old:
            splices.append(Splice(span.new_start, span.new_end, new, Step.THREE_WAY, old, new))
        else:
            clashes.append(
                Clash(
                    span.new_start,
                    span.new_end,
                    old,
                    new,
                    "both changed",
                    hunk_of(base, theirs, region.patch),
                )
            )
    return Merge(ours, tuple(splices), tuple(clashes))


@dataclass(frozen=True)
class Region:
    span: Edit
    patch: list[Edit]


def _regions(upstream: list[Edit], patch: list[Edit]) -> Iterator[Region]:
    both = sorted([(e, False) for e in upstream] + [(e, True) for e in patch])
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
            yield Region(Edit(start, end, new_start, end + shift), own)
