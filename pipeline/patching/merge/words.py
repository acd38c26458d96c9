"""Merging word by word, where both sides changed the same lines."""

from itertools import product
from typing import NamedTuple

from pipeline.patching.merge.diff import Edit, Lines, edits, matches, split_lines
from pipeline.patching.merge.restyle import Style
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.language import COMMENT, NAME, requoted
from pipeline.patching.structure.source import Source, Span, are_alike, is_idle_comma, opener_before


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
        doubt = "upstream has made this change, and another in the same lines" if patch and others else ""
        return Splice(target.start, target.end, (), Step.UPSTREAM, edit, doubt)
    bracket = sides.base.outline.brackets[edit.start]
    related = [pair for pair in pairs if not _are_separate(base, bracket.mark if bracket else None, *pair)]
    if (others and not needed) or not all(_are_other_arguments(base, *pair) for pair in related):
        return None
    doubt = "upstream changed another argument in the same lines" if related else ""
    splice = Splice(target.start, target.end, lines, Step.TOKENS if upstream else Step.STYLE, edit, doubt)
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


def _are_separate(base: list[bytes], outer_bracket: int | None, *changes: _Change) -> bool:
    """Whether one of two changes is to a comment, or they are to different strings of a list."""
    changed = [[*base[each.start : each.end], *each.words] for each in changes]
    if any(all(word[:1] == COMMENT for word in side) for side in changed):
        return True
    opener = opener_before(base, min(changes).start)
    is_list = outer_bracket == ord("[") if opener is None else base[opener] == b"["
    return is_list and all(word[:1] in b",\"'" for side in changed for word in side)


def _are_other_arguments(base: list[bytes], *changes: _Change) -> bool:
    """Numbers in a row, as in `(6, 1)`, are one value."""
    first, second = sorted(changes)
    between = base[max(0, first.end - 1) : second.start + 1]
    return b"," in between and any(map(NAME.fullmatch, base[first.start : second.end]))
