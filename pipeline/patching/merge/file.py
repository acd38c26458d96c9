"""One text file through steps 1, 2, 4 and 5."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.context import by_context, unplaced
from pipeline.patching.merge.diff import occurrences, split_lines
from pipeline.patching.merge.duplicates import without_duplicates
from pipeline.patching.merge.language import Language, language_of
from pipeline.patching.merge.locate import Spot
from pipeline.patching.merge.rebuild import merge_at, only_spot
from pipeline.patching.merge.result import Clash, Merge, Step
from pipeline.patching.merge.sides import Ancestor, no_ancestor
from pipeline.patching.merge.text import Text
from pipeline.patching.merge.threeway import three_way


def merge_file(
    path: str, base: bytes, ours: bytes, theirs: bytes, strict: bool = False, ancestor: Ancestor = no_ancestor
) -> Merge:
    """`base` is what the patch was made from, `theirs` its result, and `ours` upstream's file."""
    language, old = language_of(path), split_lines(base)
    merge = three_way(old, split_lines(ours), split_lines(theirs), language, strict, ancestor)
    return without_duplicates(merge, old, language)


def merge_hunks(path: str, ours: bytes, hunks: Sequence[Hunk], strict: bool = False) -> Merge:
    """As `merge_file`, where the hunks are all that is known of the base."""
    language = language_of(path)
    merge = by_context(split_lines(ours), hunks)
    return without_duplicates(_with_rebuilt_base(merge, language, strict), None, language)


def _with_rebuilt_base(merge: Merge, language: Language, strict: bool) -> Merge:
    ours = Text(merge.ours, language)
    result = replace(merge, clashes=())
    for clash in merge.clashes:
        spot = only_spot(clash.hunks[0], ours) if clash.hunks else None
        joined = result.joined(_merged_at(ours, clash, spot, strict)) if spot else None
        result = joined if joined and not joined.overlaps else result.joined(Merge(merge.ours, (), (clash,)))
    return merge if Merge(merge.ours, result.splices).overlaps else result


def _merged_at(ours: Text, clash: Clash, spot: Spot, strict: bool) -> Merge:
    merge = merge_at(ours, clash.hunks[0], spot, strict)
    splices = tuple(replace(s, step=Step.CONTEXT) if s.step == Step.THREE_WAY else s for s in merge.splices)
    return replace(merge, splices=splices)


def merge_strictly(path: str, base: bytes, ours: bytes, theirs: bytes, hunks: Sequence[Hunk]) -> Merge:
    """A merge that never differs from the one on a machine without the base. The base can only stop it."""
    blind = merge_hunks(path, ours, hunks, strict=True)
    old = split_lines(base)
    if not blind.clashes and all(len(occurrences(hunk.before, old)) == 1 for hunk in hunks):
        return blind
    informed = merge_file(path, base, ours, theirs, strict=True)
    if blind.clashes or informed.clashes or informed.content() == blind.content():
        return informed
    reason = "its context fits another place than the one that its base shows"
    return Merge(
        blind.ours,
        (),
        tuple(replace(unplaced(blind.ours, hunk, []), reason=reason, hunks=()) for hunk in hunks),
    )
