"""The three-way merge of tokens. The space between two tokens is upstream's unless the patch changed it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.patching.merge.diff import Edit, Lines, edits, matches, split_lines
from pipeline.patching.merge.language import Language, code_only
from pipeline.patching.merge.restyle import Indentation
from pipeline.patching.merge.text import TOKEN

_WRAPPING = re.compile(rb"\\(?=\r?\n)|,(?=[ \t]*\r?\n\s*[)\]}])")
_OPENERS, _CLOSERS = (b"(", b"[", b"{"), (b")", b"]", b"}")


class Token(NamedTuple):
    gap: bytes  # what stands before it
    text: bytes
    role: str  # a line break in the wrong place would move a token into or out of a comment or directive


@dataclass(frozen=True)
class TokenMerge:
    lines: Lines
    upstream: list[Edit]
    patch: list[Edit]  # without those that upstream made too
    base: list[bytes]
    ours: list[bytes]
    theirs: list[bytes]
    shared: tuple[Lines, Lines]  # the tokens that both sides removed, and that both added


def merge_tokens(
    base: Lines, ours: Lines, theirs: Lines, language: Language, indentation: Indentation
) -> TokenMerge | None:
    """None where the two sides' edits touch."""
    old, now, new = (_tokenize(lines, language) for lines in (base, ours, theirs))
    old_texts, now_texts, new_texts = ([token.text for token in side] for side in (old, now, new))
    upstream, patch = edits(old_texts, now_texts), edits(old_texts, new_texts)
    made = {(e.start, e.end, *now_texts[e.new_start : e.new_end]) for e in upstream}
    needed = [e for e in patch if (e.start, e.end, *new_texts[e.new_start : e.new_end]) not in made]
    if any(mine.start <= other.end and other.start <= mine.end for mine in needed for other in upstream):
        return None
    to_ours, to_theirs = matches(upstream, len(old)), matches(patch, len(old))
    merged = list(now)
    for index, place in to_ours.items():
        if index in to_theirs and new[to_theirs[index]].gap != old[index].gap:
            merged[place] = now[place]._replace(gap=_indented(new[to_theirs[index]].gap, indentation))
    for edit in reversed(needed):
        start = to_ours[edit.start]
        added = [t._replace(gap=_indented(t.gap, indentation)) for t in new[edit.new_start : edit.new_end]]
        if edit.inserts:
            added = _one_a_line(added, now, start)
        merged[start : start + edit.end - edit.start] = added
        follower_kept_gap = edit.inserts and new[edit.new_end].gap == old[edit.end].gap
        if new[edit.new_start].gap == old[edit.start].gap and not follower_kept_gap:
            merged[start] = merged[start]._replace(gap=now[start].gap)
    lines = split_lines(b"".join(token.gap + token.text for token in merged)[1:])
    for index in set(to_ours) & set(to_theirs):
        if old[index].role != new[to_theirs[index]].role != now[to_ours[index]].role != old[index].role:
            return None
    again = _tokenize(lines, language)
    if [t.text for t in again] != [t.text for t in merged] or not _roles_hold(
        again, merged, old, new, to_theirs
    ):
        return None
    shared = [edit for edit in patch if edit not in needed]
    both_removed = [text for edit in shared for text in old_texts[edit.start : edit.end]]
    both_added = [text for edit in shared for text in new_texts[edit.new_start : edit.new_end]]
    return TokenMerge(lines, upstream, needed, old_texts, now_texts, new_texts, (both_removed, both_added))


def _roles_hold(
    again: list[Token], merged: list[Token], old: list[Token], new: list[Token], to_theirs: dict[int, int]
) -> bool:
    changed_by_patch = sum(old[index].role != new[place].role for index, place in to_theirs.items())
    return sum(one.role != other.role for one, other in zip(again, merged, strict=True)) == changed_by_patch


def _tokenize(lines: Lines, language: Language) -> list[Token]:
    """The first token's gap starts with a line break, and a last, empty token holds the final gap."""
    text = b"\n" + b"".join(lines)
    code = code_only(text, language, keep_strings=True)
    tokens, position = [], 0
    for match in TOKEN.finditer(_WRAPPING.sub(b" ", text)):
        line = text[text.rfind(b"\n", 0, match.start()) :]
        directive = language is Language.C and line.lstrip().startswith(b"#")
        role = "comment" if code[match.start()] == ord(" ") else "directive" if directive else "code"
        tokens.append(Token(text[position : match.start()], match[0], role))
        position = match.end()
    return [*tokens, Token(text[position:], b"", "code")]


def _indented(gap: bytes, indentation: Indentation) -> bytes:
    above, newline, margin = gap.rpartition(b"\n")
    return above + newline + indentation.margin(margin) if newline and margin else gap


def _one_a_line(added: list[Token], ours: list[Token], position: int) -> list[Token]:
    """Where upstream gives each item of a list its own line, new items get one too."""
    depth, gaps = 0, []
    for index in reversed(range(position)):
        depth += (ours[index].text in _CLOSERS) - (ours[index].text in _OPENERS)
        if depth < 0 or (depth == 0 and ours[index].text == b","):
            gaps.append(ours[index + 1].gap)
        if depth < 0:
            break
    if len(gaps) < 2 or len(set(gaps)) > 1 or b"\n" not in gaps[0]:
        return added
    result, depth = [], 0
    for previous, token in zip([ours[position - 1], *added], added, strict=False):
        result.append(token._replace(gap=gaps[0]) if not depth and previous.text == b"," else token)
        depth += (token.text in _OPENERS) - (token.text in _CLOSERS)
    return result
