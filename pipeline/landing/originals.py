"""The side that a change was written on: each file before and after it, where that can be recovered."""

import re

from pipeline.changes import Change, FileChange
from pipeline.errors import BadInput
from pipeline.landing.tree import GITLINK, REGULAR, Entry, File, Tree, list_files, read_blob
from pipeline.merge.binary import apply_delta
from pipeline.merge.hunks import apply_as_stated

_PIN = re.compile(rb"Subproject commit ([0-9a-f]{40}|[0-9a-f]{64})(?:-dirty)?\s*")

Versions = tuple[bytes, bytes]


class Originals:
    def __init__(self, tree: Tree, blind: bool = False) -> None:
        self._tree = tree
        self.blind = blind  # use nothing but the patch and the tree, as on a machine without the base
        # A patch's result is often the next one's base, and no repository need hold it.
        self._latest: dict[str, bytes] = {}
        self._listing: tuple[str | None, dict[str, Entry] | None] = (None, None)

    def base_files(self, change: Change) -> dict[str, Entry] | None:
        """The files of the commit that `change` was written against, if the repository has it."""
        if self.blind and not change.commit:
            return None
        if change.base != self._listing[0]:
            commit = change.base and self._tree.repo.find(change.base)
            self._listing = (change.base, list_files(self._tree.repo, commit) if commit else None)
        return self._listing[1]

    def versions(self, change: Change, file: FileChange, ours: File | None) -> Versions | None:
        if GITLINK in (file.old_mode, file.new_mode):
            return _pins(change, file)
        if change.commit:
            old, new = (read_blob(self._tree.repo, b) if b else b"" for b in (file.old_blob, file.new_blob))
            return old, new
        for old in self._possible_bases(change, file, ours):
            if (patched := _patched(old, file)) is not None:
                self._check_binary(change, file, patched)
                self._latest[file.new_path or ""] = patched
                return old, patched
        return None

    def names(self, blob: str | None, content: bytes) -> bool:
        """Whether `blob`, perhaps abbreviated, is the id of `content`."""
        return bool(blob) and self._tree.id_of(File(REGULAR, content)).startswith(blob or "")

    def _possible_bases(self, change: Change, file: FileChange, ours: File | None) -> list[bytes]:
        if file.old_path is None:
            return [b""]
        latest = self._latest.get(file.old_path)
        if not file.old_blob:
            entry = (self.base_files(change) or {}).get(file.old_path)
            recorded = entry and self._tree.repo.read(entry.id)
            return [old for old in (latest, recorded) if old is not None and entry and file.hunks]
        for old in (ours and ours.content, latest):
            if old is not None and self.names(file.old_blob, old):
                return [old]
        stored = None if self.blind else self._tree.repo.read(file.old_blob)
        return [stored] if stored is not None and self.names(file.old_blob, stored) else []

    def _check_binary(self, change: Change, file: FileChange, patched: bytes) -> None:
        binary = file.binary_literal is not None or file.binary_delta is not None
        if binary and file.new_path and file.new_blob and not self.names(file.new_blob, patched):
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
