"""A commit as a change."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pipeline.patching.changes import Change, FileChange
from pipeline.support.errors import BadInput
from pipeline.support.git import Identity, Repository

_AUTHOR = re.compile(rb"^author (.*?) ?<(.*)> (\d+ [+-]\d+)$", re.MULTILINE)


def change_from_commit(repo: Repository, commit: str, mainline: int | None = None) -> Change:
    """The change from a parent to `commit`. For a merge, `mainline` counts the parents from 1."""
    return changes_from_commits(repo, [commit], mainline)[0]


def changes_from_commits(
    repo: Repository, commits: Iterable[str], mainline: int | None = None
) -> list[Change]:
    """With one run of git for all of them."""
    changes = [_without_files(repo, repo.resolve(commit), mainline) for commit in commits]
    listed = _files_of(repo, [f"{each.commit} {each.base or ''}".strip() for each in changes])
    return [replace(change, files=files) for change, files in zip(changes, listed, strict=True)]


def files_between(repo: Repository, old: str, new: str) -> tuple[FileChange, ...]:
    return _files_of(repo, [f"{repo.resolve(new)} {repo.resolve(old)}"])[0]


def _without_files(repo: Repository, commit: str, mainline: int | None) -> Change:
    header, _, message = _in_utf8(repo.read(commit) or b"").partition(b"\n\n")
    parent = _parent(repo, commit, re.findall(r"^parent (\w+)$", header.decode("latin-1"), re.M), mainline)
    found = _AUTHOR.search(header)
    author = Identity(*(part.decode(errors="surrogateescape") for part in found.groups())) if found else None
    subject = message.partition(b"\n")[0].decode(errors="replace").strip()
    return Change(f"{commit[:12]} {subject}", message, author, (), parent, commit)


def _files_of(repo: Repository, pairs: Sequence[str]) -> list[tuple[FileChange, ...]]:
    """Each pair is a commit, and the one to compare it with if there is any."""
    options = ("-r", "-z", "-M", "-l0", "--raw", "--ignore-submodules=none", "--always", "--root")
    listing = repo.run(
        "diff-tree", "--stdin", *options, stdin="".join(f"{each}\n" for each in pairs).encode()
    )
    fields = iter(os.fsdecode(listing).split("\0")[:-1])
    found: list[list[FileChange]] = []
    for field in fields:
        if field.startswith(":"):
            found[-1] += _file_changes(field, fields)
        else:
            found.append([])
    return list(map(tuple, found))


def _file_changes(facts: str, paths: Iterator[str]) -> Iterator[FileChange]:
    old_mode, new_mode, old_blob, new_blob, kind = facts[1:].split()
    old_path = next(paths)
    new_path = next(paths) if kind[0] == "R" else old_path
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
