"""Writing the patch's edit in upstream's style, and word by word where both sides changed the same lines."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

from pipeline.patching.land.diff import Edit, Lines, edits, matches, split_lines
from pipeline.patching.land.results import Step
from pipeline.patching.resolve.alignment import Alignment
from pipeline.patching.resolve.language import COMMENT, NAME, Language, requoted
from pipeline.patching.resolve.merge import Sides, Splice
from pipeline.patching.resolve.source import Source, Span, are_alike, is_idle_comma

_NEARBY = 30  # lines


@dataclass(frozen=True)
class Style:
    """Upstream writes the margin `old` as `new`, `scale` columns for each further column, and `quote`."""

    old: bytes = b""
    new: bytes = b""
    scale: float = 1
    quote: bytes = b""

    def margin(self, margin: bytes) -> bytes:
        if self.old == self.new and self.scale == 1:
            return margin
        width = max(0, _width(self.new) + round((_width(margin) - _width(self.old)) * self.scale))
        return b"\t" * (width // 8) + b" " * (width % 8) if b"\t" in self.new else b" " * width

    def lines(self, span: Span) -> list[bytes]:
        """Those lines in this style. What is inside a string keeps its white space."""
        (source, start, end), lines = span, span.lines
        if self.quote and start not in source.inside_text and end not in source.inside_text:
            lines = split_lines(requoted(b"".join(lines), self.quote))
        return [
            self.margin(_margin(line)) + line.lstrip(b" \t") if _may_shift(source, number) else line
            for number, line in enumerate(lines, start)
        ]


def style_at(alignment: Alignment, line: int, partner: int) -> Style:
    """Upstream's style, going by the base's `line`, which is its `partner`, and by the lines near it."""
    base, ours = alignment.old, alignment.new
    old, new = _margin(base.lines[line]), _margin(ours.lines[partner])
    nearby = {line: partner} | {
        number: alignment.same[number]
        for number in range(line - _NEARBY, line + _NEARBY)
        if number in alignment.same and base.is_code(number) and _may_shift(base, number)
    }
    quotes = {
        quote
        for i, j in nearby.items()
        for quote, other in ((b'"', b"'"), (b"'", b'"'))
        if ours.lines[j].count(quote) > base.lines[i].count(quote) and other in base.lines[i]
    }
    quote = quotes.pop() if len(quotes) == 1 and base.language is Language.PYTHON else b""
    return Style(old, new, 1 if base.language is Language.YAML else _scale(base, ours, nearby), quote)


def _scale(base: Source, ours: Source, nearby: dict[int, int]) -> float:
    widths = [(i, j, base.indentation(i), ours.indentation(j)) for i, j in sorted(nearby.items())]
    # A base that was rebuilt from hunks is partly upstream's own text, which tells nothing.
    shifted = [each for each in widths if each[2] != each[3] or not each[2]]
    scales = Counter(
        (new - new_above) / (old - old_above)
        for (i_above, j_above, old_above, new_above), (i, j, old, new) in pairwise(shifted)
        if old != old_above and j - j_above == i - i_above
    )
    scale, votes = scales.most_common(1)[0] if scales else (1, 0)
    return scale if scale in (0.25, 0.5, 2, 4) and 2 * votes > scales.total() else 1


def _may_shift(source: Source, number: int) -> bool:
    at_the_edge = source.is_directive(number) and source.lines[number].startswith(b"#")
    return bool(source.keys[number]) and not at_the_edge and not source.starts_in_string(number)


def _margin(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _width(margin: bytes) -> int:
    return len(margin.expandtabs())


class _Written(NamedTuple):
    gap: bytes  # what stands before it and means nothing
    text: bytes
    meaning: bytes


class _Change(NamedTuple):
    """The base's words [start:end] become `words`."""

    start: int
    end: int
    words: tuple[bytes, ...]


