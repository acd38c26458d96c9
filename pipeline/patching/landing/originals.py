"""The side that a change was written on: its base commit, and each file before and after it."""

import re

from pipeline.patching.changes import Change, FileChange, Hunk
from pipeline.patching.landing.baseline import Baseline
from pipeline.patching.landing.tree import GITLINK, REGULAR, File, Tree, read_blob
from pipeline.patching.merge.binary import apply_delta
from pipeline.patching.merge.hunks import apply_as_stated, hunks_between
from pipeline.support.errors import BadInput

_PIN = re.compile(rb"Subproject commit ([0-9a-f]{40}|[0-9a-f]{64})(?:-dirty)?\s*")
_COMMITS_SEARCHED_FOR_A_BASE = 50_000  # a count, so that the result does not depend on the machine

Versions = tuple[bytes, bytes]


class Originals:
    def __init__(self, tree: Tree, blind: bool = False) -> None:
        self._tree = tree
        self._blind = blind  # use nothing but the patch and the tree, as on a machine without the base
        # A patch's result is often the next one's base, and no repository need hold it.
        self._latest: dict[str, bytes] = {}
        self._named: tuple[str | None, Baseline | None] = (None, None)
        self._guesses: list[Baseline | None] = []

    def baseline(self, change: Change, guess: bool = False) -> Baseline | None:
        """The base that `change` names, if the repository has it; with `guess`, else one that fits it."""
        if self._blind and not change.commit:
            return None
        if change.base != self._named[0]:
            commit = change.base if change.commit else change.base and self._tree.repo.find(change.base)
            self._named = (change.base, Baseline(self._tree, commit) if commit else None)
        if self._named[1] or not guess:
            return self._named[1]
        if not self._guesses:  # once: the patches of a series share their base
            self._guesses.append(self._guessed_baseline(change))
        return self._guesses[0]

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

    def hunks(self, change: Change, file: FileChange) -> tuple[Hunk, ...]:
        versions = self.versions(change, file, None) if change.commit and not file.hunks else None
        return hunks_between(*versions) if versions else file.hunks

    def _names(self, blob: str, content: bytes) -> bool:
        """Whether `blob`, perhaps abbreviated, is the id of `content`."""
        return self._tree.id_of(File(REGULAR, content)).startswith(blob)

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
        stored = None if self._blind else self._tree.repo.read(file.old_blob)
        return [stored] if stored is not None and self._names(file.old_blob, stored) else []

    def _check_binary(self, change: Change, file: FileChange, patched: bytes) -> None:
        if file.is_binary and file.new_path and file.new_blob and not self._names(file.new_blob, patched):
            raise BadInput(
                f"{change.name}: the binary data for {file.new_path} does not match its index line.",
                "Make the patch again with `git format-patch --binary`.",
            )

    def _guessed_baseline(self, change: Change) -> Baseline | None:
        """The first commit that had one of the patch's old files."""
        repo = self._tree.repo
        file = next(
            (f for f in change.files if f.old_path and f.old_blob and repo.find(f.old_blob, "blob")), None
        )
        if file is None:
            return None
        recent = repo.run(
            "rev-list", f"--max-count={_COMMITS_SEARCHED_FOR_A_BASE}", "--all", self._tree.commit
        )
        search = ("log", "--format=%H", "--no-walk=unsorted", "--stdin", f"--find-object={file.old_blob}")
        done = repo.attempt(*search, "--", f":(literal){file.old_path}", stdin=recent)
        for commit in reversed(done.stdout.decode().split()):
            if self._names(file.old_blob or "", repo.read(f"{commit}:{file.old_path}") or b""):
                return Baseline(self._tree, commit, guessed=True)
        return None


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
