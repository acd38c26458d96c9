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
from pathlib import Path

import msgspec

from pipeline.support import machine
from pipeline.support.files import code_key, write_atomically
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


def as_in_record(algorithm: str, digest: bytes) -> str:
    return f"{algorithm}={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def read_record(wheel: Wheel) -> dict[str, tuple[str, str]]:
    """The hash and size that RECORD gives for each path."""
    text = wheel.read(wheel.info_path("RECORD")).decode(errors="replace")
    try:
        rows = [[*row, "", ""] for row in csv.reader(io.StringIO(text, newline="")) if row]
    except csv.Error:
        return {}
    return {row[0]: (row[1], row[2]) for row in rows if not row[0].endswith("/")}


def read_contents(
    wheel: Wheel, record: Mapping[str, tuple[str, str]], memory: Path | None = None
) -> dict[str, Content]:
    """The file `memory` spares unpacking those members whose stored bytes the last call has seen."""
    (scratch := home("tmp")).mkdir(parents=True, exist_ok=True)
    stop = threading.Event()
    stated = {name: record.get(name, ("", ""))[0].partition("=")[0] for name in wheel.sizes}
    algorithms = {name: each if each in _ALGORITHMS else "sha256" for name, each in stated.items()}
    keys = _keys_of_stored_bytes(wheel, algorithms) if memory else {}
    known = {}
    if memory and memory.exists():  # an older torchfork's entries have other keys, and stay undecoded
        known = msgspec.msgpack.decode(memory.read_bytes(), type=dict[bytes, msgspec.Raw])

    def read(member: zipfile.ZipInfo) -> Content:
        try:
            return _read_member(wheel, member, algorithms[member.filename], scratch, stop)
        except UNREADABLE_MEMBER as error:
            return Content(damage=str(error) or "it is cut short")

    decode = msgspec.msgpack.Decoder(Content).decode
    found = {name: decode(known[key]) for name, key in keys.items() if key in known}
    # zlib and hashlib let other threads run. The largest go first, so that the threads end together.
    members = sorted((m for m in wheel.members if m.filename not in found), key=lambda m: -m.file_size)
    with ThreadPoolExecutor(min(machine.cores(), _MOST_THREADS)) as pool:
        try:
            found |= zip((member.filename for member in members), pool.map(read, members), strict=True)
        finally:
            stop.set()
    if memory:
        write_atomically(memory, msgspec.msgpack.encode({key: found[name] for name, key in keys.items()}))
    return dict(sorted(found.items()))


def _keys_of_stored_bytes(wheel: Wheel, algorithms: Mapping[str, str]) -> dict[str, bytes]:
    """Each covers all that reading a member depends on, and nothing that the wheel merely says of it."""
    members, keys = sorted(wheel.members, key=lambda member: member.header_offset), {}
    code = code_key(__file__)
    ends = [*(member.header_offset for member in members[1:]), wheel.archive.start_dir]
    with wheel.path.open("rb") as file:
        for each, end in zip(members, ends, strict=True):
            listed = each.filename, each.flag_bits, each.compress_type, each.compress_size, each.file_size
            hasher = hashlib.sha256(repr((code, algorithms[each.filename], each.CRC, listed)).encode())
            file.seek(each.header_offset)
            for position in range(each.header_offset, end, _CHUNK):
                hasher.update(file.read(min(_CHUNK, end - position)))
            keys[each.filename] = hasher.digest()
    return keys


def _read_member(
    wheel: Wheel, member: zipfile.ZipInfo, algorithm: str, scratch: Path, stop: threading.Event
) -> Content:
    hasher = hashlib.new(algorithm)
    # Not in the system's temporary folder, which may be memory.
    with (
        wheel.archive.open(member) as source,
        tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY, dir=str(scratch)) as copy,
    ):
        chunk = source.read(_CHUNK)
        is_elf = chunk.startswith(MAGIC)
        while chunk and not stop.is_set():
            hasher.update(chunk)
            if is_elf:
                copy.write(chunk)
            chunk = source.read(_CHUNK)
        digest = as_in_record(algorithm, hasher.digest())
        try:
            return Content(digest, read_elf(copy))
        except DamagedElf as error:
            return Content(digest, damage=f"as an ELF file, {error}")