def merge_words(sides: Sides, edit: Edit, target: Span, style: Style) -> Splice | None:
    """The patch's edit, made in upstream's lines `target`."""
    old, now, new = map(_written, (sides.removed(edit), target, sides.added(edit)))
    base, ours, theirs = ([word.meaning for word in side] for side in (old, now, new))
    upstream, patch = _changes(base, ours), _changes(base, theirs)
    needed, others = [c for c in patch if c not in upstream], [c for c in upstream if c not in patch]
    pairs = list(product(needed, others))
    gained = [
        {word for each in side for word in each.words if NAME.search(word)} for side in (needed, others)
    ]
    is_elsewhere = gained[0] and gained[0] <= gained[1] - set(base)  # upstream has put them at another spot
    if not are_alike(base, ours) or is_elsewhere or any(_collide(*pair) for pair in pairs):
        return None
    merged = _merged(old, now, new, upstream, patch, style)
    lines = split_lines(b"".join(word.gap + word.text for word in merged)[1:])
    if not needed and (patch or lines == target.lines):
        return Splice(target.start, target.end, (), Step.UPSTREAM, edit)
    splice = Splice(target.start, target.end, lines, Step.TOKENS if upstream else Step.STYLE, edit)
    return splice if _read_back(target, lines) == [word.meaning for word in merged[:-1]] else None


def _written(span: Span) -> list[_Written]:
    """The first word's gap starts with a line break, and a last, empty word holds the final gap."""
    words, gap = [], b"\n"
    for number, line in enumerate(span.lines, span.start):
        position = 0
        for meaning, start, end in span.source.words_of(number):
            words.append(_Written(gap + line[position:start], line[start:end], meaning))
            gap, position = b"", end
        gap += line[position:]
    meanings = [each.meaning for each in words]
    words.append(_Written(gap, b"", b""))
    for index in reversed([index for index in range(len(meanings)) if is_idle_comma(meanings, index)]):
        comma = words.pop(index)
        words[index] = words[index]._replace(gap=comma.gap + comma.text + words[index].gap)
    return words


def _changes(old: list[bytes], new: list[bytes]) -> dict[_Change, Edit]:
    return {_Change(e.start, e.end, tuple(new[e.new_start : e.new_end])): e for e in edits(old, new)}


def _collide(one: _Change, other: _Change) -> bool:
    inserts = one.start == one.end or other.start == other.end  # beside another change, it has no sure order
    return max(one.start, other.start) < min(one.end, other.end) + inserts


def _merged(
    old: list[_Written],
    now: list[_Written],
    new: list[_Written],
    upstream: dict[_Change, Edit],
    patch: dict[_Change, Edit],
    style: Style,
) -> list[_Written]:
    """Upstream's layout holds wherever the patch has left the base's alone."""
    to_ours, merged = matches([*upstream.values()], len(old)), list(now)
    for index, place in matches([*patch.values()], len(old)).items():
        if index in to_ours and new[place].gap != old[index].gap:
            merged[to_ours[index]] = now[to_ours[index]]._replace(gap=_restyled(new[place], style).gap)
    for edit in reversed([edit for change, edit in patch.items() if change not in upstream]):
        start = to_ours[edit.start]
        merged[start : start + edit.end - edit.start] = [
            _restyled(word, style) for word in new[slice(*edit[2:])]
        ]
        follower_has_gap = edit.inserts and edit.start and new[edit.new_end].gap == old[edit.end].gap
        if new[edit.new_start].gap == old[edit.start].gap and not follower_has_gap:
            merged[start] = merged[start]._replace(gap=now[start].gap)
    return merged


def _restyled(word: _Written, style: Style) -> _Written:
    above, newline, margin = word.gap.rpartition(b"\n")
    gap = above + newline + style.margin(margin) if newline and margin else word.gap
    text = requoted(word.text, style.quote) if style.quote and word.meaning[:1] != COMMENT else word.text
    return _Written(gap, text, word.meaning)


def _read_back(target: Span, lines: Lines) -> list[bytes]:
    """The words of `lines` in the stead of `target`. A lost line break can join two, or comment code out."""
    ours, low, high = target
    while low and ours.outline.continues(low):
        low -= 1
    while high < len(ours.lines) and ours.outline.continues(high):
        high += 1
    statement = b"".join([*ours.lines[low : target.start], *lines, *ours.lines[target.end : high]])
    return Source(statement, ours.language).words(target.start - low, target.start - low + len(lines))
