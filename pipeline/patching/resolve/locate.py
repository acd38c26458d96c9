"""A base made from a patch's hunks: upstream's file, with their old lines put back where they belong."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pipeline.patching.changes import Hunk
from pipeline.patching.land.diff import CONTEXT_LINES, Edit, Lines, edits, edits_in, stated_position
from pipeline.patching.land.fit import find_fits, in_endings_of, join_lines, nearest
from pipeline.patching.resolve.alignment import Alignment
from pipeline.patching.resolve.declarations import Sort, sorts_in
from pipeline.patching.resolve.language import NAME, Language
from pipeline.patching.resolve.merge import Sides
from pipeline.patching.resolve.place import Finding, place_at
from pipeline.patching.resolve.source import ALIKE, INDENTED, TELLING, Source, Span, letter_count
from pipeline.patching.work import spend

_HEADING_STARTS = (re.compile(rb"[A-Za-z_$]"), re.compile(rb"\s*(async def|def|class) "))
_DEFINED = re.compile(
    rb"(?:class|struct|function\(|macro\()\s*(\w+)|(?<!\w)(?!if|else|for|while)(\w+)\s*\(|^(\w+)\s*[:=]"
)
_CLEAR_LEAD = 0.15  # by which the best place must beat the next
_MOST_PLACES_TRIED = 12
_LEAST_LIKENESS = 0.3


class Match(NamedTuple):
    """A place for a hunk, where its context may have changed."""

    start: int
    end: int
    done: bool  # it holds the hunk's result
    likeness: float = 1  # 1 where it fits
    finding: Finding | None = None


def locate(ours: Source, hunks: Sequence[Hunk]) -> list[list[Match]]:
    """The places for each hunk, the best first. It can land only if there is one."""
    return [
        [
            each._replace(finding=each.finding or _past_the_files_edge(ours, hunk, each))
            for each in _settled(ours, hunk, [Match(*fit) for fit in fits])
        ]
        for hunk, fits in zip(hunks, find_fits(ours.lines, hunks), strict=True)
    ]


def _past_the_files_edge(ours: Source, hunk: Hunk, fit: Match) -> Finding | None:
    """With full context on one side and none on the other, new lines were the file's last or first."""
    first, *_, last = edits_in(hunk) * 2
    appends = last.inserts and last.start == len(hunk.before) and first.start >= CONTEXT_LINES
    prepends = first.end == 0 and hunk.old_start <= 1 and len(hunk.before) - last.end >= CONTEXT_LINES
    has_passed = (appends and ours.code_below(fit.end) is not None) or (
        prepends and ours.code_above(fit.start) is not None
    )
    if fit.done or not has_passed:
        return None
    edit = last if appends else first
    added = Source(b"".join(hunk.after[edit.new_start : edit.new_end]), ours.language)
    are_definitions = sorts_in(Span(added, 0, len(added.lines))) <= {Sort.DEFINITION}
    return (
        None
        if are_definitions
        else Finding("upstream adds lines at this end too, and their order may matter")
    )


def _settled(ours: Source, hunk: Hunk, exact: list[Match]) -> list[Match]:
    line = stated_position(hunk)
    headed = [fit for fit in exact if not _misses_heading(ours, hunk, fit)]
    if len(headed) > 1 or (headed and headed[0].start == line):
        return headed
    near = [fit for fit in _near_fits(ours, hunk) if not any(_overlap(fit, other) for other in exact)]
    near_and_headed = [fit for fit in near if not _misses_heading(ours, hunk, fit)]
    if headed:
        rivals = [each for each in near_and_headed if each.likeness >= 1 - 2 * _CLEAR_LEAD]
        first, *others = nearest([*headed, *rivals], line)
        doubt = f"line {first.start + 1} is much nearer to its stated line, and fits almost as well"
        return headed if others or first in headed else [headed[0]._replace(finding=Finding(doubt))]
    if fits := near_and_headed:
        return nearest([fit for fit in fits if fits[0].likeness - fit.likeness < _CLEAR_LEAD], line)
    doubt = f"it was written for `{hunk.heading.decode(errors='replace')}`, and would be in another block"
    return [fit._replace(finding=Finding(doubt)) for fit in exact or near]


def _near_fits(ours: Source, hunk: Hunk) -> list[Match]:
    """The places that resemble the hunk before or after it is applied, the best first."""
    first, *_, last = edits_in(hunk) * 2
    found = [
        *_resembling(ours, hunk.before, first.start, last.end, done=False),
        *_resembling(ours, hunk.after, first.new_start, last.new_end, done=True),
    ]
    fits: list[Match] = []
    for fit in sorted(found, key=lambda fit: -fit.likeness):
        if fit.likeness >= _LEAST_LIKENESS and not any(_overlap(fit, better) for better in fits):
            fits.append(fit)
    return fits


def _overlap(one: Match, other: Match) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return 2 * shared > min(one.end - one.start, other.end - other.start)


def _resembling(ours: Source, lines: Lines, start: int, end: int, done: bool) -> list[Match]:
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
) -> Match | None:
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
    return Match(start, end, done, likeness)


def _is_under_heading(ours: Source, hunk: Hunk, position: int) -> bool:
    """Whether the text after the hunk's @@ names the line that git would name there, or a block around it."""
    heading = hunk.heading.strip()
    if not heading:
        return True
    above = (each[: bisect_left(each, position)] for each in _possible_headings(ours))
    numbers = [each[-1] if each else None for each in above]
    lines = [ours.lines[number] for number in numbers if number is not None]
    if numbers[0] in ours.inside_text and heading not in ours.content:
        return True  # it was a line of some string
    name = _defined_name(heading)
    if any(b"".join(line.split()).startswith(b"".join(heading.split())) for line in lines):
        return True
    if name is None or name.isupper():  # a macro such as TEST goes by its arguments
        return False
    around = (frame.name.rpartition(b":")[2] for frame in place_at(ours, position, 1 << 16))
    return name in map(_defined_name, lines) or name in around


