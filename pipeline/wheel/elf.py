"""What a library or program asks of the loader, and the GPU code it carries."""

import os
import posixpath
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection

from pipeline.wheel.bundles import Bundle, DamagedBundle, read_bundles

MAGIC = b"\x7fELF"
ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(?=/|$)")
_GPU_MACHINES = ("EM_AMDGPU", "EM_CUDA")
_PAGE = 4096
_SPARE_STATIC_TLS = 1664  # bytes that glibc keeps for all the libraries that are loaded later
_PF_X, _DF_STATIC_TLS, _DF_1_NOOPEN, _DF_1_PIE, _STB_WEAK = 0x1, 0x10, 0x40, 0x8000000, 2
# Names in PyTorch's own namespaces, which no library outside a wheel can supply.
_TORCH_SYMBOL = re.compile(rb"_Z(T[VIS])?N?K?(3c10|2at|5torch|4c10d|6caffe2)[^\0]*")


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
    defined_versions: frozenset[str]
    imports: frozenset[bytes]  # of PyTorch's own symbols
    exports: frozenset[bytes]
    refusal: str  # why glibc would not load it as a library
    bundles: tuple[Bundle, ...]
    bundle_fault: str  # why some of its bundles could not be read
    has_kpack: bool  # its GPU code was moved into .kpack files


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
    imports, exports = _torch_symbols(elf, sections)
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
        defined_versions=frozenset(
            next(names).name
            for section in sections
            if isinstance(section, GNUVerDefSection)
            for _, names in section.iter_versions()
        ),
        imports=imports,
        exports=exports,
        refusal=_refusal(elf, segments, {tag["d_tag"]: tag["d_val"] for tag in tags}),
        bundles=bundles,
        bundle_fault=bundle_fault,
        has_kpack=any(each.name == ".rocm_kpack_ref" for each in sections),
    )


def _refusal(elf: ELFFile, segments: list[Any], dynamic: dict[str, int]) -> str:
    """The tests of glibc's elf/dl-load.c, dl-open.c and dl-reloc.c that depend on the file alone."""
    by_type = {each["p_type"]: each for each in segments}
    stack, tls = by_type.get("PT_GNU_STACK"), by_type.get("PT_TLS")
    loads = [each for each in segments if each["p_type"] == "PT_LOAD"]
    faults = {
        "it is for another operating system": elf["e_ident"]["EI_OSABI"]
        not in ("ELFOSABI_SYSV", "ELFOSABI_LINUX"),
        "it is a program": elf["e_type"] == "ET_EXEC" or dynamic.get("DT_FLAGS_1", 0) & _DF_1_PIE,
        "it has no dynamic section": not dynamic,
        "a segment's address and offset are not aligned alike": any(
            (each["p_vaddr"] - each["p_offset"]) % _PAGE for each in loads
        ),
        "it was linked with -z nodlopen": dynamic.get("DT_FLAGS_1", 0) & _DF_1_NOOPEN,
        "it asks for an executable stack, which glibc 2.41 and later refuse; link it with -z noexecstack": (
            stack["p_flags"] & _PF_X if stack else elf["e_machine"] == "EM_X86_64"
        ),
        "its thread-local data is too large for -ftls-model=initial-exec": (
            dynamic.get("DT_FLAGS", 0) & _DF_STATIC_TLS and tls and tls["p_memsz"] > _SPARE_STATIC_TLS
        ),
    }
    return next((fault for fault, found in faults.items() if found), "")


def _torch_symbols(elf: ELFFile, sections: list[Any]) -> tuple[frozenset[bytes], frozenset[bytes]]:
    """Imports and exports. Unpacked here, since pyelftools takes seconds over a library of PyTorch's."""
    imports, exports = set(), set()
    for table in (each for each in sections if each["sh_type"] == "SHT_DYNSYM" and elf.elfclass == 64):
        names = table.stringtable.data()
        for start, kind, section in struct.iter_unpack(
            f"{'<' if elf.little_endian else '>'}IBxH16x", table.data()
        ):
            if name := _TORCH_SYMBOL.match(names, start):
                if section:
                    exports.add(name[0])
                elif kind >> 4 != _STB_WEAK:
                    imports.add(name[0])
    return frozenset(imports), frozenset(exports)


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


def inside_wheel(library: str, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that start from the library's own folder, as paths in the wheel."""
    folder = posixpath.dirname(library) or "."
    found = [
        posixpath.normpath(folder + path[origin.end() :]) for path in paths if (origin := ORIGIN.match(path))
    ]
    return ["" if path == "." else path for path in found]
