"""Copying a library or a data file with the code of some GPUs alone."""

import hashlib
import shutil
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from pipeline.support.errors import Failed
from pipeline.wheel import elf as elf_files
from pipeline.wheel.bundles import (
    ALIGNMENT,
    MAGICS,
    Bundle,
    DamagedBundle,
    code_objects,
    read_bundles,
    write_bundle,
)
from pipeline.wheel.gpu_archs import GpuArch

Wanted = Callable[[GpuArch], bool]

_SEGMENT, _SECTION, _RELOCATION = (
    struct.Struct("<IIQQQQQQ"),
    struct.Struct("<IIQQQQIIQQ"),
    struct.Struct("<QQq"),
)
_PT_LOAD, _PT_NOTE, _R_RELATIVE = 1, 4, (8, 1027, 22)  # for x86-64, AArch64 and POWER
_WRAPPER, _POINTER_IN_WRAPPER = 24, 8  # in .hipFatBinSegment, one for each source file
_CHUNK = 1 << 24


def wanted_by(archs: Sequence[str]) -> Wanted:
    """Code for either setting of XNACK stays, since a user may switch it."""
    gpus = {gpu.processor for arch in archs for gpu in GpuArch.parse(arch).gpus()}
    return lambda code: any(GpuArch(code.processor).runs_on(GpuArch(gpu)) for gpu in gpus)


