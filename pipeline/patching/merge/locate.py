"""Finding the place of an edit in a file that has changed too much for its context to fit."""

from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.hunks import edits_in
from pipeline.patching.merge.language import Language
from pipeline.patching.merge.text import Text

CLEAR_LEAD = 0.15  # by which the best place must beat the next
_SEED_LENGTH = 3
_MOST_PLACES_TRIED = 24
_LONGEST_FRAGMENT = 3000
_HALF_WEIGHT_DISTANCE = 8  # tokens from the edit


@dataclass(frozen=True)
class Fragment:
    """Lines of context around a core, the lines [start:end] that an edit replaces."""

    text: Text
    start: int
    end: int

    @classmethod
    def of(cls, hunk: Hunk, language: Language, applied: bool = False) -> "Fragment":
        first, *_, last = edits_in(hunk) * 2
        if applied:
            return cls(Text(hunk.after, language), first.new_start, last.new_end)
        return cls(Text(hunk.before, language), first.start, last.end)

    @classmethod
    def around(cls, text: Text, start: int, end: int, context: int) -> "Fragment":
        first, end = max(0, start - context), min(end, len(text.lines))
        return cls(Text(text.lines[first : end + context], text.language), start - first, end - first)

    @property
    def core(self) -> list[bytes]:
        return self.text.tokens_in(self.start, self.end)


@dataclass(frozen=True)
class Spot:
    start: int  # the lines that stand for the whole fragment
    end: int
    line: int  # where its core starts
    core: float  # the share of the core's tokens that are there
    context: float  # the same for the context, where near tokens count most

    @property
    def score(self) -> float:
        return self.core * self.context

    @property
    def likeness(self) -> float:
        """As `score`, for a search that must also find a core which upstream has rewritten."""
        return self.context * (2 + self.core) / 3

    def is_near(self, line: int) -> bool:
        return abs(self.line - line) <= 1


def find_spots(fragment: Fragment, text: Text) -> list[Spot]:
    """The places in `text` that resemble `fragment`, the best first."""
    if len(fragment.text.tokens) > _LONGEST_FRAGMENT:
        return []
    weights = _weights(fragment)
    offsets = _likely_offsets(fragment, weights, text)
    tried = filter(None, (_spot_at(fragment, weights, text, offset) for offset in offsets))
    spots: list[Spot] = []
    for spot in sorted(tried, key=lambda spot: (-spot.score, -spot.context, spot.line)):
        if not any(spot.is_near(better.line) for better in spots):
            spots.append(spot)
    return spots


def stands_out(spots: list[Spot]) -> bool:
    return len(spots) == 1 or (len(spots) > 1 and spots[0].likeness - spots[1].likeness >= CLEAR_LEAD)


def _likely_offsets(fragment: Fragment, weights: list[float], text: Text) -> list[int]:
    """Where the fragment would start, by the vote of short runs of tokens. A rare run has a larger vote."""
    runs, places = _runs(fragment.text), _runs(text)
    hits = sorted((position, run) for run in runs for position in places.get(run, ()))
    votes: defaultdict[int, float] = defaultdict(float)
    for position, run in hits:
        for index in runs[run][:8]:
            votes[position - index] += weights[index + 1] / len(places[run]) ** 0.5
    ranked = sorted(votes, key=lambda offset: (-votes[offset], offset))[:_MOST_PLACES_TRIED]
    return [offset for offset in ranked if votes[offset] * 8 >= votes[ranked[0]]]


@lru_cache(maxsize=8)  # a file is searched once for each edit and each of its look-alikes
def _runs(text: Text) -> dict[tuple[bytes, ...], list[int]]:
    """Where each short run of tokens occurs."""
    runs: dict[tuple[bytes, ...], list[int]] = {}
    for index, run in enumerate(zip(*(text.tokens[skip:] for skip in range(_SEED_LENGTH)), strict=False)):
        runs.setdefault(run, []).append(index)
    return runs


def _weights(fragment: Fragment) -> list[float]:
    start, end = fragment.text.offsets[fragment.start], fragment.text.offsets[fragment.end]
    return [
        (1 if token[:1].isalnum() or len(token) > 2 else 0.3)
        / (1 + max(start - 1 - index, index - end, 0) / _HALF_WEIGHT_DISTANCE)
        for index, token in enumerate(fragment.text.tokens)
    ]


def _spot_at(fragment: Fragment, weights: list[float], text: Text, offset: int) -> Spot | None:
    tokens, offsets = fragment.text.tokens, fragment.text.offsets
    start, end = offsets[fragment.start], offsets[fragment.end]
    found = _matched(tokens, text.tokens, offset)
    if not found:
        return None

    def share(indices: list[int]) -> float:
        total = sum(weights[index] for index in indices)
        return sum(weights[index] for index in indices if index in found) / total if total else 1.0

    def line_for(index: int, line: int) -> int:
        """Where the fragment's `line` falls, counting from a token that was found."""
        return min(max(0, text.line_of[found[index]] + line - fragment.text.line_of[index]), len(text.lines))

    nearest = min(found, key=lambda index: (not start <= index < end, abs(index + 0.4 - start)))
    return Spot(
        line_for(min(found), 0),
        line_for(max(found), len(fragment.text.lines)),
        line_for(nearest, fragment.start),
        share(list(range(start, end))),
        share([*range(start), *range(end, len(tokens))]),
    )


def _matched(tokens: list[bytes], target: list[bytes], offset: int) -> dict[int, int]:
    """Token positions in common, growing outward from the longest run that lies exactly at `offset`."""
    best = run = (0, 0)
    for index, token in enumerate(tokens):
        equal = 0 <= offset + index < len(target) and target[offset + index] == token
        run = (run[0], index + 1) if equal else (index + 1, index + 1)
        if run[1] - run[0] > best[1] - best[0]:
            best = run
    start, end = best
    found = {index: offset + index for index in range(start, end)}
    above = max(0, offset - start // 2 - 10)
    below = offset + len(tokens) + (len(tokens) - end) // 2 + 10
    for first, last, low, high in (
        (0, start, above, offset + start),
        (end, len(tokens), offset + end, below),
    ):
        matcher = SequenceMatcher(None, tokens[first:last], target[low:high], autojunk=len(tokens) > 600)
        for i, j, size in matcher.get_matching_blocks():
            if size >= _SEED_LENGTH:
                found.update((first + i + step, low + j + step) for step in range(size))
    return found
