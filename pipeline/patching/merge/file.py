"""Merging one text file, with its base or from its hunks alone."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.context import Fit, in_endings_of
from pipeline.patching.merge.diff import Edit, edits, occurrences, split_lines
from pipeline.patching.merge.guard import guarded
from pipeline.patching.merge.hunks import stated_position
from pipeline.patching.merge.locate import locate
from pipeline.patching.merge.rebuild import rebuild
from pipeline.patching.merge.result import Conflict, Merge
from pipeline.patching.merge.sides import Sides
from pipeline.patching.merge.threeway import three_way
from pipeline.patching.structure.language import language_of
from pipeline.patching.structure.source import Source


def merge_file(path: str, base: bytes, ours: bytes, theirs: bytes, strict: bool = False) -> Merge:
    """`base` is what the patch was made from, `theirs` its result, and `ours` upstream's file."""
    now, original = Source(ours, language_of(path)), split_lines(base)
    old, new = (
        Source(b"".join(in_endings_of(now.lines, original, lines)), now.language)
        for lines in (original, split_lines(theirs))
    )
    return _merge(Sides(old, now, new), edits(old.lines, now.lines), edits(old.lines, new.lines), strict)


def merge_hunks(path: str, ours: bytes, hunks: Sequence[Hunk], strict: bool = False) -> Merge:
    """As `merge_file`, where the hunks are all that is known of the base."""
    now = Source(ours, language_of(path))
    options = list(zip(hunks, locate(now, hunks), strict=True))
    rebuilt = rebuild(now, [(hunk, fits[0]) for hunk, fits in options if len(fits) == 1])
    if rebuilt is None:
        return Merge(now.lines, (), tuple(_unplaced(now, hunk, []) for hunk in hunks))
    merge = _merge(rebuilt.sides, rebuilt.upstream, rebuilt.patch, strict)
    splices = (
        replace(
            splice,
            doubt=splice.doubt
            or max((d for e, d in rebuilt.doubts.items() if _touch(e, splice.edit)), default=""),
        )
        for splice in merge.splices
    )
    strays = (_unplaced(now, hunk, fits) for hunk, fits in options if len(fits) != 1)
    return replace(merge, splices=tuple(splices), conflicts=(*merge.conflicts, *strays))


def merge_strictly(path: str, base: bytes, ours: bytes, theirs: bytes, hunks: Sequence[Hunk]) -> Merge:
    """A merge that never differs from the one on a machine without the base. The base can only stop it."""
    blind = merge_hunks(path, ours, hunks, strict=True)
    informed = merge_file(path, base, ours, theirs, strict=True)
    if blind.conflicts or informed.content() == blind.content() or any(c.refused for c in informed.conflicts):
        return informed
    old = split_lines(base)
    if all(len(occurrences(hunk.before, old)) == 1 for hunk in hunks):
        return blind
    reason = "its context fits another place than the one that its base shows"
    strays = (
        replace(_unplaced(Source(ours, language_of(path)), hunk, []), reason=reason, refused=True)
        for hunk in hunks
    )
    return informed if informed.conflicts else Merge(blind.ours, (), tuple(strays))


def nothing_merged(path: str, base: bytes, theirs: bytes) -> Merge:
    """A conflict for each edit to a file that upstream does not have."""
    old, now, new = (Source(content, language_of(path)) for content in (base, b"", theirs))
    sides = Sides(old, now, new)
    conflicts = (
        Conflict(
            0,
            0,
            sides.removed(edit).lines,
            sides.added(edit).lines,
            "upstream has no such file",
            edits=(edit,),
        )
        for edit in edits(sides.base.lines, sides.theirs.lines)
    )
    return Merge([], (), tuple(conflicts), sides)


def _unplaced(ours: Source, hunk: Hunk, fits: Sequence[Fit]) -> Conflict:
    """The conflict for a hunk that fits nowhere, or at each of several places."""
    position = fits[0].start if fits else min(stated_position(hunk), len(ours.lines))
    reason, advice = "the lines that the patch changes are not there", ""
    if fits:
        lines = ", ".join(str(fit.start + 1) for fit in fits[:5])
        reason = f"the context fits {len(fits)} places (lines {lines})"
        advice = "Make the patch again with more context, or with git so that it names its base."
    return Conflict(
        position, position, hunk.before, hunk.after, reason, advice, hunk=hunk, refused=bool(fits)
    )


def _merge(sides: Sides, upstream: list[Edit], patch: list[Edit], strict: bool) -> Merge:
    merge = guarded(sides, three_way(sides, upstream, patch, strict), strict)
    refused = {edit for conflict in merge.conflicts if conflict.refused for edit in conflict.edits}
    if not refused:
        return merge
    # Git's answer may have been a look-alike, while the edit's own definition is still there.
    again = guarded(sides, three_way(sides, upstream, patch, strict, refused), strict)
    return again if len(again.conflicts) < len(merge.conflicts) else merge


def _touch(one: Edit, other: Edit) -> bool:
    return one.start <= other.end and other.start <= one.end
