"""The side that a change was written on: its base commit, and each file before and after it."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from pipeline.patching.changes import Change, FileChange, Hunk
from pipeline.patching.land.diff import apply_as_stated, hunks_between
from pipeline.patching.land.tree import GITLINK, REGULAR, File, Tree, is_regular, read_blob, read_blobs
from pipeline.support.errors import BadInput

_PIN = re.compile(rb"Subproject commit ([0-9a-f]{40}|[0-9a-f]{64})(?:-dirty)?\s*")
_LARGEST_RESULT = 1 << 30


class Baseline:
    def __init__(self, tree: Tree, commit: str) -> None:
        self._tree = tree
        self.commit = commit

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


Versions = tuple[bytes, bytes]


class Originals:
    def __init__(self, tree: Tree, blind: bool = False) -> None:
        self.tree = tree
        self._blind = blind  # use nothing but the patch and the tree, as on a machine without the base
        # A patch's result is often the next one's base, and no repository need hold it.
        self._latest: dict[str, bytes] = {}
        self._named: tuple[str | None, Baseline | None] = (None, None)

    def baseline(self, change: Change) -> Baseline | None:
        """The base that `change` names, if the repository has it."""
        if self._blind and not change.commit:
            return None
        if change.base != self._named[0]:
            commit = change.base if change.commit else change.base and self.tree.repo.find(change.base)
            self._named = (change.base, Baseline(self.tree, commit) if commit else None)
        return self._named[1]

    def versions(self, change: Change, file: FileChange, ours: File | None) -> Versions | None:
        if GITLINK in (file.old_mode, file.new_mode):
            return _pins(change, file)
        if change.commit:
            old, new = (read_blob(self.tree.repo, b) if b else b"" for b in (file.old_blob, file.new_blob))
            return old, new
        for old in self._possible_bases(change, file, ours):
            if (patched := _patched(old, file)) is not None:
                self._check_binary(change, file, patched)
                self._latest[file.new_path or ""] = patched
                return old, patched
        return None

    def hunks(self, change: Change, file: FileChange) -> tuple[Hunk, ...]:
        versions = self.versions(change, file, None) if change.commit and not file.hunks else None
        return hunks_between(*versions) if versions else file.hunks

    def _names(self, blob: str, content: bytes) -> bool:
        """Whether `blob`, perhaps abbreviated, is the id of `content`."""
        return self.tree.id_of(File(REGULAR, content)).startswith(blob)

    def _possible_bases(self, change: Change, file: FileChange, ours: File | None) -> list[bytes]:
        if file.old_path is None:
            return [b""]
        latest = self._latest.get(file.old_path)
        if not file.old_blob:
            baseline = self.baseline(change) if file.hunks else None
            return (
                [old for old in (latest, baseline.read(file.old_path)) if old is not None] if baseline else []
            )
        for old in (ours and ours.content, latest):
            if old is not None and self._names(file.old_blob, old):
                return [old]
        stored = None if self._blind else self.tree.repo.read(file.old_blob)
        return [stored] if stored is not None and self._names(file.old_blob, stored) else []

    def _check_binary(self, change: Change, file: FileChange, patched: bytes) -> None:
        if file.is_binary and file.new_path and file.new_blob and not self._names(file.new_blob, patched):
            raise BadInput(
                f"{change.name}: the binary data for {file.new_path} does not match its index line.",
                "Make the patch again with `git format-patch --binary`.",
            )


def _patched(old: bytes, file: FileChange) -> bytes | None:
    if file.new_path is None and not file.hunks:
        return b""
    if file.binary_delta is not None:
        return apply_delta(old, file.binary_delta)
    return apply_as_stated(old, file.hunks) if file.binary_literal is None else file.binary_literal


def _pins(change: Change, file: FileChange) -> Versions | None:
    if change.commit:
        return (file.old_blob or "").encode(), (file.new_blob or "").encode()
    if not file.hunks:
        return None
    sides = [b"".join(file.hunks[0].before), b"".join(file.hunks[0].after)]
    old, new = (match[1] if (match := _PIN.fullmatch(side)) else b"" for side in sides)
    if bool(old) != bool(file.old_path) or bool(new) != bool(file.new_path):
        raise BadInput(
            f"{change.name}: the submodule {file.new_path or file.old_path} has no full commit id.",
            "Make the patch again with `git format-patch`.",
        )
    return old, new


def apply_delta(old: bytes, delta: bytes) -> bytes | None:
    """None where the delta is damaged or is not for content of this size."""
    stream = iter(delta)
    result = bytearray()
    try:
        old_size, new_size = _size(stream), _size(stream)
        if old_size != len(old) or new_size > _LARGEST_RESULT:
            return None
        for command in stream:
            if command & 0x80:
                offset = _sparse_number(stream, command & 0x0F)
                result += old[offset : offset + (_sparse_number(stream, command >> 4 & 0x07) or 0x10000)]
            else:
                result.extend(islice(stream, command))
            if not command or len(result) > new_size:
                return None
    except StopIteration:
        return None
    return bytes(result) if len(result) == new_size else None


def _size(stream: Iterator[int]) -> int:
    size = shift = 0
    while (byte := next(stream)) & 0x80:
        size |= (byte & 0x7F) << shift
        shift += 7
    return size | byte << shift


def _sparse_number(stream: Iterator[int], present: int) -> int:
    number = 0
    for place in range(4):
        if present >> place & 1:
            number |= next(stream) << 8 * place
    return number
