"""A commit's files in memory, changed as patches land. Contents are read on demand."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from pipeline.patching.changes import Change
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository

REGULAR, GITLINK = "100644", "160000"
_BYTES_SNIFFED = 8000  # as in git
# Every spelling that NTFS or HFS+ takes for .git.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE | re.DOTALL)
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_MODES = {"100644", "100755", "120000", "160000"}


class TreeEntry(NamedTuple):
    mode: str
    id: str


class File(NamedTuple):
    mode: str
    content: bytes  # of a submodule: its commit id


def is_regular(mode: str) -> bool:
    return mode.startswith("100")


def folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


class Tree:
    def __init__(self, repo: Repository, commit: str) -> None:
        self.repo = repo
        self.commit = commit
        self.entries = list_files(repo, commit)
        self.written: dict[str, File] = {}

    def __contains__(self, path: str) -> bool:
        return path in self.entries

    def get(self, path: str) -> File | None:
        if path in self.written:
            return self.written[path]
        if (entry := self.entries.get(path)) is None:
            return None
        return File(
            entry.mode, entry.id.encode() if entry.mode == GITLINK else read_blob(self.repo, entry.id)
        )

    def id_of(self, file: File) -> str:
        if file.mode == GITLINK:
            return file.content.decode()
        algorithm = "sha1" if len(self.commit) == 40 else "sha256"
        header = b"blob %d\0" % len(file.content)
        return hashlib.new(algorithm, header + file.content, usedforsecurity=False).hexdigest()

    def update(self, files: Mapping[str, File | None]) -> None:
        for path, file in files.items():
            if (file is not None) != (path in self.entries):
                self.folders.update(dict.fromkeys(folders_of(path), 1 if file else -1))
            if file:
                self.written[path] = file
                self.entries[path] = TreeEntry(file.mode, self.id_of(file))
            else:
                self.written.pop(path, None)
                self.entries.pop(path, None)

    @cached_property
    def folders(self) -> Counter[str]:
        """How many files each folder holds, at any depth."""
        return Counter(folder for path in self.entries for folder in folders_of(path))


def list_files(repo: Repository, revision: str) -> dict[str, TreeEntry]:
    files = {}
    for row in os.fsdecode(repo.run("ls-tree", "-r", "-z", "--full-tree", revision)).split("\0")[:-1]:
        facts, _, path = row.partition("\t")
        files[path] = TreeEntry(facts[:6], facts.rpartition(" ")[2])
    return files


def read_blob(repo: Repository, blob: str) -> bytes:
    content = repo.read(blob)
    if content is None:
        raise BadInput(f"{repo.git_dir} lacks the object {blob}.", "Fetch it in full, or run `git fsck`.")
    return content


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:_BYTES_SNIFFED]


def is_text(file: File) -> bool:
    return is_regular(file.mode) and not is_binary(file.content)


def contents(tree: Tree, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    """The regular files among `paths`, read in bulk."""
    stored = {}
    for path in paths:
        if path in tree.written:
            yield path, tree.written[path].content
        elif path in tree and is_regular(tree.entries[path].mode):
            stored[path] = tree.entries[path].id
    yield from zip(stored, read_blobs(tree.repo, stored.values()), strict=True)


def read_blobs(repo: Repository, blobs: Iterable[str]) -> Iterator[bytes]:
    """A blob that the repository lacks reads as empty. Batches grow, since most searches end early."""
    remaining, size = iter(blobs), 250
    while batch := list(islice(remaining, size)):
        output = repo.run("cat-file", "--batch=%(objectsize)", "--buffer", stdin="\n".join(batch).encode())
        position, size = 0, min(size * 4, 1000)
        for _ in batch:
            start = output.index(b"\n", position) + 1
            header = output[position : start - 1]
            position = start + int(header) + 1 if header.isdigit() else start
            yield output[start : max(start, position - 1)]


def check_paths(change: Change) -> None:
    for file in change.files:
        for path in (file.old_path, file.new_path):
            if path is not None:
                check_entry(change.name, path, file.new_mode)


def check_entry(source: str, path: str, mode: str | None) -> None:
    parts = re.split(r"[/\\]", _IGNORED_BY_HFS.sub("", path))
    malformed = "\0" in path or {"", "."}.intersection(path.split("/"))
    if malformed or any(part == ".." or _GIT_FOLDER.fullmatch(part) for part in parts):
        raise BadInput(
            f"{source}: the path {path!r} is outside the tree or inside .git.",
            "Correct the path, or leave that file out.",
        )
    if mode is not None and mode not in _MODES:
        raise BadInput(f"{source}: git has no file mode {mode!r}.", "Use 100644 or 100755.")
