"""The diff of one file, from git or from plain `diff -u`."""

import hashlib
import os
import re
from dataclasses import replace
from datetime import datetime

from pipeline.patching.patchfile.binary import read_binary
from pipeline.patching.patchfile.hunks import new_text, old_text, read_hunks
from pipeline.patching.patchfile.names import git_names, name_and_time, unquote
from pipeline.patching.patchfile.parsed import Damaged, Oddity, Section, excerpt

WITH_BINARY = "Make the patch again with `git format-patch` or `git diff --binary`."

_GIT_FIELD = re.compile(
    rb"(old mode|new mode|deleted file mode|new file mode|(?:copy|rename) (?:from|to)"
    rb"|(?:dis)?similarity index|index) (.*?)\r?\n"
)
_INDEX = re.compile(rb"([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})(?: (\d+))? *")
_PIN = re.compile(rb"Subproject commit ([0-9a-f]{40,64})(?:-dirty)?\n?")
_NEAR_EPOCH = re.compile(rb"(19(?:69-12-31|70-01-01) \d\d:\d\d:\d\d)(?:\.0+)? ?([+-]\d\d:?\d\d)?")
_SUBMODULE = "160000"


def starts_section(lines: list[bytes], at: int) -> bool:
    return lines[at].startswith(b"diff --git ") or _has_names(lines, at) or _has_new_name_first(lines, at)


def read_section(lines: list[bytes], at: int) -> tuple[Section, int]:
    section = Section(at, is_git=lines[at].startswith(b"diff --git "))
    if section.is_git:
        at = _read_git_header(lines, at, section)
    following = lines[at] if at < len(lines) else b""
    if _has_names(lines, at) or _has_new_name_first(lines, at):
        at = _read_text(lines, at, section)
    elif following.rstrip() == b"GIT binary patch":
        at = read_binary(lines, at + 1, section)
    elif following.startswith((b"Binary files ", b"Files ")):
        if not (section.deleted and section.old_blob):  # a deletion needs no data
            raise Damaged(at, "a binary file changes, but the patch does not hold its data", WITH_BINARY)
        at += 1
    else:
        _require_no_content(section)
    if not section.names:
        raise Damaged(section.index, "the file's name cannot be told from this line")
    if _SUBMODULE in (section.old_mode, section.new_mode):
        _take_pins(section)
    elif section.created and section.hunks:
        _restore_returns(section)
    return section, at


def _has_names(lines: list[bytes], at: int) -> bool:
    return at + 1 < len(lines) and lines[at].startswith(b"--- ") and lines[at + 1].startswith(b"+++ ")


def _has_new_name_first(lines: list[bytes], at: int) -> bool:
    """A hand edit has lost the `---` line, or put it second."""
    if at >= len(lines) or not re.match(rb"\+\+\+ \S", lines[at]):
        return False
    following = (line for line in lines[at + 1 : at + 3] if not line.startswith(b"--- "))
    return next(following, b"").startswith(b"@@ -")


def _read_git_header(lines: list[bytes], at: int, section: Section) -> int:
    both = lines[at][len(b"diff --git ") :].rstrip(b"\r\n")
    if b" " not in both and b"".join(lines[at + 1 : at + 2]).startswith(b"b/"):
        section.oddities.append(Oddity(at, "this header is wrapped over two lines"))
        at += 1
        both += b" " + lines[at].rstrip(b"\r\n")
    section.old_name, section.new_name = git_names(both, at) or (None, None)
    moved: dict[bytes, str] = {}
    at += 1
    while at < len(lines) and (field := _GIT_FIELD.match(lines[at])):
        key, value = field.groups()
        if key == b"index":
            _read_index(value, at, section)
        elif key in (b"old mode", b"deleted file mode"):
            section.old_mode, section.deleted = _mode(value, at), key != b"old mode"
        elif key in (b"new mode", b"new file mode"):
            section.new_mode, section.created = _mode(value, at), key != b"new mode"
        elif key.startswith((b"copy", b"rename")):
            section.copied, section.renamed = key.startswith(b"copy"), key.startswith(b"rename")
            moved[key.split()[1]] = unquote(value, at)
        at += 1
    if len(moved) == 1:
        raise Damaged(section.index, "this rename or copy names only one of its two files")
    if moved:
        # These lines have no prefix. Give them the header's, so that -p counts as for other files.
        bare = os.fsdecode(both) == " ".join(moved.values()) or section.old_name == moved[b"from"]
        section.old_name = ("" if bare else "a/") + moved[b"from"]
        section.new_name = ("" if bare else "b/") + moved[b"to"]
    return at


