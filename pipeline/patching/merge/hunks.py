"""Hunks: making them, showing them, and applying them to the very file they were made from."""

from collections.abc import Iterable, Sequence

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.diff import Edit, Lines, edits, split_lines

CONTEXT_LINES = 3


def hunk_of(old: Lines, new: Lines, group: Sequence[Edit], context: int = CONTEXT_LINES) -> Hunk:
    """One hunk for `group`. Edits outside the group are left out, even where the context covers them."""
    start = position = max(0, group[0].start - context)
    lines: list[bytes] = []
    for edit in group:
        lines += (b" " + line for line in old[position : edit.start])
        lines += (b"-" + line for line in old[edit.start : edit.end])
        lines += (b"+" + line for line in new[edit.new_start : edit.new_end])
        position = edit.end
    lines += (b" " + line for line in old[position : position + context])
    return Hunk(start + 1, start + 1 + group[0].new_start - group[0].start, tuple(lines))


def hunks_of(
    old: Lines, new: Lines, changes: Iterable[Edit], context: int = CONTEXT_LINES
) -> tuple[Hunk, ...]:
    groups: list[list[Edit]] = []
    for edit in changes:
        if groups and edit.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return tuple(hunk_of(old, new, group, context) for group in groups)


def hunks_between(old: bytes, new: bytes) -> tuple[Hunk, ...]:
    old_lines, new_lines = split_lines(old), split_lines(new)
    return hunks_of(old_lines, new_lines, edits(old_lines, new_lines))


def edits_in(hunk: Hunk) -> list[Edit]:
    """The runs of changed lines, as positions in `hunk.before` and `hunk.after`."""
    found: list[Edit] = []
    old = new = 0
    for line in hunk.lines:
        next_old, next_new = old + (line[:1] != b"+"), new + (line[:1] != b"-")
        if line[:1] != b" ":
            continues = found and (found[-1].end, found[-1].new_end) == (old, new)
            first = found.pop() if continues else Edit(old, old, new, new)
            found.append(Edit(first.start, next_old, first.new_start, next_new))
        old, new = next_old, next_new
    return found


def stated_position(hunk: Hunk) -> int:
    """The index of the hunk's first old line. A hunk without old lines names the line before it."""
    return max(0, hunk.old_start - 1) if hunk.before else hunk.old_start


def apply_as_stated(content: bytes, hunks: Sequence[Hunk]) -> bytes | None:
    """`content` after `hunks`, each on exactly the lines it names; None if one differs."""
    lines = split_lines(content)
    result: list[bytes] = []
    position = 0
    for hunk in hunks:
        before, start = hunk.before, stated_position(hunk) if lines else 0
        if not position <= start <= len(lines) or lines[start : start + len(before)] != before:
            return None
        result += lines[position:start] + hunk.after
        position = start + len(before)
    return b"".join(result + lines[position:])


def show(hunks: Iterable[Hunk]) -> str:
    lines: list[bytes] = []
    for hunk in hunks:
        lines.append(
            b"@@ -%d,%d +%d,%d @@" % (hunk.old_start, len(hunk.before), hunk.new_start, len(hunk.after))
        )
        lines += (line.rstrip(b"\r\n") for line in hunk.lines)
    return b"\n".join(lines).decode(errors="replace")
