"""A commit as a change."""

import os
import re
from collections.abc import Iterator

from pipeline.patching.changes import Change, FileChange
from pipeline.support.errors import BadInput
from pipeline.support.git import Identity, Repository

_AUTHOR = re.compile(rb"^author (.*?) ?<(.*)> (\d+ [+-]\d+)$", re.MULTILINE)


def change_from_commit(repo: Repository, commit: str, mainline: int | None = None) -> Change:
    """The change from a parent to `commit`. For a merge, `mainline` counts the parents from 1."""
    commit = repo.resolve(commit)
    raw = repo.read(commit) or b""
    header, _, message = _in_utf8(raw).partition(b"\n\n")
    parent = _parent(repo, commit, re.findall(r"^parent (\w+)$", header.decode("latin-1"), re.M), mainline)
    found = _AUTHOR.search(header)
    author = Identity(*(part.decode(errors="surrogateescape") for part in found.groups())) if found else None
    subject = message.partition(b"\n")[0].decode(errors="replace").strip()
    files = files_between(repo, parent or repo.text("hash-object", "-t", "tree", "--stdin"), commit)
    return Change(f"{commit[:12]} {subject}", message, author, files, parent, commit)


def files_between(repo: Repository, old: str, new: str) -> tuple[FileChange, ...]:
    listing = repo.run("diff-tree", "-r", "-z", "-M", "-l0", "--raw", "--ignore-submodules=none", old, new)
    return tuple(_file_changes(iter(os.fsdecode(listing).split("\0")[:-1])))


def _file_changes(fields: Iterator[str]) -> Iterator[FileChange]:
    for facts in fields:
        old_mode, new_mode, old_blob, new_blob, kind = facts[1:].split()
        old_path = next(fields)
        new_path = next(fields) if kind[0] == "R" else old_path
        if kind in ("D", "T"):
            yield FileChange(old_path, None, old_mode=old_mode, old_blob=old_blob)
        if kind in ("A", "T"):
            yield FileChange(None, new_path, new_mode=new_mode, new_blob=new_blob)
        if kind[0] in "MR":
            yield FileChange(old_path, new_path, old_mode, new_mode, old_blob, new_blob)


def _parent(repo: Repository, commit: str, parents: list[str], mainline: int | None) -> str | None:
    if len(parents) > 1 and mainline is None:
        raise BadInput(f"{commit[:12]} is a merge.", "Name the parent to compare with, such as --mainline 1.")
    if mainline is not None and not 1 <= mainline <= len(parents):
        raise BadInput(f"{commit[:12]} has no parent {mainline}.", f"It has {len(parents)}.")
    parent = parents[(mainline or 1) - 1] if parents else None
    if parent and repo.read(parent) is None:
        raise BadInput(
            f"The parent of {commit[:12]} is not in this shallow clone, so its change is unknown.",
            "Run `git fetch --deepen=1`.",
        )
    return parent


def _in_utf8(raw: bytes) -> bytes:
    declared = re.search(rb"^encoding (\S+)$", raw.partition(b"\n\n")[0], re.MULTILINE)
    try:
        return raw.decode(declared[1].decode()).encode() if declared else raw
    except (LookupError, UnicodeError):
        return raw
