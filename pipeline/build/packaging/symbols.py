"""Editing in place what a library imports, where patchelf has no option for it."""

import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from pipeline.support.errors import Failed

_WEAK, _UNVERSIONED = 2, 1
_GLIBC = re.compile(r"GLIBC_(\d+)\.(\d+)[.\d]*")


def make_imports_optional(library: Path, names: re.Pattern[str]) -> None:
    """The loader then leaves them null where no library has them."""
    with library.open("r+b") as file:
        elf = ELFFile(file)
        table: Any = elf.get_section_by_name(".dynsym")
        for number, symbol in list(_imports(elf)):
            if names.match(symbol.name):
                file.seek(info := table["sh_offset"] + number * table["sh_entsize"] + 4)
                kind = file.read(1)[0] & 0xF
                file.seek(info)
                file.write(bytes([_WEAK << 4 | kind]))


def lower_glibc(library: Path, newest: tuple[int, int], is_supplied: Callable[[str], bool]) -> list[str]:
    """Unties the imports from versions after `newest`, and names them. The loader gives them the oldest.

    glibc also makes a new version where a function changes its meaning. So that is done only for libm's,
    which then stop setting errno in the old way, and for those that the caller supplies.
    """
    with library.open("r+b") as file:
        elf = ELFFile(file)
        needs = [need for need in _version_needs(elf) if _GLIBC.fullmatch(need[2].name)]
        too_new = {entry["vna_other"]: (at, owner) for at, owner, entry in needs if _age(entry) > newest}
        if not too_new:
            return []
        versions: Any = elf.get_section_by_name(".gnu.version")
        untied = []
        for number, symbol in list(_imports(elf)):
            if need := too_new.get(versions.get_symbol(number)["ndx"]):
                if not need[1].startswith("libm.") and not is_supplied(symbol.name):
                    raise Failed(
                        f"{library.name} needs {symbol.name} of a glibc after {newest[0]}.{newest[1]}.",
                        "Take a build of it for an older system, or set `runtime: false` for this toolchain.",
                    )
                file.seek(versions["sh_offset"] + 2 * number)
                file.write(struct.pack("<H", _UNVERSIONED))
                untied.append(symbol.name)
        # The entries must stay in their chain, so each asks for a version that every glibc has.
        oldest = min((entry for _, _, entry in needs), key=_age)
        for number, (at, _) in too_new.items():
            file.seek(at)
            file.write(struct.pack("<IHHI", oldest["vna_hash"], 0, number, oldest["vna_name"]))
    return untied


def _imports(elf: ELFFile) -> Iterator[tuple[int, Any]]:
    """Unpacked here, since pyelftools is slow on the tens of thousands that are defined."""
    table: Any = elf.get_section_by_name(".dynsym")
    for number, (section,) in enumerate(struct.iter_unpack("<6xH16x", table.data())):
        if number and not section:
            yield number, table.get_symbol(number)


def _version_needs(elf: ELFFile) -> Iterator[tuple[int, str, Any]]:
    """Each with its place in the file, and the library that it is asked of."""
    section: Any = elf.get_section_by_name(".gnu.version_r")
    start = section["sh_offset"] if section else 0
    for library, entries in section.iter_versions() if section else ():
        at = start + library["vn_aux"]
        for entry in entries:
            yield at, library.name, entry
            at += entry["vna_next"]
        start += library["vn_next"]


def _age(entry: Any) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", entry.name)[:2]))
