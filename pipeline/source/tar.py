"""A tarball as a git tree. Nothing is unpacked, so no member can write anywhere."""

import lzma
import os
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from pipeline.errors import BadInput
from pipeline.git import TOOL_IDENTITY, Repository

_Entries = dict[tuple[str, ...], tuple[str, int]]  # path to mode and fast-import mark
_SCRATCH_REF = "refs/torchfork/importing"


def tree_of_tarball(repo: Repository, tarball: Path, origin: str) -> str:
    """Its files, without the folder that holds them all, if there is one."""
    with tempfile.TemporaryFile(dir=repo.git_dir) as stream:
        try:
            entries = _write_blobs(tarball, stream, origin)
        except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise BadInput(
                f"{origin} is not a whole tarball: {str(error).splitlines()[0]}",
                "Give a .tar, .tar.gz, .tar.bz2 or .tar.xz file.",
            ) from error
        if not entries:
            raise BadInput(f"{origin} holds no files.", "Give a tarball of PyTorch's source.")
        wrapped = len({path[0] for path in entries}) == 1 and all(len(path) > 1 for path in entries)
        stream.write(f"commit {_SCRATCH_REF}\ncommitter {TOOL_IDENTITY}\ndata 0\n".encode())
        for path, (mode, mark) in entries.items():
            stream.write(b"M %s :%d %s\n" % (mode.encode(), mark, _quoted("/".join(path[wrapped:]))))
        stream.seek(0)
        repo.run("-c", "pack.compression=1", "fast-import", "--quiet", "--force", "--depth=0", stdin=stream)
    return repo.resolve(_SCRATCH_REF, "tree")


def _write_blobs(tarball: Path, stream: BinaryIO, origin: str) -> _Entries:
    entries: _Entries = {}
    with tarfile.open(tarball) as archive:
        for mark, member in enumerate(archive, 1):
            path = PurePosixPath(member.name)
            if path.is_absolute() or ".." in path.parts:
                raise BadInput(f"{origin} holds {member.name!r}, outside its own folder.", "Do not use it.")
            if ".git" in map(str.lower, path.parts):
                continue
            if member.issym():
                mode, content = "120000", os.fsencode(member.linkname)
            elif member.islnk() and (linked := entries.get(PurePosixPath(member.linkname).parts)):
                entries[path.parts] = linked
                continue
            elif file := archive.extractfile(member):
                mode, content = "100755" if member.mode & 0o100 else "100644", file.read()
            else:
                continue
            stream.write(b"blob\nmark :%d\ndata %d\n%s\n" % (mark, len(content), content))
            entries[path.parts] = (mode, mark)
    return entries


def _quoted(path: str) -> bytes:
    return b'"%s"' % os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
