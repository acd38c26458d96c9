"""Records in OSV's schema: reading them from files or from its service, and which versions they list."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pipeline.support.errors import BadInput, MachineLacks
from pipeline.wheel.archive import UNREADABLE_MEMBER

ECOSYSTEM = "PyPI"
_SERVICE = "https://api.osv.dev"
_TIMEOUTS = (5, 60)  # seconds to connect, and between two reads
_MOST_PAGES = 100
_LARGEST = 20_000_000  # bytes in one JSON file
_FORMS = "Give a JSON record as OSV publishes it, or a folder or a zip of them."


class _Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """Keys that we do not use are passed over."""


class _Range(_Part, frozen=True):
    type: str
    events: tuple[dict[str, str], ...]

    def includes(self, version: Version) -> bool:
        events = [(kind, value) for event in self.events for kind, value in event.items()]
        limits = [value for kind, value in events if kind == "limit"]
        if limits and not any("*" in each or version < Version(each) for each in limits):
            return False
        is_open = ("introduced", "0") in events  # which comes before every version, 0.0a1 too
        # Where one range ends and the next begins at one version, the beginning must have the last word.
        bounds = sorted(
            (Version(value), kind != "fixed", kind == "last_affected")
            for kind, value in events
            if kind in ("introduced", "fixed", "last_affected")
        )
        for bound, includes_bound, is_last in bounds:
            if version > bound or (version == bound and not is_last):
                is_open = includes_bound and not is_last
        return is_open


class _Package(_Part, frozen=True):
    ecosystem: str = ""
    name: str = ""


class _Affected(_Part, frozen=True):
    package: _Package = _Package()
    ranges: tuple[_Range, ...] = ()
    versions: tuple[str, ...] = ()

    def is_about(self, package: str) -> bool:
        name = canonicalize_name(self.package.name)
        return (self.package.ecosystem.strip().lower(), name) == (
            ECOSYSTEM.lower(),
            canonicalize_name(package),
        )

    def includes(self, version: Version) -> bool:
        """What names only commits, or a version that is none, rules nothing out."""
        answers = []
        for each in (each for each in self.ranges if each.type in ("ECOSYSTEM", "SEMVER")):
            try:
                answers.append(each.includes(version))
            except InvalidVersion:
                answers.append(not self.versions)
        answers += [_is_version(each, version) for each in self.versions]
        return any(answers) or not answers


class _Reference(_Part, frozen=True):
    type: str
    url: str


class Record(_Part, frozen=True):
    id: str
    modified: datetime
    aliases: tuple[str, ...] | None = None
    withdrawn: str | None = None
    summary: str = ""
    affected: tuple[_Affected, ...] | None = None
    references: tuple[_Reference, ...] | None = None

    @property
    def names(self) -> set[str]:
        return {self.id, *(self.aliases or ())}

    @property
    def changed(self) -> datetime:
        return self.modified.replace(tzinfo=self.modified.tzinfo or UTC)

    def is_about(self, package: str) -> bool:
        return any(each.is_about(package) for each in self.affected or ())

    def lists(self, package: str, version: str) -> bool:
        """2.10.0a0 may lack a fix of 2.10.0, and may have a fault that came with it."""
        versions = {Version(Version(version).public), Version(Version(version).base_version)}
        own = (each for each in self.affected or () if each.is_about(package))
        return any(each.includes(one) for each in own for one in versions)


def _is_version(text: str, version: Version) -> bool:
    try:
        return Version(text) == version
    except InvalidVersion:
        return False


def read_records(path: Path) -> Iterator[Record]:
    """From a JSON file, a zip, or a folder of either."""
    if not path.exists():
        raise BadInput(f"{path} is not there.", _FORMS)
    inside = (each for each in sorted(path.rglob("*")) if _holds_records(each.name, ".zip"))
    for file in filter(Path.is_file, inside) if path.is_dir() else [path]:
        if file.suffix.lower() == ".zip" or zipfile.is_zipfile(file):
            yield from _in_zip(file)
        else:
            with file.open("rb") as content:
                yield from _in_json(content, str(file))


def _holds_records(name: str, *other_endings: str) -> bool:
    """macOS puts a `._` file beside each one that it copies or zips."""
    return name.lower().endswith((".json", *other_endings)) and not Path(name).name.startswith("._")


def _in_zip(file: Path) -> Iterator[Record]:
    try:
        with zipfile.ZipFile(file) as archive:
            for name in filter(_holds_records, archive.namelist()):
                with archive.open(name) as content:
                    yield from _in_json(content, f"{name} in {file}")
    except UNREADABLE_MEMBER as error:
        raise BadInput(f"{file} is not a whole zip file ({error}).", "Download it again.") from error


def _in_json(content: IO[bytes], origin: str) -> list[Record]:
    if len(text := content.read(_LARGEST + 1)) > _LARGEST:
        raise BadInput(f"{origin} has more than {_LARGEST // 10**6} MB, the limit.", _FORMS)
    try:
        return _records_in(json.loads(text))
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise BadInput(f"{origin} is no OSV record: {error}.", _FORMS) from error


def _records_in(value: Any) -> list[Record]:
    """One record, a list, or a saved answer of the service."""
    value = value.get("vulns", [value]) if isinstance(value, dict) else value
    return msgspec.convert(value, list[Record])


def ask_service(package: str) -> list[Record]:
    """All its records of that package. It learns the package's name, and not the version."""
    import requests  # slow to load, and a build does without

    url = f"{(os.environ.get('TORCHFORK_OSV_URL') or _SERVICE).rstrip('/')}/v1/query"
    query: dict[str, object] = {"package": {"name": package, "ecosystem": ECOSYSTEM}}
    records: list[Record] = []
    try:
        for _ in range(_MOST_PAGES):
            reply = requests.post(url, json=query, timeout=_TIMEOUTS)
            reply.raise_for_status()
            page = msgspec.json.decode(reply.content, type=_Page)
            records += page.vulns
            if not page.next_page_token:
                return records
            query["page_token"] = page.next_page_token
        why = "its answer does not end"
    except (requests.RequestException, msgspec.DecodeError) as error:
        why = type(error).__name__
    raise MachineLacks(f"OSV's service at {url} gives no answer ({why}).", "Try again, or give --osv.")


class _Page(_Part, frozen=True, forbid_unknown_fields=True):
    """Strict, since `{}` means that there are none, and a proxy's error must not."""

    vulns: tuple[Record, ...] = ()
    next_page_token: str = ""


def by_advisory(records: Iterable[Record]) -> list[list[Record]]:
    """Records that are aliases of each other, in their newest form, without the withdrawn ones."""
    newest = {each.id: each for each in sorted(records, key=lambda each: each.changed)}
    groups: dict[str, list[Record]] = {}
    for record in (each for each in newest.values() if not each.withdrawn):
        joined = {id(groups[name]): groups[name] for name in record.names if name in groups}
        group = [record, *(each for other in joined.values() for each in other)]
        groups |= {name: group for each in group for name in each.names}
    distinct = {id(group): sorted(group, key=lambda each: each.id) for group in groups.values()}
    return sorted(distinct.values(), key=lambda group: group[0].id)
