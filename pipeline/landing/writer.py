"""Writing all commits of a landing through one `git fast-import`."""

import os
import re
from collections.abc import Mapping
from typing import BinaryIO

from pipeline.changes import Change
from pipeline.git import TOOL_IDENTITY, Identity, Repository
from pipeline.landing.tree import GITLINK, File

_REF = b"refs/torchfork/landing"  # fast-import needs a name; it is reset before the end, so never written
# On a file system that ignores case, fast-import would otherwise take a.h and A.h for one file.
_SETTINGS = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.ignoreCase", "GIT_CONFIG_VALUE_0": "false"}


class CommitWriter:
    def __init__(self, repo: Repository, parent: str, committer: Identity, spool: BinaryIO) -> None:
        self._repo = repo
        self._committer = committer
        self._spool = spool  # a file, so that memory does not grow with the series
        self._count = 0
        spool.write(b"feature done\nreset %s\nfrom %s\n" % (_REF, parent.encode()))

    def add(self, change: Change, files: Mapping[str, File | None]) -> None:
        self._count += 1
        write = self._spool.write
        write(b"commit %s\nmark :%d\n" % (_REF, self._count))
        write(b"author %s\n" % _signature(change.author or TOOL_IDENTITY))
        write(b"committer %s\n" % _signature(self._committer))
        message = change.message.replace(b"\0", b"").rstrip(b"\n") or os.fsencode(change.name)
        write(_data(message + b"\n"))
        # Deletions go first, so that a file can take a folder's place and the reverse.
        for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
            if file is None:
                write(b"D %s\n" % _quoted(path))
            elif file.mode == GITLINK:
                write(b"M 160000 %s %s\n" % (file.content, _quoted(path)))
            else:
                write(b"M %s inline %s\n" % (file.mode.encode(), _quoted(path)) + _data(file.content))
        write(b"\nget-mark :%d\n" % self._count)

    def finish(self) -> list[str]:
        """Write the commits and return their ids, in order."""
        if not self._count:
            return []
        self._spool.write(b"reset %s\n\ndone\n" % _REF)
        self._spool.seek(0)
        arguments = ("fast-import", "--quiet", "--date-format=raw-permissive")
        return self._repo.run(*arguments, stdin=self._spool, env=_SETTINGS).decode().split()


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _signature(who: Identity) -> bytes:
    name, email = (re.sub(r"[<>\n\0]", "", text).strip() for text in (who.name, who.email))
    date = who.date if re.fullmatch(r"\d+ [+-]\d+", who.date) else TOOL_IDENTITY.date
    return f"{name or email or TOOL_IDENTITY.name} <{email}> {date}".encode(errors="surrogateescape")


def _quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda match: b"\\%03o" % match[0][0], os.fsencode(path))
