"""Where a hunk's context fits exactly. Line endings and trailing spaces, which mail damages, do not count."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.diff import Lines, occurrences
from pipeline.patching.merge.hunks import edits_in, stated_position
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.place import place_at
from pipeline.patching.structure.source import Source

_FAR = 8  # times as far from the stated line as the nearest fit
_HEADING_STARTS = (re.compile(rb"[A-Za-z_$]"), re.compile(rb"\s*(async def|def|class) "))
_DEFINED = re.compile(rb"(?:class|struct|function\(|macro\()\s*(\w+)|(?<!\w)(?!if|else|for|while)(\w+)\s*\(")


@dataclass(frozen=True)
class Fit:
    start: int
    end: int
    done: bool  # it holds the hunk's result
    likeness: float = 1  # 1 where every line is the same but for its ending
    doubt: str = ""


def exact_fits(ours: Source, hunks: Sequence[Hunk]) -> list[list[Fit]]:
    """For each hunk, the places that the other hunks, its heading and its line number leave."""
    keys = [line.rstrip() for line in ours.lines]
    options = [_fits(ours.lines, keys, hunk) for hunk in hunks]
    sure = {number: fits[0].start for number, fits in enumerate(options) if len(fits) == 1}
    chosen: list[list[Fit]] = []
    shift = 0
    for number, (hunk, fits) in enumerate(zip(hunks, options, strict=True)):
        if not hunk.before:
            fits = _by_number_alone(keys, hunk, shift)
        elif len(fits) > 1:
            low = max((start for other, start in sure.items() if other < number), default=-1)
            high = min((start for other, start in sure.items() if other > number), default=len(keys))
            fits = [fit for fit in fits if low < fit.start < high] or fits
            fits = [fit for fit in fits if is_under_heading(ours, hunk, fit.start)] or fits
            fits = nearest(fits, stated_position(hunk) + shift)
        if len(fits) == 1:
            sure[number] = fits[0].start
            shift = (
                fits[0].start - stated_position(hunk) + fits[0].done * (len(hunk.after) - len(hunk.before))
            )
        chosen.append(fits)
    return chosen


def nearest(fits: list[Fit], line: int) -> list[Fit]:
    """The fit at `line`, or the one near it while the others are far; failing that, all."""
    ranked = sorted(fits, key=lambda fit: abs(fit.start - line))
    distances = [abs(fit.start - line) for fit in ranked]
    return ranked[:1] if len(fits) > 1 and distances[0] * _FAR < distances[1] else fits


def by_context(ours: Source, hunks: Sequence[Hunk], redo: bool = True) -> bytes | None:
    """The file after the hunks, if each has one exact place. With `redo`, upstream may have some of them."""
    lines, limit = list(ours.lines), len(ours.lines)
    placed = list(zip(exact_fits(ours, hunks), hunks, strict=True))
    if any(
        len(fits) != 1 or (fits[0].done and not redo) or misses_heading(ours, h, fits[0])
        for fits, h in placed
    ):
        return None
    for (fit,), hunk in sorted(placed, key=lambda pair: -pair[0][0].start):
        added = in_endings_of(ours.lines[fit.start : fit.end], hunk.before, hunk.after)
        for edit in [] if fit.done else reversed(edits_in(hunk)):
            if fit.start + edit.end > limit:
                return None
            limit = fit.start + edit.start
            lines[limit : fit.start + edit.end] = added[edit.new_start : edit.new_end]
    return b"".join(lines)


def is_under_heading(ours: Source, hunk: Hunk, position: int) -> bool:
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


def misses_heading(ours: Source, hunk: Hunk, fit: Fit) -> bool:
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
    return not is_under_heading(ours, hunk, fit.start)


def _defined_name(line: bytes) -> bytes | None:
    match = _DEFINED.search(line)
    return match and (match[1] or match[2])


def _by_number_alone(keys: Lines, hunk: Hunk, shift: int) -> list[Fit]:
    """Lines added without context. `shift` is how far the hunk before them was from its stated line."""
    start, after = hunk.old_start + shift, [line.rstrip() for line in hunk.after]
    if keys[start : start + len(after)] == after:
        return [Fit(start, start + len(after), True)]
    return [Fit(start, start, False)] if 0 <= start <= len(keys) else []


def _fits(ours: Lines, keys: Lines, hunk: Hunk) -> list[Fit]:
    before, after = [line.rstrip() for line in hunk.before], [line.rstrip() for line in hunk.after]
    if not before:
        return []
    fresh = [Fit(start, start + len(before), False) for start in occurrences(before, keys)]
    if before == after:
        return [Fit(fit.start, fit.end, done=ours[fit.start : fit.end] == hunk.after) for fit in fresh]
    done = [Fit(start, start + len(after), True) for start in occurrences(after, keys)]
    if hunk.lines[0][:1] != b" " and hunk.lines[-1][:1] != b" " and len(edits_in(hunk)) == 1:
        # Without context, the new lines prove nothing unless they are where the hunk says.
        done = [fit for fit in done if fit.start == hunk.new_start - 1]
    fits = [fit for fit in fresh + done if _keeps_to_edges(hunk, fit, len(keys))] or fresh + done
    return sorted(
        (fit for fit in fits if not any(_hides(other, fit) for other in fits)), key=lambda fit: fit.start
    )


def _keeps_to_edges(hunk: Hunk, fit: Fit, length: int) -> bool:
    """A hunk with context on one side only was made at the file's start or end, if it fits there."""
    leads, trails = hunk.lines[0][:1] == b" ", hunk.lines[-1][:1] == b" "
    if leads and not trails:
        return fit.end == length
    return fit.start == 0 if trails and not leads and hunk.old_start <= 1 else True


def _hides(outer: Fit, inner: Fit) -> bool:
    return outer.done != inner.done and outer.start <= inner.start and inner.end <= outer.end


def in_endings_of(ours: Lines, base: Lines, lines: Lines) -> Lines:
    """`lines` with upstream's line ending, where that differs from the base's throughout."""
    old, new = _ending(base), _ending(ours)
    if not old or not new or old == new:
        return lines
    return [
        line.removesuffix(b"\n").removesuffix(b"\r") + new if line.endswith(b"\n") else line for line in lines
    ]


def _ending(lines: Lines) -> bytes | None:
    text = b"".join(lines)
    feeds, pairs = text.count(b"\n"), text.count(b"\r\n")
    if not feeds or 0 < pairs < feeds:
        return None
    return b"\r\n" if pairs else b"\n"
