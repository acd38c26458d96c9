"""Writing many files and commits through one `git fast-import`, where a process for each would be slow."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

from pipeline.support.git import TOOL_IDENTITY, Identity, Repository

# A mode, and an object's id or what `FastImport.blob` returned. Mode 040000 at path "" is a whole tree.
TreeEntry = tuple[str, str]

_REF = b"refs/torchfork/importing"  # fast-import needs a name; it is reset before the end, so never written


@contextmanager
def fast_import(repo: Repository, parent: str | None) -> Iterator["FastImport"]:
    # A file, so that memory does not grow with the input; beside the objects, since /tmp may be small.
    with tempfile.TemporaryFile(dir=repo.git_dir) as spool:
        yield FastImport(repo, parent, spool)


class FastImport:
    """A row of commits on top of `parent`. Nothing is written before `finish`, and no ref moves."""

    def __init__(self, repo: Repository, parent: str | None, spool: BinaryIO) -> None:
        self._repo = repo
        self._spool = spool
        self._marks = 0
        self.start_from(parent)

    def start_from(self, parent: str | None) -> None:
        """The next commit goes on top of this one, and not of the last."""
        self._spool.write(b"reset %s\n" % _REF + (b"from %s\n" % parent.encode() if parent else b""))

    def blob(self, content: bytes) -> str:
        self._marks += 1
        self._spool.write(b"blob\nmark :%d\n" % self._marks + _data(content))
        return f":{self._marks}"

    def commit(
        self,
        message: bytes,
        entries: Mapping[str, TreeEntry | None],
        author: Identity = TOOL_IDENTITY,
        committer: Identity = TOOL_IDENTITY,
    ) -> None:
        """`entries` has the paths that change; None deletes."""
        self._marks += 1
        write = self._spool.write
        write(b"commit %s\nmark :%d\n" % (_REF, self._marks))
        write(b"author %s\ncommitter %s\n" % (_signature(author), _signature(committer)) + _data(message))
        # Deletions go first, so that a file can take a folder's place and the reverse.
        for path, entry in sorted(entries.items(), key=lambda item: item[1] is not None):
            write(b"%s %s\n" % (f"M {entry[0]} {entry[1]}".encode() if entry else b"D", _quoted(path)))
        write(b"\nget-mark :%d\n" % self._marks)

    def finish(self) -> list[str]:
        """The commits' ids, in order. To write more afterwards, call `start_from`."""
        if not self._marks:
            return []
        self._spool.write(b"reset %s\n\ndone\n" % _REF)
        self._spool.seek(0)
        # On a file system that ignores case, a.h and A.h would otherwise be taken for one file.
        settings = ["-c", "core.ignoreCase=false", "-c", "pack.compression=1"]
        # Its only deltas are against the blob before, which is seldom of the same file.
        options = ["--quiet", "--done", "--date-format=raw-permissive", "--depth=0"]
        commits = self._repo.text(*settings, "fast-import", *options, stdin=self._spool).split()
        self._spool.seek(0)
        self._spool.truncate()
        self._marks = 0
        return commits


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _signature(who: Identity) -> bytes:
    name, email = (re.sub(r"[<>\n\0]", "", text).strip() for text in (who.name, who.email))
    date = who.date if re.fullmatch(r"\d+ [+-]\d+", who.date) else TOOL_IDENTITY.date
    return f"{name or email or TOOL_IDENTITY.name} <{email}> {date}".encode(errors="surrogateescape")


def _quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
