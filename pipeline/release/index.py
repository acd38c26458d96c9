"""A static package index (PEP 503, 592, 658 and 714), with each page also as JSON (PEP 691 and 700).

`releases.json` is the record, and the pages are made from it. Files go in first and pages last, each
atomically, so that a page never names a file that is not whole.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec.structs import replace
from packaging.utils import canonicalize_name

from pipeline.support import templating
from pipeline.support.errors import BadInput
from pipeline.support.files import replacing, sha256_of, write_atomically
from pipeline.wheel.provenance import Provenance

RECORD = "releases.json"


def package_of(wheel_name: str) -> str:
    return canonicalize_name(wheel_name.partition("-")[0])


class SetFacts(msgspec.Struct, frozen=True):
    """Kept with a release, so that later notes can speak of a set that is gone."""

    category: str = "other"
    purpose: str = ""
    upstream: tuple[str, ...] = ()


class IndexEntry(msgspec.Struct, frozen=True, kw_only=True):
    file: str
    version: str
    sha256: str
    metadata_sha256: str
    requires_python: str
    published: str  # in UTC, as ISO 8601
    yanked: str | None = None  # the reason
    size: int | None = None  # the index fills it in
    provenance: Provenance | None = None
    sets: dict[str, SetFacts] = msgspec.field(default_factory=dict)

    @property
    def package(self) -> str:
        return package_of(self.file)

    @property
    def upload_time(self) -> str:
        return datetime.fromisoformat(self.published).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class _Record(msgspec.Struct, frozen=True):
    format: Literal[1]
    releases: tuple[IndexEntry, ...]


@dataclass(frozen=True)
class Index:
    """The folder that pip takes as an index. The caller keeps other publishers out."""

    folder: Path

    @classmethod
    def all_in(cls, channel: Path) -> list["Index"]:
        return [cls(record.parent) for record in sorted(channel.glob(f"*/*/{RECORD}"))]

    def entries(self) -> tuple[IndexEntry, ...]:
        record = self.folder / RECORD
        if not record.exists():
            if any(self.folder.glob("*/index.html")):
                raise BadInput(
                    f"{self.folder} holds an index without {RECORD}.", "Restore it, or go elsewhere."
                )
            return ()
        try:
            return msgspec.json.decode(record.read_bytes(), type=_Record).releases
        except msgspec.DecodeError as error:
            raise BadInput(
                f"{record} cannot be read: {error}.", "Restore it, or upgrade torchfork."
            ) from error

    def file(self, name: str) -> Path:
        return self.folder / package_of(name) / name

    def notes(self, name: str) -> Path:
        return self.file(f"{name}.md")

    def holds_another(self, name: str, sha256: str) -> bool:
        listed = [entry.sha256 for entry in self.entries() if entry.file == name]
        on_disk = [sha256_of(self.file(name))] if self.file(name).exists() else []
        return any(other != sha256 for other in listed + on_disk)

    def add(self, wheel: Path, entry: IndexEntry, metadata: bytes, notes: str) -> bool:
        """Whether it is new. If not, only what an interrupted run left undone is written."""
        entries = self.entries()
        is_new = all(each.file != entry.file for each in entries)
        if not self.file(entry.file).exists():
            _copy(wheel, self.file(entry.file), entry.sha256)
        for file, content in (
            (self.file(f"{entry.file}.metadata"), metadata),
            (self.notes(entry.file), notes),
        ):
            if is_new or not file.exists():
                write_atomically(file, content)
        self.write([*entries, entry] if is_new else entries)
        return is_new

    def write(self, entries: Sequence[IndexEntry]) -> None:
        entries = list(map(self._with_size, entries))
        packages = defaultdict(list)
        for entry in entries:
            packages[entry.package].append(entry)
        pages = {
            f"{package}/index.html": templating.render("index/files.html.j2", package=package, entries=files)
            for package, files in packages.items()
        }
        pages["index.html"] = templating.render("index/projects.html.j2", packages=sorted(packages))
        pages |= {f"{name}/index.json": _json_page(name, files) for name, files in packages.items()}
        pages["index.json"] = _as_json({"projects": [{"name": name} for name in sorted(packages)]})
        record = msgspec.json.format(msgspec.json.encode(_Record(1, tuple(entries))), indent=1)
        write_atomically(self.folder / RECORD, record + b"\n")
        for name, page in pages.items():
            write_atomically(self.folder / name, page)

    def _with_size(self, entry: IndexEntry) -> IndexEntry:
        file = self.file(entry.file)
        return replace(entry, size=file.stat().st_size) if entry.size is None and file.exists() else entry


def _json_page(package: str, entries: Sequence[IndexEntry]) -> str:
    files = [
        {
            "filename": entry.file,
            "url": quote(entry.file),
            "hashes": {"sha256": entry.sha256},
            "core-metadata": {"sha256": entry.metadata_sha256},
            "upload-time": entry.upload_time,
            "yanked": entry.yanked or entry.yanked is not None,
            **({"size": entry.size} if entry.size else {}),
            **({"requires-python": entry.requires_python} if entry.requires_python else {}),
        }
        for entry in entries
    ]
    page = {
        "name": package,
        "versions": list(dict.fromkeys(each.version for each in entries)),
        "files": files,
    }
    # 1.1 promises every size, and an earlier release's wheel may be kept elsewhere.
    return _as_json(page, "1.1" if all(entry.size for entry in entries) else "1.0")


def _as_json(page: Mapping[str, object], api: str = "1.1") -> str:
    return json.dumps({"meta": {"api-version": api}, **page}, indent=1) + "\n"


def _copy(wheel: Path, destination: Path, sha256: str) -> None:
    hasher = hashlib.sha256()
    with wheel.open("rb") as source, replacing(destination) as copy:
        while chunk := source.read(1 << 20):
            hasher.update(chunk)
            copy.write(chunk)
        if hasher.hexdigest() != sha256:
            raise BadInput(f"{wheel} changed after its audit.", "Run the same command again.")