def copy_for(source: Path, copy: Path, wanted: Wanted) -> list[str]:
    """The hash of each code object that a library keeps, for `require_unchanged`."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as old, copy.open("w+b") as new:
        start = old.read(32)
        if start.startswith(MAGICS):
            for bundle in read_bundles(old, 0, source.stat().st_size):
                new.write(
                    bytes(-new.tell() % ALIGNMENT) + write_bundle(code_objects(old, bundle, wanted), start)
                )
            return []
        if start.startswith(elf_files.MAGIC) and (section := _fat_section(old)):
            return _copy_library(old, new, section, wanted)
        old.seek(0)
        shutil.copyfileobj(old, new)
    return []


def require_unchanged(library: Path, hashes: Sequence[str]) -> None:
    """After every edit: the library holds those code objects, and each pointer to a bundle leads to one."""
    with library.open("rb") as file:
        section = _fat_section(file)
        bundles = _bundles(file, section)
        found = [each for bundle in bundles for each in _hashes(code_objects(file, bundle, lambda _: True))]
        starts = {bundle.offset - section["sh_offset"] + section["sh_addr"] for bundle in bundles}
        if found != list(hashes) or not {address for _, address in _pointers(file, section)} <= starts:
            raise Failed(
                f"Cutting down {library.name} has changed its GPU code.",
                "Report this, and set `runtime: false` for the toolchain meanwhile.",
            )


def first_bundle(library: Path) -> set[GpuArch]:
    with library.open("rb") as file, suppress(ELFError, DamagedBundle):
        if section := _fat_section(file):
            for bundle in read_bundles(file, section["sh_offset"], section["sh_offset"] + section["sh_size"]):
                return set(bundle.targets)
    return set()


def _fat_section(file: IO[bytes]) -> Any:
    section = ELFFile(file).get_section_by_name(".hip_fatbin")
    return section if section and section["sh_type"] != "SHT_NOBITS" else None


def _bundles(file: IO[bytes], section: Any) -> list[Bundle]:
    return list(read_bundles(file, section["sh_offset"], section["sh_offset"] + section["sh_size"]))


def _hashes(objects: dict[bytes, bytes]) -> list[str]:
    return sorted(hashlib.sha256(name + code).hexdigest() for name, code in objects.items())


def _copy_library(old: IO[bytes], new: IO[bytes], section: Any, wanted: Wanted) -> list[str]:
    """The bundles move together at the start of their section. No address but theirs changes: the rest of
    the section is left out of the file, and stays unmapped between two segments."""
    elf, bundles = ELFFile(old), _bundles(old, section)
    start, end = section["sh_offset"], section["sh_offset"] + section["sh_size"]
    to_address, moved, hashes = section["sh_addr"] - start, {}, []
    _copy_range(old, new, 0, bundles[0].offset if bundles else start)
    for bundle in bundles:
        objects = code_objects(old, bundle, wanted)
        old.seek(bundle.offset)
        new.write(bytes(-(new.tell() - bundles[0].offset) % ALIGNMENT))
        moved[bundle.offset + to_address] = new.tell() + to_address
        new.write(write_bundle(objects, old.read(8)))
        hashes += _hashes(objects)
    used = new.tell()
    if used > end:  # it had only the wanted code, and was compressed harder
        new.truncate(new.seek(0))
        _copy_range(old, new, 0, old.seek(0, 2))
        return hashes
    segments = [list(_read(old, _SEGMENT, elf["e_phoff"], number)) for number in range(elf["e_phnum"])]
    page = max(each[7] for each in segments if each[0] == _PT_LOAD)
    # The second segment takes the entry of a note, which the loader does not need.
    spare = next((each for each in segments if each[0] == _PT_NOTE), None)
    hole = max(0, (end - used) // page - 1) * page if spare else 0
    new.write(bytes(end - used - hole))
    _copy_range(old, new, end, old.seek(0, 2))

    def shifted(offset: int) -> int:
        return offset - hole if offset >= end else offset

    if spare and hole:
        whole = next(
            each for each in segments if each[0] == _PT_LOAD and each[2] <= start < each[2] + each[5]
        )
        first_part = end - whole[2]
        rest = [_PT_LOAD, whole[1], end, whole[3] + first_part, whole[4] + first_part]
        segments.remove(spare)
        if whole[6] > first_part:
            after = [*rest, whole[5] - first_part, whole[6] - first_part, whole[7]]
            segments.insert(segments.index(whole) + 1, after)
        else:
            segments.append(spare)
        whole[5] = whole[6] = used - whole[2]
    for number, each in enumerate(segments):
        _write(new, _SEGMENT, shifted(elf["e_phoff"]), number, [*each[:2], shifted(each[2]), *each[3:]])
    for number in range(elf["e_shnum"]):
        each = list(_read(old, _SECTION, elf["e_shoff"], number))
        each[4:6] = shifted(each[4]), used - start if each[4:6] == [start, end - start] else each[5]
        _write(new, _SECTION, shifted(elf["e_shoff"]), number, each)
    _write(new, struct.Struct("<QQ"), 32, 0, [shifted(elf["e_phoff"]), shifted(elf["e_shoff"])])
    for at, address in _pointers(old, section):
        _write(new, struct.Struct("<Q"), shifted(at), 0, [moved.get(address, address)])
    return hashes


def _pointers(file: IO[bytes], section: Any) -> Iterator[tuple[int, int]]:
    """Each place in the file that holds an address in that section, and the address."""
    elf, inside = ELFFile(file), range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
    for table in elf.iter_sections():
        data = table.data() if table["sh_type"] in ("SHT_RELA", "SHT_DYNSYM") else b""
        if table["sh_type"] == "SHT_RELA":
            relocations = enumerate(_RELOCATION.iter_unpack(data))
            found = [(24 * n + 16, value) for n, (_, kind, value) in relocations if kind in _R_RELATIVE]
        elif table["sh_type"] == "SHT_DYNSYM":
            found = [(24 * n + 8, value) for n, (value,) in enumerate(struct.iter_unpack("<8xQ8x", data))]
        elif table.name == ".hipFatBinSegment":  # where relocations are packed, the address is in its place
            values = enumerate(struct.iter_unpack("<8xQ8x", table.data()))
            found = [(_WRAPPER * n + _POINTER_IN_WRAPPER, value) for n, (value,) in values]
        else:
            continue
        yield from ((table["sh_offset"] + at, value) for at, value in found if value in inside)


def _copy_range(old: IO[bytes], new: IO[bytes], start: int, end: int) -> None:
    for position in range(start, end, _CHUNK):
        old.seek(position)
        new.write(old.read(min(_CHUNK, end - position)))


def _read(file: IO[bytes], layout: struct.Struct, table: int, number: int) -> tuple[int, ...]:
    file.seek(table + number * layout.size)
    return layout.unpack(file.read(layout.size))


def _write(file: IO[bytes], layout: struct.Struct, table: int, number: int, values: Sequence[int]) -> None:
    file.seek(table + number * layout.size)
    file.write(layout.pack(*values))