def _read_index(value: bytes, at: int, section: Section) -> None:
    if not (index := _INDEX.fullmatch(value)):
        raise Damaged(at, f"{excerpt(value)} is not a pair of object ids")
    section.old_blob, section.new_blob = (
        blob.decode() if blob.strip(b"0") else None for blob in index.group(1, 2)
    )
    if index[3]:
        section.old_mode = section.new_mode = _mode(index[3], at)


def _mode(text: bytes, at: int) -> str:
    mode = text.strip().decode(errors="replace")
    if re.fullmatch("100[0-7]{3}", mode):
        return "100755" if int(mode, 8) & 0o100 else "100644"
    if mode not in ("120000", _SUBMODULE):
        raise Damaged(at, f"{mode!r} is not the mode of a file, link or submodule")
    return mode


def _read_text(lines: list[bytes], at: int, section: Section) -> int:
    old_at, new_at = at, at + 1
    if lines[at].startswith(b"+++ "):
        old_at, new_at = at + lines[at + 1].startswith(b"--- "), at
        section.oddities.append(Oddity(at, "no `---` line stands above this one"))
    (old, old_time), (new, new_time) = (name_and_time(lines[index], index) for index in (old_at, new_at))
    for index, name, stated in ((old_at, old, section.old_name), (new_at, new, section.new_name)):
        if name and stated and name.split("/", 1)[-1] != stated.split("/", 1)[-1]:
            cause = f"this line names {name!r}, but the header above it names {stated!r}"
            if section.renamed or section.copied:
                raise Damaged(index, cause)
            # Packagers move a patch into a folder by editing these two lines. The tree settles the level.
            section.old_name, section.new_name, section.is_git = None, None, False
            section.oddities.append(Oddity(index, f"{cause}, which is passed over"))
            break
    section.old_name, section.new_name = section.old_name or old, section.new_name or new
    end = read_hunks(lines, max(old_at, new_at) + 1, section, strip_returns=lines[new_at].endswith(b"\r\n"))
    if not section.hunks:
        raise Damaged(at + 1, "no hunk follows these file names")
    had_text, has_text = (any(map(side, section.hunks)) for side in (old_text, new_text))
    section.created |= old is None or (_means_absent(old_time) and not had_text)
    section.deleted |= new is None or (_means_absent(new_time) and not has_text)
    if (section.created and had_text) or (section.deleted and has_text):
        state = "new" if section.created else "deleted"
        raise Damaged(at, f"the file is said to be {state}, but its hunks do not agree")
    return end


def _means_absent(time: bytes) -> bool:
    """`diff -N` dates a missing file at the epoch, in local time."""
    if found := _NEAR_EPOCH.match(time):
        try:
            return not found[2] or not datetime.fromisoformat((found[1] + found[2]).decode()).timestamp()
        except ValueError:
            return False
    return bool(re.match(rb"\(nonexistent\)|Thu Jan +0?1 .* 1970|Wed Dec 31 .* 1969", time))


def _require_no_content(section: Section) -> None:
    """A header alone is whole only for an empty file, a pure move or a new mode."""
    if section.created:
        whole = _is_blob(b"", section.new_blob or "")
    elif section.deleted:
        whole = True
    else:
        changed = section.renamed or section.copied or section.old_mode != section.new_mode
        whole = changed and section.old_blob == section.new_blob
    if not whole:
        raise Damaged(section.index, "this file's header is not followed by its changes")


def _take_pins(section: Section) -> None:
    """The hunk has the full commit ids, which the index line may cut short."""
    for hunk in section.hunks:
        old, new = _PIN.fullmatch(old_text(hunk)), _PIN.fullmatch(new_text(hunk))
        if not (old or section.created) or not (new or section.deleted):
            raise Damaged(section.index, "this submodule's change does not name its commits")
        section.old_blob = old[1].decode() if old else None
        section.new_blob = new[1].decode() if new else None


def _restore_returns(section: Section) -> None:
    """A patch saved with CRLF hides whether a new file has CRLF itself. Its id tells."""
    hunk, blob = section.hunks[0], section.new_blob or ""
    content = new_text(hunk)
    if not _is_blob(content, blob) and _is_blob(content.replace(b"\n", b"\r\n"), blob):
        section.hunks[0] = replace(hunk, lines=tuple(line.replace(b"\n", b"\r\n") for line in hunk.lines))


def _is_blob(content: bytes, blob: str) -> bool:
    stored = b"blob %d\0%s" % (len(content), content)
    return any(digest(stored).hexdigest().startswith(blob) for digest in (hashlib.sha1, hashlib.sha256))
