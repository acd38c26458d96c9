"""A change as the engine takes it, whether it came from a patch file or from a commit."""

from dataclasses import dataclass

from pipeline.support.git import Identity


@dataclass(frozen=True)
class Hunk:
    old_start: int
    new_start: int
    # Each starts with b" ", b"-" or b"+", and keeps its line ending; a last line without one has none.
    lines: tuple[bytes, ...]
    heading: bytes = b""  # the text after the second @@

    @property
    def before(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"+"]

    @property
    def after(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] != b"-"]

    @property
    def removed(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] == b"-"]

    @property
    def added(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] == b"+"]


@dataclass(frozen=True)
class FileChange:
    old_path: str | None  # None where the file is new; paths are os.fsdecode'd
    new_path: str | None  # None where it is deleted
    old_mode: str | None = None  # "100644", "100755", "120000" or "160000"; None where not stated
    new_mode: str | None = None
    old_blob: str | None = None  # object ids, perhaps abbreviated, perhaps absent from the repository
    new_blob: str | None = None
    hunks: tuple[Hunk, ...] = ()
    binary_literal: bytes | None = None  # the whole new content
    binary_delta: bytes | None = None  # a git delta against the old content
    is_copy: bool = False  # old_path stays

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def edits(self) -> tuple[object, ...]:
        """What it does, without the line numbers and object ids that other patches shift."""
        mode = self.new_mode if self.new_mode != self.old_mode else None
        return self.old_path, self.new_path, mode, tuple(hunk.lines for hunk in self.hunks) or self.new_blob

    @property
    def is_binary(self) -> bool:
        return self.binary_literal is not None or self.binary_delta is not None


@dataclass(frozen=True)
class Change:
    name: str
    message: bytes
    author: Identity | None
    files: tuple[FileChange, ...]
    base: str | None = None  # the commit it was written against, where recorded
    commit: str | None = None  # the commit it was taken from; its files then have full blob ids
    origin: str = ""  # what its file says about where it is from, and its message does not
