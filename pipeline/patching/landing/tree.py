"""A commit's files in memory, changed as patches land. Contents are read on demand."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from pipeline.support.errors import BadInput
from pipeline.support.git import Repository

REGULAR, GITLINK = "100644", "160000"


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
