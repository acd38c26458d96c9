"""What the parsers hand on, before a tree has settled which files are meant."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.patching.changes import Hunk
from pipeline.support.errors import BadInput
from pipeline.support.git import Identity

MAKE_AGAIN = "Get the patch again from its source, or make it with `git format-patch`."


class Damaged(Exception):
    """A damaged or ambiguous patch. The reader adds the file's name."""

    def __init__(self, index: int, cause: str, next_step: str = MAKE_AGAIN) -> None:
        super().__init__(cause)
        self.index = index  # of the line, from 0
        self.cause = cause
        self.next_step = next_step

    def in_file(self, path: Path, lines_before: int = 0) -> BadInput:
        cause = re.sub(r"(?<=hunk of line )\d+", lambda line: str(int(line[0]) + lines_before), self.cause)
        return BadInput(f"{path}, line {lines_before + self.index + 1}: {cause}.", self.next_step)


class Oddity(Damaged):
    """A sign of a hand edit that loses nothing. It gets a warning, and the patch is taken."""


@dataclass
class Section:
    """The diff of one file."""

    index: int
    old_name: str | None = None  # as written, with any prefix
    new_name: str | None = None
    is_git: bool = False
    created: bool = False
    deleted: bool = False
    renamed: bool = False
    copied: bool = False
    old_mode: str | None = None
    new_mode: str | None = None
    old_blob: str | None = None
    new_blob: str | None = None
    hunks: list[Hunk] = field(default_factory=list)
    literal: bytes | None = None
    delta: bytes | None = None
    # The last hunk was filled up with blank context; this is raised unless the target confirms it.
    cut_short: Damaged | None = None
    oddities: list[Oddity] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [name for name in (self.new_name, self.old_name) if name is not None]


@dataclass
class Patch:
    message: bytes
    author: Identity | None
    sections: list[Section]
    base: str | None = None
    number: tuple[int, int] | None = None  # from [PATCH 2/5]
    # Signs that something is missing. Quilt lets them pass, so in its series they only warn.
    doubts: list[Damaged] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)  # DEP-3's, wherever in the file they stand


def excerpt(line: bytes) -> str:
    return repr(line.rstrip(b"\r\n")[:60].decode(errors="replace"))
