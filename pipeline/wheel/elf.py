"""What a library or program asks of the loader, and the GPU code it carries."""

import os
from dataclasses import dataclass
from typing import IO, Any

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

from pipeline.wheel.bundles import Bundle, DamagedBundle, read_bundles

MAGIC = b"\x7fELF"
_GPU_MACHINES = ("EM_AMDGPU", "EM_CUDA")


class DamagedElf(Exception):
    pass


@dataclass(frozen=True)
class Elf:
    machine: str  # such as EM_X86_64
    is_program: bool
    soname: str
    needed: tuple[str, ...]
    rpath: tuple[str, ...]  # also searched for what its dependencies need
    runpath: tuple[str, ...]
    versions: frozenset[tuple[str, str]]  # (library, symbol version) that it needs
    bundles: tuple[Bundle, ...]
    bundle_fault: str  # why some of its bundles could not be read


def read_elf(file: IO[bytes]) -> Elf | None:
    """None for anything that the host's loader does not load: other files, object files and GPU code."""
    file.seek(0)
    if file.read(len(MAGIC)) != MAGIC:
        return None
    try:
        return _read(file)
    except Exception as error:  # on damaged input pyelftools raises nearly any kind
        raise DamagedElf(str(error) or type(error).__name__) from error


def _read(file: IO[bytes]) -> Elf | None:
    size = file.seek(0, os.SEEK_END)
    elf = ELFFile(file)
    if elf["e_type"] not in ("ET_DYN", "ET_EXEC") or elf["e_machine"] in _GPU_MACHINES:
        return None
    segments = list(elf.iter_segments())
    if any(each["p_offset"] + each["p_filesz"] > size for each in segments if each["p_type"] == "PT_LOAD"):
        raise DamagedElf("it is cut short")
    tags: list[Any] = [
        tag for each in segments if isinstance(each, DynamicSegment) for tag in each.iter_tags()
    ]
    sections = list(elf.iter_sections())

    def values(kind: str) -> tuple[str, ...]:
        return tuple(getattr(tag, kind) for tag in tags if tag["d_tag"] == f"DT_{kind.upper()}")

    def folders(kind: str) -> tuple[str, ...]:
        return tuple(folder for value in values(kind) if value for folder in value.split(":"))

    bundles, bundle_fault = _gpu_code(file, [each for each in sections if each.name == ".hip_fatbin"])
    return Elf(
        machine=str(elf["e_machine"]),
        is_program=not values("soname") and any(each["p_type"] == "PT_INTERP" for each in segments),
        soname="".join(values("soname")),
        needed=values("needed"),
        rpath=folders("rpath"),
        runpath=folders("runpath"),
        versions=frozenset(
            (library.name or "", version.name)
            for section in sections
            if isinstance(section, GNUVerNeedSection)
            for library, versions in section.iter_versions()
            for version in versions
        ),
        bundles=bundles,
        bundle_fault=bundle_fault,
    )


def _gpu_code(file: IO[bytes], sections: list[Any]) -> tuple[tuple[Bundle, ...], str]:
    bundles: list[Bundle] = []
    for section in sections:
        if section["sh_type"] == "SHT_NOBITS":
            return (), "its GPU code was split off into other files, which the audit cannot follow"
        try:
            bundles += read_bundles(file, section["sh_offset"], section["sh_offset"] + section["sh_size"])
        except DamagedBundle as error:
            return tuple(bundles), str(error)
    return tuple(bundles), ""
