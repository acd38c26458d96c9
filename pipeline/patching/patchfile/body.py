"""Prose followed by diffs: where one ends and the other begins, and that no change is left unread."""

import os
import re
from dataclasses import dataclass, field

from pipeline.patching.patchfile.hunks import RECOUNT
from pipeline.patching.patchfile.parsed import Damaged, Oddity, Section, excerpt
from pipeline.patching.patchfile.sections import WITH_BINARY, read_section, starts_section

_AS_UNIFIED = "Make the patch again with `git diff` or `diff -u`."
# What tools print between files.
_NOISE = re.compile(
    rb"\s*$|Index: |={20,}\s*$|=== |diff |index [0-9a-f]+\.\.|RCS file: |retrieving revision "
    rb"|Common subdirectories: |Only in .*: |prerequisite-patch-id: |Files .* are identical"
)
_UNREADABLE = (
    (
        rb"(Binary files|Files) .* and .* differ\s*$",
        "a binary file changes, but has no data here",
        WITH_BINARY,
    ),
    (rb"Symbolic links .* differ\s*$|File .* is a .* while file ", "diff left this change out", WITH_BINARY),
    (rb"diff --(cc|combined) ", "this is the combined diff of a merge", "Make a diff against one parent."),
    (rb"Submodule \S+ [0-9a-f]+\.\.", "this is a summary, not a diff", "Make it with --submodule=short."),
    (rb"\*\*\* \d+(,\d+)? \*\*\*\*", "this is a context diff", _AS_UNIFIED),
    (rb"\d+(,\d+)?[acd]\d+(,\d+)?\s*$", "this diff has no context", _AS_UNIFIED),
    (rb"\x1b\[[\d;]*m(diff |--- |@@ )", "the diff holds colour codes", "Make it again with --no-color."),
    (
        rb"@@ -\d+(,\d+)? \+\d+(,\d+)? @@",
        "this hunk has no `---` and `+++` lines that name its file",
        RECOUNT,
    ),
)
_ANY_UNREADABLE = re.compile(b"|".join(pattern for pattern, _, _ in _UNREADABLE))
# What editors, compilers and patch leave in a folder. Nobody means those files.
_LITTER = rb"(\.git|\.pc|__pycache__|.*(\.orig|\.rej|\.pyc|\.o|\.sw[a-p]|~))"
_LEFT_OUT = re.compile(rb"Only in .*: (?!" + _LITTER + rb"\s*$)")
_BINARY_LITTER = re.compile(rb"Binary files .* and .*\.(pyc|sw[a-p]) differ\s*$")
_BASE = re.compile(rb"base-commit: ([0-9a-f]{40,64})\s*$")
_TOTALS = re.compile(
    rb" (\d{1,9}) files? changed(?:, (\d{1,9}) insertions?\(\+\))?(?:, (\d{1,9}) deletions?)?"
)
_NEXT_HEADER = re.compile(rb"[A-Z][\w-]+: |(From|commit) [0-9a-f]{40}")
_ANOTHER_PATCH = re.compile(rb"(From|Subject|Description): |-- \r?$")
_STAT_ROW = re.compile(rb" \S.* \| +(\d{1,9}|Bin)\b")
_STAT = re.compile(rb" \S.* \| +(\d+|Bin)\b| (create|delete) mode | (rename|copy|rewrite|mode change) ")


@dataclass
class Body:
    prose: list[bytes] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    base: str | None = None
    signed: bool = False  # it ends in a mail's signature, so it was not cut off
    doubts: list[Damaged] = field(default_factory=list)


def read_body(lines: list[bytes], start: int, is_mail: bool) -> Body:
    body = _read_past_quotation(lines, start, is_mail)
    body.doubts += [oddity for section in body.sections for oddity in section.oddities]
    return body


def _read_past_quotation(lines: list[bytes], start: int, is_mail: bool) -> Body:
    first = _next_section(lines, start)
    if is_mail and (summarised := _after_unsummarised_quotation(lines, start, first)):
        return _read_from(lines, start, summarised, is_mail)
    may_quote = is_mail and not _follows_separator(lines, start, first)
    try:
        body = _read_from(lines, start, first, is_mail)
    except Damaged as damage:
        if may_quote and (real := _after_quotation(lines, first, damage.index)):
            return _read_from(lines, start, real, is_mail)
        raise
    if may_quote and body.doubts and (real := _after_quotation(lines, first, body.doubts[0].index)):
        return _read_from(lines, start, real, is_mail)
    return body


def _after_unsummarised_quotation(lines: list[bytes], start: int, first: int) -> int | None:
    """git puts a summary above the mail's own diff. An earlier diff without one is then part of the message,
    even under a `---` that underlines a heading, unless another patch begins between the two."""
    if any(map(_TOTALS.match, lines[start:first])):
        return None
    for at in range(first, len(lines)):
        if _ANOTHER_PATCH.match(lines[at]):
            break
        if lines[at].rstrip() == b"---" and _STAT.match(b"".join(lines[at + 1 : at + 2])):
            real = _next_section(lines, at)
            return real if real < len(lines) else None
    return None


def _after_quotation(lines: list[bytes], first: int, trouble: int) -> int | None:
    """A diff above the mail's `---` line is part of its message. This finds the one below."""
    for at in range(first + 1, len(lines)):
        if lines[at].rstrip() == b"---":
            real = _next_section(lines, at)
            if real < len(lines) and (at >= trouble or any(map(_TOTALS.match, lines[at:real]))):
                return real
    return None


def _next_section(lines: list[bytes], start: int) -> int:
    return next((at for at in range(start, len(lines)) if starts_section(lines, at)), len(lines))


