"""The hunks of one file. A header's counts must be exact: they alone say where a hunk ends."""

import re

from pipeline.patching.changes import Hunk
from pipeline.patching.patchfile.parsed import Damaged, Oddity, Section, excerpt

_HEADER = re.compile(rb"@@ -(\d{1,10})(?:,(\d{1,10}))? \+(\d{1,10})(?:,(\d{1,10}))? @@ ?(.*)")
_USUAL_CONTEXT = 3
_SPACE, _MINUS, _PLUS = b" -+"

RECOUNT = "Get the patch again; if it was edited by hand, correct the counts in that hunk's @@ line."


def read_hunks(lines: list[bytes], at: int, section: Section, strip_returns: bool) -> int:
    """Add the hunks from line `at` on to `section`, and return where they end."""
    while True:
        start = at
        while start < len(lines) and lines[start].isspace():
            start += 1
        if start == len(lines) or not lines[start].startswith(b"@@"):
            return at
        at = _read_hunk(lines, start, section, strip_returns)


def old_text(hunk: Hunk) -> bytes:
    return b"".join(line[1:] for line in hunk.lines if line[0] != _PLUS)


def new_text(hunk: Hunk) -> bytes:
    return b"".join(line[1:] for line in hunk.lines if line[0] != _MINUS)


def _read_hunk(lines: list[bytes], start: int, section: Section, strip_returns: bool) -> int:
    header = _HEADER.match(lines[start])
    if not header:
        raise Damaged(start, f"{excerpt(lines[start])} is not a hunk header such as '@@ -1,3 +1,4 @@'")
    old_left, new_left = int(header[2] or 1), int(header[4] or 1)
    body: list[bytes] = []
    at = start + 1
    while at < len(lines) and (old_left or new_left or lines[at].startswith(b"\\")):
        line = lines[at]
        if strip_returns and line.endswith(b"\r\n"):
            line = line[:-2] + b"\n"
        if line in (b"\n", b"\r\n") or (
            line.startswith(b"\t") and old_left and new_left
        ):  # an editor took its space
            line = b" " + line
        if line[0] in (_SPACE, _MINUS, _PLUS):
            old_left -= line[0] != _PLUS
            new_left -= line[0] != _MINUS
            body.append(line)
        elif line.startswith(b"\\ ") and body:
            if (old_left and body[-1][0] != _PLUS) or (new_left and body[-1][0] != _MINUS):
                raise Damaged(at, "the file is said to end here, but the hunk goes on", RECOUNT)
            body[-1] = body[-1].removesuffix(b"\n")
        else:
            cause = f"{excerpt(line)} is no diff line, but the hunk of line {start + 1} is not complete"
            raise Damaged(at, f"{cause}; a line was lost or wrapped", RECOUNT)
        if old_left < 0 or new_left < 0:
            raise Damaged(at, f"the hunk of line {start + 1} has other lines than its header counts", RECOUNT)
        at += 1
    if old_left and old_left == new_left and _lacks_leading_context(body, old_left):
        section.oddities.append(Oddity(start, "this hunk has less context than its header counts"))
    elif old_left or new_left:
        section.cut_short = Damaged(at - 1, f"the patch ends inside the hunk of line {start + 1}")
        if old_left != new_left or not _may_lack_blank_context(body, old_left):
            raise section.cut_short
        body += [b" \n"] * old_left
    if all(line[0] == _SPACE for line in body):
        raise Damaged(start, "this hunk adds and removes nothing; its + and - signs may be lost")
    section.hunks.append(Hunk(int(header[1]), int(header[3]), tuple(body), header[5].rstrip()))
    return at


def _may_lack_blank_context(body: list[bytes], missing: int) -> bool:
    """Editors trim blank lines from the end of a file, and with them a last hunk's blank context."""
    return _context_length(body[::-1]) + missing <= _USUAL_CONTEXT


def _lacks_leading_context(body: list[bytes], missing: int) -> bool:
    """Its end is whole, and its start is short by just what is missing. So the file was not cut off."""
    return _context_length(body[::-1]) == _context_length(body) + missing == _USUAL_CONTEXT


def _context_length(body: list[bytes]) -> int:
    return next((count for count, line in enumerate(body) if line[0] != _SPACE), _USUAL_CONTEXT)
