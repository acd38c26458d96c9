"""Changing several files of a project at once.

The whole change goes into a journal first. After a kill, the next run that loads the project finishes it.
"""

import hashlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec

from pipeline.project.document import Section
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.files import delete_drafts, key_of, locked, write_atomically
from pipeline.support.folders import home

JOURNAL = ".torchfork-journal"

Contents = Mapping[str, bytes | None]  # by path within the project; None where there is no file


class _Write(Section, frozen=True):
    path: str
    was: str | None  # sha256
    content: bytes | None

    def __post_init__(self) -> None:
        parts = PurePosixPath(self.path).parts
        if ".." in parts or not (self.path == "fork.yaml" or parts[:1] == ("patches",)):
            raise ValueError(f"{self.path} is no file of a project")


class _Journal(Section, frozen=True):
    format: Literal[1]
    writes: tuple[_Write, ...]


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def write_together(root: Path, old: Contents, new: Contents) -> None:
    """Write all of `new` or none of it, provided that the files still hold `old`."""
    # In this order the lists never name a file that is not there.
    paths = sorted(new, key=lambda path: (new[path] is None, path == "fork.yaml", path.endswith("set.yaml")))
    writes = tuple(_Write(path, _digest(old[path]), new[path]) for path in paths)
    with _lock(root):
        for path, content in old.items():
            if content_of(root / path) != content:
                raise BadInput(f"{root / path} changed while torchfork worked.", "Run the command again.")
        write_atomically(root / JOURNAL, msgspec.json.encode(_Journal(1, writes)))
        try:
            for path in paths:
                _put(root / path, new[path])
        except BaseException:
            for path in reversed(paths):
                _put(root / path, old[path])
            (root / JOURNAL).unlink()
            raise
        (root / JOURNAL).unlink()


def finish_interrupted(root: Path) -> None:
    if not (root / JOURNAL).exists():
        return
    with _lock(root):
        if (journal := content_of(root / JOURNAL)) is None:  # its writer was alive, and is done
            return
        advice = f"Check `git status`, set the files right, and delete {root / JOURNAL}."
        try:
            writes = msgspec.json.decode(journal, type=_Journal).writes
        except msgspec.MsgspecError as error:
            raise BadInput(f"The journal of an interrupted run is damaged: {error}.", advice) from error
        for write in writes:
            if not (root / write.path).resolve().is_relative_to(root.resolve()):
                raise BadInput(f"The journal of an interrupted run names {write.path}, a link.", advice)
            if _digest(content_of(root / write.path)) not in (write.was, _digest(write.content)):
                raise BadInput(f"{write.path} was edited after a run that wrote it was interrupted.", advice)
        for write in writes:
            _put(root / write.path, write.content)
        delete_drafts(root / "patches")
        delete_drafts(root, below="")
        (root / JOURNAL).unlink()
        say("Finished writing the files of an interrupted run.")


def _lock(root: Path) -> AbstractContextManager[None]:
    return locked(home("locks", f"journal-{key_of(root.resolve())}"), str(root))


def _put(path: Path, content: bytes | None) -> None:
    if content_of(path) == content:
        return
    if content is not None:
        write_atomically(path.resolve(), content)
        return
    path.unlink()
    with suppress(OSError):
        path.parent.rmdir()


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()
