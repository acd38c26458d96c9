"""A tarball as a git tree. Nothing is unpacked, so no member can write anywhere."""

import lzma
import os
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from pipeline.support.errors import BadInput
from pipeline.support.fast_import import FastImport, TreeEntry, fast_import
from pipeline.support.git import Repository

_Entries = dict[tuple[str, ...], TreeEntry]  # by the parts of the path


def tree_of_tarball(repo: Repository, tarball: Path, origin: str) -> str:
    """Its files, without the folder that holds them all, if there is one."""
    with fast_import(repo, None) as writer:
        try:
            entries = _write_blobs(tarball, writer, origin)
        except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise BadInput(
                f"{origin} is not a whole tarball: {str(error).splitlines()[0]}",
                "Give a .tar, .tar.gz, .tar.bz2 or .tar.xz file.",
            ) from error
        if not entries:
            raise BadInput(f"{origin} holds no files.", "Give a tarball of PyTorch's source.")
        wrapped = len({path[0] for path in entries}) == 1 and all(len(path) > 1 for path in entries)
        writer.commit(b"", {"/".join(path[wrapped:]): entry for path, entry in entries.items()})
        return repo.resolve(writer.finish()[0], "tree")


def _write_blobs(tarball: Path, writer: FastImport, origin: str) -> _Entries:
    entries: _Entries = {}
    with tarfile.open(tarball) as archive:
        for member in archive:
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
            entries[path.parts] = (mode, writer.blob(content))
    return entries
