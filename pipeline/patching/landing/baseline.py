"""How the target differs from the commit that a change was written against."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from pipeline.patching.landing.tree import Tree, is_regular
from pipeline.support.git import Repository


class Baseline:
    def __init__(self, tree: Tree, commit: str, guessed: bool = False) -> None:
        self._tree = tree
        self.commit = commit
        self.guessed = guessed  # the patch names no base; this commit holds its old file

    @cached_property
    def changed(self) -> dict[str, tuple[str | None, str | None]]:
        """For each regular file that differs: its blob in the base and in the target."""
        arguments = ("diff-tree", "-r", "-z", "--no-renames", self.commit, self._tree.commit)
        fields = os.fsdecode(self._tree.repo.run(*arguments)).split("\0")
        changed = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = facts[1:].split()
            changed[path] = (old if is_regular(old_mode) else None, new if is_regular(new_mode) else None)
        return changed

    @cached_property
    def added(self) -> list[str]:
        return [path for path, (old, new) in self.changed.items() if new and not old and path in self._tree]

    @cached_property
    def deleted(self) -> list[str]:
        return [path for path, (old, new) in self.changed.items() if old and not new]

    def read(self, path: str) -> bytes | None:
        return self._tree.repo.read(f"{self.commit}:{path}")

    def old_contents(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        blobs = {path: blob for path in paths if (blob := self.changed[path][0])}
        return zip(blobs, read_blobs(self._tree.repo, blobs.values()), strict=True)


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
    remaining, size = iter(blobs), 50
    while batch := list(islice(remaining, size)):
        output = repo.run("cat-file", "--batch=%(objectsize)", "--buffer", stdin="\n".join(batch).encode())
        position, size = 0, min(size * 4, 1000)
        for _ in batch:
            start = output.index(b"\n", position) + 1
            header = output[position : start - 1]
            position = start + int(header) + 1 if header.isdigit() else start
            yield output[start : max(start, position - 1)]
