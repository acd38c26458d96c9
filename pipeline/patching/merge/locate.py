"""Where a hunk belongs when its base is not at hand, and its context may have changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.alignment import Alignment
from pipeline.patching.merge.context import Fit, exact_fits, misses_heading, nearest
from pipeline.patching.merge.diff import Edit, Lines
from pipeline.patching.merge.hunks import CONTEXT_LINES, edits_in, stated_position
from pipeline.patching.structure.declarations import sorts_in
from pipeline.patching.structure.language import NAME
from pipeline.patching.structure.source import ALIKE, TELLING, Source, Span, letter_count
from pipeline.patching.work import spend

_CLEAR_LEAD = 0.15  # by which the best place must beat the next
_MOST_PLACES_TRIED = 12


def locate(ours: Source, hunks: Sequence[Hunk]) -> list[list[Fit]]:
    """The places for each hunk. It can land only if there is one."""
    return [
        [
            replace(fit, doubt=fit.doubt or _doubt_of_file_end(ours, hunk, fit))
            for fit in _settled(ours, hunk, fits)
        ]
        for hunk, fits in zip(hunks, exact_fits(ours, hunks), strict=True)
    ]


def _doubt_of_file_end(ours: Source, hunk: Hunk, fit: Fit) -> str:
    """Full context above new lines, and none below: they were the file's last."""
    first, *_, last = edits_in(hunk) * 2
    appends = last.inserts and last.start == len(hunk.before) and first.start >= CONTEXT_LINES
    if fit.done or not appends or ours.code_below(fit.end) is None:
        return ""
    added = Source(b"".join(hunk.after[last.new_start :]), ours.language)
    are_statements = None in sorts_in(Span(added, 0, len(added.lines)))
    return "upstream adds lines at the file's end too, and their order may matter" * are_statements


def _settled(ours: Source, hunk: Hunk, exact: list[Fit]) -> list[Fit]:
    line = stated_position(hunk)
    headed = [fit for fit in exact if not misses_heading(ours, hunk, fit)]
    if len(headed) > 1 or (headed and headed[0].start == line):
        return headed
    near = [fit for fit in _near_fits(ours, hunk) if not any(_overlap(fit, other) for other in exact)]
    near_and_headed = [fit for fit in near if not misses_heading(ours, hunk, fit)]
    if headed:
        rivals = [each for each in near_and_headed if each.likeness >= 1 - 2 * _CLEAR_LEAD]
        first, *others = nearest([*headed, *rivals], line)
        doubt = f"line {first.start + 1} is much nearer to its stated line, and fits almost as well"
        return headed if others or first in headed else [replace(headed[0], doubt=doubt)]
    if fits := near_and_headed:
        return nearest([fit for fit in fits if fits[0].likeness - fit.likeness < _CLEAR_LEAD], line)
    doubt = f"it was written for `{hunk.heading.decode(errors='replace')}`, and would be in another block"
    return [replace(fit, doubt=doubt) for fit in exact or near]


def _near_fits(ours: Source, hunk: Hunk) -> list[Fit]:
    """The places that resemble the hunk before or after it is applied, the best first."""
    first, *_, last = edits_in(hunk) * 2
    found = [
        *_resembling(ours, hunk.before, first.start, last.end, done=False),
        *_resembling(ours, hunk.after, first.new_start, last.new_end, done=True),
    ]
    fits: list[Fit] = []
    for fit in sorted(found, key=lambda fit: -fit.likeness):
        if fit.likeness >= ALIKE and not any(_overlap(fit, better) for better in fits):
            fits.append(fit)
    return fits


def _overlap(one: Fit, other: Fit) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return 2 * shared > min(one.end - one.start, other.end - other.start)


def _resembling(ours: Source, lines: Lines, start: int, end: int, done: bool) -> list[Fit]:
    """`lines` are one side of a hunk, and [start:end] what it changes. Rare lines vote for its start."""
    side = Source(b"".join(lines), ours.language)
    weights = [min(letter_count(key), TELLING) + bool(key) for key in side.keys]
    weights[start:end] = [weight if weight < 2 else 2 * weight for weight in weights[start:end]]
    votes: Counter[int] = Counter()
    for index, key in enumerate(side.keys):
        positions = ours.lines_by_key.get(key, ()) if weights[index] > 1 else ()
        spend(5 * len(positions))
        votes.update({position - index: 1000 * weights[index] // len(positions) for position in positions})
    offsets = (
        [offset for offset, _ in votes.most_common(_MOST_PLACES_TRIED)] if sum(weights) >= TELLING else []
    )
    return [fit for offset in offsets if (fit := _fit_at(side, weights, ours, offset, (start, end), done))]


def _fit_at(
    side: Source, weights: list[int], ours: Source, offset: int, core: tuple[int, int], done: bool
) -> Fit | None:
    length = len(side.lines)
    window = Edit(0, length, max(0, offset - length), min(len(ours.lines), offset + 2 * length))
    alignment = Alignment(side, ours, window)
    same = [number for number in alignment.same if weights[number] > 1]
    if not same:
        return None
    start = max(0, alignment.same[same[0]] - same[0])
    end = min(len(ours.lines), alignment.same[same[-1]] + length - same[-1])
    near = Alignment(side, ours, Edit(0, length, start, end))
    found = [
        number for number in range(length) if weights[number] > 1 and near.counterpart(number) is not None
    ]
    names = set(NAME.findall(b"".join(ours.lines[window.new_start : window.new_end])))
    rewrapped = [
        number
        for number in (*range(core[0]), *range(core[1], length))
        if len(own := NAME.findall(side.lines[number])) > 2 and names.issuperset(own)
    ]
    # A line that has changed counts for less, and a whole fit for less than an exact one.
    shares = {number: 1 if number in near.same else ALIKE for number in found + rewrapped}
    likeness = sum(weights[number] * share for number, share in shares.items()) / (sum(weights) + 1)
    is_one_sided = any(
        any(weights[n] > 1 for n in context) and not any(n in found for n in context)
        for context in (range(core[0]), range(core[1], length))
    )
    doubt = "the context on one side of it is not there" if is_one_sided else ""
    return Fit(start, end, done, likeness, doubt)
