"""Debian's snapshot archive, which keeps every file that a mirror has dropped."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import msgspec

from pipeline.support.download import download
from pipeline.support.errors import BadInput, MachineLacks

SETTING = "TORCHFORK_DEBIAN_SNAPSHOTS"
ASK_APT = ("apt-config", "dump", "Acquire::Snapshots::URI::Origin::Debian")  # apt 2.7 and later know it


class _File(msgspec.Struct):
    name: str


class _Listing(msgspec.Struct):
    fileinfo: dict[str, list[_File]]  # by SHA-1


@dataclass(frozen=True)
class Snapshots:
    """The archive knows a file by its SHA-1. So a version's files are listed, and our sha256 decides."""

    address: str  # empty where there is none

    @classmethod
    def find(cls, ask_apt: Callable[[], str]) -> "Snapshots":
        """The setting, which may be empty, else the archive that apt names in its answer to ASK_APT."""
        if (stated := os.environ.get(SETTING)) is None:
            return cls("".join(re.findall(r'"(\S+)/archive/', ask_apt())[:1]))
        if stated and not re.fullmatch(r"https?://\S+", stated):
            raise BadInput(f"{SETTING} is {stated!r}.", "Give an http or https URL, or leave it empty.")
        return cls(stated.rstrip("/"))

    def package(self, name: str, version: str, architecture: str, sha256: str) -> Path | None:
        path = f"binary/{quote(name)}/{quote(version)}/binfiles"
        return self._fetch(path, rf"_({architecture}|all)\.deb$", sha256)

    def source_tarball(self, name: str, version: str, is_packaging: bool, sha256: str) -> Path | None:
        path = f"package/{quote(name)}/{quote(version)}/srcfiles"
        return self._fetch(path, rf"(?<{'=' if is_packaging else '!'}\.debian)\.tar\.\w+$", sha256)

    def _fetch(self, path: str, name_pattern: str, sha256: str) -> Path | None:
        for sha1, files in self._listing(path).items():
            if any(re.search(name_pattern, file.name) for file in files):
                with suppress(BadInput):  # it is gone, or another file had that name once
                    return download(f"{self.address}/file/{quote(sha1)}", sha256)
        return None

    def _listing(self, path: str) -> dict[str, list[_File]]:
        if not self.address:
            return {}
        try:
            file = download(url := f"{self.address}/mr/{path}?fileinfo=1", None)
            return msgspec.json.decode(file.read_bytes(), type=_Listing).fileinfo
        except BadInput:  # it never had that version
            return {}
        except msgspec.DecodeError as error:
            raise MachineLacks(f"{url} gives no list of files: {error}.", f"Check {SETTING}.") from error
