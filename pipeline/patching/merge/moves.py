"""Step 6: following an edit to the one place that its code has moved to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.locate import CLEAR_LEAD, Fragment, Spot, find_spots
from pipeline.patching.merge.rebuild import merge_at
from pipeline.patching.merge.result import Merge, Step
from pipeline.patching.merge.text import Text, substance
from pipeline.patching.merge.trust import without_twins

_DISTINCTIVE = 15  # letters
_LEAST_LIKENESS = 0.45
_LEAST_LIKENESS_WITHOUT_BASE = 0.8  # a look-alike that was always there cannot then be told from a move
_LEAST_CONTEXT_IN_ANOTHER_FILE = 0.2
_WORTH_OF_THE_SAME_LINES = 0.2  # in likeness, against lines that only resemble those the patch changes


@dataclass(frozen=True)
class Candidate:
    path: str
    now: Text
    before: Text | None  # the same file in the patch's base; None where that is unknown
    origin: range | None = None  # in the patch's own file: the lines where the edit was expected


@dataclass(frozen=True)
class Home:
    path: str
    line: int
    merge: Merge  # with clashes where upstream also changed the moved lines


def find_homes(hunk: Hunk, candidates: Sequence[Candidate]) -> list[Home]:
    """The places that the hunk's code has moved to. There is something to follow only if there is one."""
    found = sorted(
        ((spot, each) for each in candidates for spot in _spots(hunk, each)),
        key=lambda pair: -pair[0].likeness,
    )
    believed = [(spot, each) for spot, each in found if _is_believable(hunk, spot, each, found)]
    if not believed:
        return []
    distinctive = substance(Fragment.of(hunk, candidates[0].now.language).core) >= _DISTINCTIVE

    def rank(spot: Spot) -> float:
        return spot.likeness + (_WORTH_OF_THE_SAME_LINES if distinctive and spot.core == 1 else 0)

    first = max(believed, key=lambda pair: rank(pair[0]))
    best = first[0]
    similar = [(spot, each) for spot, each in found if spot.core >= 0.4 and not _is_another_line(spot, each)]
    if any(_is_origin(spot, each) and best.likeness - spot.likeness < CLEAR_LEAD for spot, each in similar):
        return []
    rivals = [(spot, each) for spot, each in similar if rank(best) - rank(spot) < CLEAR_LEAD]
    rivals += [(s, each) for s, each in believed if (s, each) not in rivals and _is_copy(s, best)]
    return [Home(each.path, spot.line, _merged(hunk, spot, each)) for spot, each in rivals or [first]]


def _spots(hunk: Hunk, candidate: Candidate) -> list[Spot]:
    spots: list[Spot] = []
    for applied in (False, True):
        fragment = Fragment.of(hunk, candidate.now.language, applied)
        found = [
            _with_core_in_one_piece(spot, fragment, candidate.now)
            for spot in find_spots(fragment, candidate.now)
        ]
        if found and candidate.before:
            own = hunk.old_start - 1 + fragment.start if candidate.origin is not None else None
            found = without_twins(found, fragment, candidate.before, own, candidate.now)
        spots += (spot for spot in found if not applied or (fragment.core and spot.core == 1))
    best: list[Spot] = []
    for spot in sorted(spots, key=lambda spot: -spot.likeness):
        if not any(spot.is_near(better.line) for better in best):
            best.append(spot)
    return best


def _with_core_in_one_piece(spot: Spot, fragment: Fragment, text: Text) -> Spot:
    """A core that was found only by piecing distant lines together counts for what is at its own place."""
    if spot.core < 1 or not fragment.core:
        return spot
    start = text.offsets[max(0, spot.line - 1)]
    end = text.offsets[spot.line] + 2 * len(fragment.core)
    present = Counter(fragment.core) & Counter(text.tokens[start:end])
    return replace(spot, core=present.total() / len(fragment.core))


def _is_another_line(spot: Spot, candidate: Candidate) -> bool:
    """One that the base has too, so it is no rewrite of the patch's, however alike they look."""
    here = candidate.now.keys[spot.line : spot.line + 1]
    return (
        spot.core < 1 and candidate.before is not None and any(key in candidate.before.keys for key in here)
    )


def _is_origin(spot: Spot, candidate: Candidate) -> bool:
    return candidate.origin is not None and spot.line in candidate.origin


def _is_believable(
    hunk: Hunk, spot: Spot, candidate: Candidate, found: Sequence[tuple[Spot, Candidate]]
) -> bool:
    if _is_origin(spot, candidate):
        return False
    fragment = Fragment.of(hunk, candidate.now.language)
    if substance(fragment.text.tokens) < _DISTINCTIVE:
        return False
    if candidate.before is None:
        return spot.likeness >= _LEAST_LIKENESS_WITHOUT_BASE
    if spot.likeness >= _LEAST_LIKENESS:
        return True
    is_only_copy = spot.core == 1 and sum(other.core == 1 for other, _ in found) == 1
    has_context = candidate.origin is not None or spot.context >= _LEAST_CONTEXT_IN_ANOTHER_FILE
    return is_only_copy and has_context and substance(fragment.core) >= _DISTINCTIVE


def _is_copy(spot: Spot, best: Spot) -> bool:
    """A second new place with the very same lines, in surroundings not much less alike."""
    return spot.core >= best.core and spot.context >= 0.7 * best.context


def _merged(hunk: Hunk, spot: Spot, candidate: Candidate) -> Merge:
    merge = merge_at(candidate.now, hunk, spot, strict=False)
    core = Fragment.of(hunk, candidate.now.language)
    lines, end = core.text.keys[core.start : core.end], spot.line + core.end - core.start
    if (
        merge.clashes
        and substance(core.core) >= _DISTINCTIVE
        and candidate.now.keys[spot.line : end] == lines
    ):
        # The lines are there unchanged, and only the old context has led the alignment astray.
        bare = replace(hunk, lines=hunk.lines[core.start : len(hunk.lines) - len(hunk.before) + core.end])
        merge = merge_at(candidate.now, bare, replace(spot, start=spot.line, end=end), strict=False)
    splices = tuple(s if s.step == Step.UPSTREAM else replace(s, step=Step.MOVED) for s in merge.splices)
    return replace(merge, splices=splices)
