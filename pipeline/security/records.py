"""The records that a project goes by: those that it has stored, and those of OSV's service."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from pipeline.project.loading import Project
from pipeline.security.osv import Record, ask_service, read_records
from pipeline.support.console import warn
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import write_json
from pipeline.support.offline import offline_folder

FOLDER = "advisories"


@dataclass(frozen=True)
class KnownRecords:
    records: Sequence[Record]
    origin: str  # where they are from and how old they are; empty where nothing is known


def stored_records(root: Path, package: str) -> list[Record]:
    found = read_records(root / FOLDER) if (root / FOLDER).exists() else ()
    return [each for each in found if each.is_about(package)]


def given_records(paths: Sequence[Path], package: str) -> KnownRecords:
    records: list[Record] = []
    times: list[datetime] = []
    for path in paths:
        count = len(times)
        for record in read_records(path):
            times.append(record.changed)
            records += [record] * record.is_about(package)
        if len(times) == count:
            raise BadInput(f"{path} holds no OSV record.", "They are JSON files, in a folder or a zip.")
    return KnownRecords(records, f"{len(times)} given records, {_age(times)}")


def current_records(stored: Sequence[Record], package: str, offline: bool = False) -> KnownRecords:
    if not offline and not offline_folder():
        try:
            return KnownRecords([*stored, *ask_service(package)], f"OSV's service, on {_now():%Y-%m-%d}")
        except MachineLacks as error:
            warn(f"{error.problem} A newer advisory of {package} would be missed.")
    if not stored:
        return KnownRecords((), "")
    return KnownRecords(stored, f"{len(stored)} stored records, {_age(each.changed for each in stored)}")


def save_records(project: Project, records: Iterable[Record]) -> None:
    """The newest form of each goes last."""
    project.require_writable()
    for record in sorted(records, key=lambda each: each.changed):
        write_json(project.root / FOLDER / f"{quote(record.id, safe='')}.json", record)


def _age(times: Iterable[datetime]) -> str:
    newest = max(times)
    return f"the newest of {newest:%Y-%m-%d}, {max((_now() - newest).days, 0)} days old"


def _now() -> datetime:
    return datetime.now(UTC)
