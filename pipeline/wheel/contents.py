"""The one pass over a wheel's members: each is unpacked once, hashed, and read if it is an ELF file."""

import base64
import csv
import hashlib
import io
import tempfile
import threading
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pipeline.support import machine
from pipeline.support.folders import home
from pipeline.wheel.archive import UNREADABLE_MEMBER, Wheel
from pipeline.wheel.elf import MAGIC, DamagedElf, Elf, read_elf

_CHUNK = 1 << 20
_KEPT_IN_MEMORY = 32 << 20  # a larger library goes to a nameless file, since ELF needs random access
_MOST_THREADS = 4
_ALGORITHMS = ("sha256", "sha384", "sha512")


@dataclass(frozen=True)
class Content:
    digest: str = ""  # as RECORD writes it
    elf: Elf | None = None
    damage: str = ""


def read_record(wheel: Wheel) -> dict[str, tuple[str, str]]:
    """The hash and size that RECORD gives for each path."""
    text = wheel.read(wheel.info_path("RECORD")).decode(errors="replace")
    try:
        rows = [[*row, "", ""] for row in csv.reader(io.StringIO(text, newline="")) if row]
    except csv.Error:
        return {}
    return {row[0]: (row[1], row[2]) for row in rows if not row[0].endswith("/")}


def read_contents(wheel: Wheel, record: Mapping[str, tuple[str, str]]) -> dict[str, Content]:
    home("tmp").mkdir(parents=True, exist_ok=True)
    stop = threading.Event()

    def read(member: zipfile.ZipInfo) -> Content:
        stated = record.get(member.filename, ("", ""))[0].partition("=")[0]
        try:
            return _read_member(wheel, member, stated if stated in _ALGORITHMS else "sha256", stop)
        except UNREADABLE_MEMBER as error:
            return Content(damage=str(error) or "it is cut short")

    # zlib and hashlib let other threads run. The largest go first, so that the threads end together.
    members = sorted(wheel.members, key=lambda member: -member.file_size)
    with ThreadPoolExecutor(min(machine.cores(), _MOST_THREADS)) as pool:
        try:
            found = dict(zip((member.filename for member in members), pool.map(read, members), strict=True))
        finally:
            stop.set()
    return dict(sorted(found.items()))


def _read_member(wheel: Wheel, member: zipfile.ZipInfo, algorithm: str, stop: threading.Event) -> Content:
    hasher = hashlib.new(algorithm)
    # Not in the system's temporary folder, which may be memory.
    with (
        wheel.archive.open(member) as source,
        tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY, dir=str(home("tmp"))) as copy,
    ):
        chunk = source.read(_CHUNK)
        is_elf = chunk.startswith(MAGIC)
        while chunk and not stop.is_set():
            hasher.update(chunk)
            if is_elf:
                copy.write(chunk)
            chunk = source.read(_CHUNK)
        digest = f"{algorithm}={base64.urlsafe_b64encode(hasher.digest()).decode().rstrip('=')}"
        try:
            return Content(digest, read_elf(copy))
        except DamagedElf as error:
            return Content(digest, damage=f"as an ELF file, {error}")