@lru_cache(maxsize=4)
def _possible_headings(source: Source) -> list[list[int]]:
    """Git names the last line that starts with a letter, or with its Python driver the last definition."""
    return [[n for n, line in enumerate(source.lines) if start.match(line)] for start in _HEADING_STARTS]


def _misses_heading(ours: Source, hunk: Hunk, fit: Match) -> bool:
    """Whether the hunk changes the inside of the block that its heading opens, and the fit is in another."""
    heading = hunk.heading.strip()
    opens_block = (
        heading and not heading.endswith(b";") and not heading.startswith((b"namespace", b"extern", b"try"))
    )
    first = edits_in(hunk)[0].start
    lead = [
        line[1:]
        for line in hunk.lines[:first] + tuple(line for line in hunk.lines[first:] if line[1:].strip())[:1]
    ]
    is_inside = any(line.strip() for line in lead) and all(line[:1] in b" \t\r\n#{)" for line in lead)
    shows_its_own = any(map(_HEADING_STARTS[1].match, lead))
    if not opens_block or not is_inside or shows_its_own or ours.language is Language.OTHER:
        return False
    return not _is_under_heading(ours, hunk, fit.start)


def _defined_name(line: bytes) -> bytes | None:
    match = _DEFINED.search(line)
    return match and (match[1] or match[2] or match[3])


class _Piece(NamedTuple):
    """Upstream's lines [start:end] were `before`, which the patch's `edits` turn into `after`."""

    start: int
    end: int
    before: Lines
    after: Lines
    edits: list[Edit]
    fit: Match


@dataclass
class Rebuilt:
    sides: Sides
    upstream: list[Edit]
    patch: dict[Edit, Finding | None]


def rebuild(ours: Source, placed: Sequence[tuple[Hunk, Match]]) -> Rebuilt | None:
    """None where two hunks claim the same lines."""
    base: list[bytes] = []
    theirs: list[bytes] = []
    upstream: list[Edit] = []
    patch: dict[Edit, Finding | None] = {}
    shown: set[int] = set()
    position = 0
    for piece in sorted(
        (piece for each in placed for piece in _pieces(ours, *each)), key=lambda piece: piece[:2]
    ):
        if piece.start < position:
            return None
        base += ours.lines[position : piece.start]
        theirs += ours.lines[position : piece.start]
        upstream += (
            each.shifted(len(base), piece.start)
            for each in edits(piece.before, ours.lines[piece.start : piece.end])
        )
        patch |= {each.shifted(len(base), len(theirs)): piece.fit.finding for each in piece.edits}
        shown.update(
            range(
                len(base) - (piece.start - piece.fit.start),
                len(base) + len(piece.before) + piece.fit.end - piece.end,
            )
        )
        base += piece.before
        theirs += piece.after
        position = piece.end
    old, new = (
        Source(join_lines([*lines, *ours.lines[position:]]), ours.language) for lines in (base, theirs)
    )
    return Rebuilt(Sides(old, ours, new, frozenset(shown)), upstream, patch)


def _pieces(ours: Source, hunk: Hunk, fit: Match) -> Iterator[_Piece]:
    """An exact fit is cut into its edits, since the contexts of two hunks may overlap."""
    while fit.likeness < 1 and ours.outline.continues(fit.start) and _starts_too_late(ours, hunk, fit):
        fit = fit._replace(start=fit.start - 1)
    window = ours.lines[fit.start : fit.end]
    before, after = (in_endings_of(window, hunk.before, side) for side in (hunk.before, hunk.after))
    if fit.likeness < 1:
        # A lone brace at the hunk's edge that is not there would unbalance the base.
        cut = int(edits_in(hunk)[0].start > 1 and not NAME.search(before[0]))
        shifted = [edit.shifted(-cut, -cut) for edit in edits_in(hunk)]
        tail, new_tail = _unmatched_tail(ours, before, window, edits_in(hunk)[-1].end)
        kept = before[cut : len(before) - tail], after[cut : len(after) - tail]
        yield _Piece(fit.start + cut, fit.end - new_tail, *kept, shifted, fit)
        return
    for edit in edits_in(hunk):
        start, end = edit[2:] if fit.done else edit[:2]
        old, new = before[edit.start : edit.end], after[edit.new_start : edit.new_end]
        old, new = (old, window[start:end]) if fit.done else (window[start:end], new)
        yield _Piece(fit.start + start, fit.start + end, old, new, [Edit(0, len(old), 0, len(new))], fit)


def _starts_too_late(ours: Source, hunk: Hunk, fit: Match) -> bool:
    """Upstream has wrapped a call over more lines, so the fit holds its end but not its start."""
    old, new = (b"".join(lines) for lines in (hunk.before, ours.lines[fit.start : fit.end]))
    return old.count(b"(") == old.count(b")") and new.count(b"(") < new.count(b")")


def _unmatched_tail(ours: Source, before: Lines, window: Lines, last_edit: int) -> tuple[int, int]:
    """How many last lines of each differ. They say nothing of the hunk's place, and may open a block."""
    tail = [gap for gap in edits(before, window)[-1:] if gap.end == len(before) and gap.start > last_edit]
    if not tail or ours.language in INDENTED:
        return 0, 0
    return len(before) - tail[0].start, len(window) - tail[0].new_start
