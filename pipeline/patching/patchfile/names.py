"""File names in diffs: git's quoting, and which paths may be written."""

import codecs
import os
import re

from pipeline.patching.patchfile.parsed import Damaged, excerpt

_QUOTED = rb'"(?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*"'
_QUOTED_PAIR = re.compile(rb'(%s|[^"]+) (%s|[^"]+)' % (_QUOTED, _QUOTED))
# An editor may have turned the tab before the time into spaces.
_TIME_AFTER_SPACES = re.compile(
    rb" +(\d{4}-\d\d-\d\d \d\d:\d\d.*|[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:\d\d.*"
    rb"|\((?:revision \d+|working copy|nonexistent)\))$"
)
# Every spelling that Linux, macOS or Windows takes for `.git`.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE | re.DOTALL)
_IGNORED_BY_MACOS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def unquote(name: bytes, index: int) -> str:
    if name.startswith(b'"'):
        if not re.fullmatch(_QUOTED, name):
            raise Damaged(index, f"the quoted name {excerpt(name)} is broken")
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)


def name_and_time(line: bytes, index: int) -> tuple[str | None, bytes]:
    """The parts of a `---` or `+++` line. The name is None for /dev/null."""
    name, tab, time = line[4:].rstrip(b"\r\n").partition(b"\t")
    if not tab:
        if found := _TIME_AFTER_SPACES.search(name):
            name, time = name[: found.start()], found[1]
        name = name.rstrip(b" ")
    return (None if name in (b"/dev/null", b"NUL") else unquote(name, index)), time


def git_names(text: bytes, index: int) -> tuple[str, str] | None:
    """The names after `diff --git`; None where spaces leave them open."""
    if b'"' in text and (pair := _QUOTED_PAIR.fullmatch(text)):
        return unquote(pair[1], index), unquote(pair[2], index)
    splits = [(text[: space.start()], text[space.end() :]) for space in re.finditer(b" ", text[:8192])]
    for old, new in splits:
        if len(splits) == 1 or old == new or old.partition(b"/")[2] == new.partition(b"/")[2] != b"":
            return os.fsdecode(old), os.fsdecode(new)
    return None


def fault_of(path: str) -> str | None:
    """Why a patch may not write `path`."""
    parts = re.split(r"[/\\]", path)
    if path.startswith("/") or ".." in parts or re.match(r"[A-Za-z]:[/\\]", path):
        return "is outside the tree"
    if any(_GIT_FOLDER.fullmatch(_IGNORED_BY_MACOS.sub("", part)) for part in parts):
        return "is inside .git"
    return "is not a file name" if not path or "\0" in path else None