def _prose_end(lines: list[bytes], start: int, end: int) -> int:
    """Before the lines that tools put above a diff."""
    while end > start and any(pattern.match(lines[end - 1]) for pattern in (_NOISE, _STAT, _TOTALS)):
        end -= 1
    return end


def _follows_separator(lines: list[bytes], start: int, first: int) -> bool:
    end = _prose_end(lines, start, first)
    return end > start and lines[end - 1].rstrip() == b"---"


def _read_from(lines: list[bytes], start: int, first: int, is_mail: bool) -> Body:
    body = Body()
    separators = [at for at in range(start, first) if lines[at].rstrip() == b"---"]
    end = _prose_end(lines, start, first)
    # Under a mail's last `---` stand notes for reviewers; other headers may go on below one.
    if separators and (is_mail or separators[-1] == end - 1):
        end = separators[-1]
    body.prose = lines[start:end]
    for at in range(end if is_mail and separators and first < len(lines) else start, first):
        _check_skipped(lines, at, body)
    _read_diffs(lines, first, body)
    _compare_totals(lines, end, first, body)
    return body


def _check_skipped(lines: list[bytes], at: int, body: Body) -> None:
    """A line that is not read must not stand for a change."""
    if _ANY_UNREADABLE.match(lines[at]) and not _BINARY_LITTER.match(lines[at]):
        raise next(Damaged(at, *advice) for pattern, *advice in _UNREADABLE if re.match(pattern, lines[at]))
    if _LEFT_OUT.match(lines[at]):
        advice = "Make the patch again with `diff -ruN`, or delete that line if the file does not matter."
        body.doubts.append(Damaged(at, f"diff left out a file: {excerpt(lines[at])}", advice))


def _read_diffs(lines: list[bytes], at: int, body: Body) -> None:
    text_at: int | None = None
    last_end = at
    while at < len(lines):
        line = lines[at]
        if starts_section(lines, at):
            if text_at is not None:
                body.doubts.append(
                    Oddity(text_at, f"{excerpt(lines[text_at])} stands between two diffs; both are taken")
                )
            section, at = read_section(lines, at)
            body.sections.append(section)
            text_at, last_end, body.signed = None, at, False
            continue
        _check_skipped(lines, at, body)
        if base := _BASE.match(line):
            body.base = base[1].decode()
        elif at == len(lines) - 1 and line.startswith((b"diff ", b"Index: ")):
            body.doubts.append(Damaged(at, "this file's header is not followed by its changes"))
        elif not (_NOISE.match(line) or _BINARY_LITTER.match(line) or line.startswith((b"#", b"```"))):
            body.signed = body.signed or _is_signature(lines, at)
            in_prose = body.signed or (text_at is not None and not lines[text_at].startswith((b" ", b"\t")))
            may_be_lost = line.startswith((b"+", b"@@") if in_prose else (b"+", b"-", b"@@"))
            may_be_lost |= at == last_end and not body.signed and _may_be_wrapped(lines, at)
            if may_be_lost and not _is_rule(lines, at):
                raise Damaged(at, f"{excerpt(line)} follows the end of the diff above it", RECOUNT)
            text_at = at if text_at is None else text_at
        at += 1


def _is_rule(lines: list[bytes], at: int) -> bool:
    """A `---` that someone put between two patches, above the second one's description."""
    is_described = b"".join(lines[at + 1 : at + 2])[:1].isalpha() and not starts_section(lines, at + 1)
    return lines[at].rstrip() == b"---" and is_described


def _may_be_wrapped(lines: list[bytes], at: int) -> bool:
    """The rest of a changed line would be lost without a sign. A context line that is cut fits nowhere."""
    return lines[at - 1].startswith((b"+", b"-")) and not _NEXT_HEADER.match(lines[at])


def _is_signature(lines: list[bytes], at: int) -> bool:
    following = b"".join(lines[at + 1 : at + 2])
    if lines[at].rstrip(b"\r\n") == b"-- ":
        return not following.startswith((b"+", b"-", b"@@"))
    return lines[at].rstrip() == b"--" and following[:1].isalnum() and not _NOISE.match(following)


def _compare_totals(lines: list[bytes], start: int, end: int, body: Body) -> None:
    """A file cut off between two hunks is well formed; only its summary shows the loss."""
    found = [sum(line[0] in b"+-" for hunk in part.hunks for line in hunk.lines) for part in body.sections]
    rows = [(row[0], row[1]) for row in map(_STAT_ROW.match, lines[start:end]) if row]
    for at in range(start, end):
        if not found or not (totals := _TOTALS.match(lines[at])):
            continue
        files, added, removed = (int(count or 0) for count in totals.groups())
        if files <= len(found) and not (all(found) and added + removed > sum(found)):
            continue
        cause = "this summary counts more than the diff holds"
        if not body.signed and (
            not rows or (len(rows) == files and _lacks_only_its_end(rows, body.sections, found))
        ):
            advice = "Get the patch again, or delete that line if you shortened the patch yourself."
            body.doubts.append(Damaged(at, f"{cause}, so the file may be cut off", advice))
        else:
            body.doubts.append(Oddity(at, f"{cause}; the patch was edited by hand"))


def _lacks_only_its_end(rows: list[tuple[bytes, bytes]], sections: list[Section], found: list[int]) -> bool:
    """A cut leaves all that comes before it as the summary states it."""
    for number, ((row, stated), section, count) in enumerate(zip(rows, sections, found, strict=False), 1):
        # The summary shortens long paths, and writes a rename as `{old => new}`.
        ending = os.fsencode(section.names[0].rpartition("/")[2])[-10:]
        if ending not in row and b"=>" not in row and ending.isascii():
            return False
        if stated.isdigit() and (count > int(stated) or (count < int(stated) and number < len(found))):
            return False
    return True
