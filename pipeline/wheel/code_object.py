"""The kernels of one AMDGPU code object. The format is that of LLVM's "User Guide for AMDGPU Backend"."""

import hashlib
import io
import re
import struct
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
from elftools.elf.elffile import ELFFile

from pipeline.wheel.occupancy import occupancy

# s_getpc_b64, and soon after it the adds of a distance's two halves, or on gfx1250 the add of both.
_ADDRESS = re.compile(
    rb"\x00[\x1c\x1f\x47][\x80-\xff]\xbe(?:....){0,3}?"
    rb"(?:.\xff.\x80(....)(?:(?:..[\x80-\xff]\xbf){0,2}.\xff.\x82(....))?|.\xfe.\xa9(....)(....))",
    re.DOTALL,
)
_PADDING = (b"\0\0\x80\xbf", b"\0\0\x9f\xbf", b"\0\0\0\0")  # s_nop, s_code_end
_UNIT_ID = re.compile(r"(\.|__)(static|intern|anon|llvm|__uniq)(\.|__)[0-9a-f]{6,}")
_METADATA_NOTE, _WGP_MODE, _IS_LOADED, _RELATIVE = 32, 1 << 29, 2, 13
_DESCRIPTOR = struct.Struct("<16sq24sI12s")  # the second is the distance to the code, the fourth its settings


class Resources(msgspec.Struct, frozen=True):
    vgprs: int
    agprs: int
    sgprs: int
    vgpr_spills: int
    sgpr_spills: int
    scratch: int  # bytes for each thread
    shared: int  # bytes for each workgroup, without those that a launch asks for
    size: int  # bytes of code, with the functions that it calls
    occupancy: int | None  # waves on a SIMD


class Kernel(NamedTuple):
    arch: str
    symbol: str
    digest: bytes  # of all that it can reach, and of no address
    resources: Resources


class _Stated(msgspec.Struct, rename=lambda name: f".{name}"):
    symbol: str
    vgpr_count: int
    sgpr_count: int
    group_segment_fixed_size: int
    private_segment_fixed_size: int
    max_flat_workgroup_size: int
    wavefront_size: int
    agpr_count: int = 0
    vgpr_spill_count: int = 0
    sgpr_spill_count: int = 0


class _Metadata(msgspec.Struct, rename=lambda name: f"amdhsa.{name}"):
    kernels: list[_Stated] = []
    target: str = ""


class Piece(NamedTuple):
    """A function or a constant."""

    start: int
    content: bytes  # with zeros for its addresses
    is_code: bool
    targets: tuple[int, ...]  # those addresses


class CodeObject:
    def __init__(self, code: bytes, arch: str = "") -> None:
        """A bundle states the `arch`, and otherwise the code does. Damage raises nearly any exception."""
        self.code = code
        sections: list[Any] = list(ELFFile(io.BytesIO(code)).iter_sections())
        self._loaded = sorted((s for s in sections if s["sh_flags"] & _IS_LOADED), key=lambda s: s["sh_addr"])
        notes = [note for each in sections if each["sh_type"] == "SHT_NOTE" for note in _notes(each.data())]
        if not notes:
            raise ValueError("it has no metadata of code object version 3 or later")
        stated = [msgspec.msgpack.decode(note, type=_Metadata) for note in notes]
        self.arch = arch or stated[0].target.partition("--")[2] or "unstated GPU"
        self._stated = [kernel for each in stated for kernel in each.kernels]
        self._addresses: dict[str, int] = {}
        self._symbols: dict[int, tuple[str, int]] = {}  # by address: its name and size
        self.references: dict[
            int, tuple[int, list[tuple[int, int]]]
        ] = {}  # its target, and the bytes to zero
        for section in sections:
            self._read_section(section, sections)
        # A kernel that was written in assembly may state no size. It then runs up to the next one.
        entries = {self._entry(each) for each in self._stated}
        for start, end in pairwise([*sorted({*entries, *self._symbols}), 1 << 64]):
            if start not in self._symbols:
                section = self._section_at(start)
                self._symbols[start] = ("", min(end, section["sh_addr"] + section["sh_size"]) - start)
        self._sites, sized = sorted(self.references), sorted(self._symbols)
        # A constant without a symbol starts where something points, and ends where the next thing starts.
        unnamed = {
            target
            for target, _ in self.references.values()
            if not (at := bisect_right(sized, target))
            or target >= sized[at - 1] + self._symbols[sized[at - 1]][1]
        }
        self._starts = sorted({0, *sized, *unnamed})

    def kernels(self) -> list[Kernel]:
        return [self._kernel(each) for each in self._stated]

    def functions_of(self, symbol: str) -> list[Piece]:
        """That kernel's code, and then what it calls."""
        stated = next(each for each in self._stated if _stable(each.symbol) == symbol)
        return [each for each in self._reached(self._entry(stated)) if each.is_code]

    def _entry(self, stated: _Stated) -> int:
        address = self._addresses[stated.symbol]
        return address + self._descriptor(address)[1]

    def _kernel(self, stated: _Stated) -> Kernel:
        address = self._addresses[stated.symbol]
        head, distance, middle, settings, tail = self._descriptor(address)
        pieces = self._reached(address + distance)
        numbers = {piece.start: number for number, piece in enumerate(pieces)}
        digest = hashlib.sha256(repr((head, middle, settings, tail, stated.max_flat_workgroup_size)).encode())
        for piece in pieces:
            links = [(numbers[start := self._start_of(each)], each - start) for each in piece.targets]
            digest.update(repr((len(piece.content), links)).encode() + piece.content)
        vgprs, sgprs, shared = stated.vgpr_count, stated.sgpr_count, stated.group_segment_fixed_size
        shape = (stated.max_flat_workgroup_size, bool(settings & _WGP_MODE))
        resources = Resources(
            vgprs,
            stated.agpr_count,
            sgprs,
            stated.vgpr_spill_count,
            stated.sgpr_spill_count,
            stated.private_segment_fixed_size,
            shared,
            sum(len(piece.content) for piece in pieces if piece.is_code),
            occupancy(self.arch.partition(":")[0], stated.wavefront_size, vgprs, sgprs, shared, *shape),
        )
        return Kernel(self.arch, sys.intern(_stable(stated.symbol)), digest.digest()[:16], resources)

    def _read_section(self, section: Any, sections: list[Any]) -> None:
        """Symbols are unpacked here, since pyelftools would take minutes over a wheel's."""
        if section["sh_type"] in ("SHT_SYMTAB", "SHT_DYNSYM"):
            names = section.stringtable.data()
            for start, place, address, size in struct.iter_unpack("<I2xHQQ", section.data()):
                if 0 < place < len(sections):
                    name = names[start : names.index(0, start)].decode(errors="replace")
                    self._addresses[name] = address
                    if size:
                        self._symbols[address] = (name, size)
        elif section["sh_type"] == "SHT_RELA" and section["sh_flags"] & _IS_LOADED:
            values = [each[0] for each in struct.iter_unpack("<8xQ8x", sections[section["sh_link"]].data())]
            for site, kind, symbol, addend in struct.iter_unpack("<QIIq", section.data()):
                target = addend + (0 if kind == _RELATIVE else values[symbol])
                self.references[site] = (target, [(site, 8)])
        elif section.name == ".text":
            base = section["sh_addr"]
            for found in _ADDRESS.finditer(section.data()):
                if found.start() % 4 == 0:
                    halves = [(base + found.start(each), 4) for each in range(1, 5) if found[each]]
                    distance = int.from_bytes(found[1] or found[3], "little", signed=True)
                    self.references[halves[0][0]] = (base + found.start() + 4 + distance, halves)

    def _descriptor(self, address: int) -> tuple[bytes, int, bytes, int, bytes]:
        section = self._section_at(address)
        return _DESCRIPTOR.unpack_from(self.code, address - section["sh_addr"] + section["sh_offset"])

    def _section_at(self, address: int) -> Any:
        return next((s for s in self._loaded if 0 <= address - s["sh_addr"] < s["sh_size"]), None)

    def _start_of(self, address: int) -> int:
        return self._starts[max(bisect_right(self._starts, address) - 1, 0)]

    def _reached(self, entry: int) -> list[Piece]:
        """In the order of their use, which does not depend on where they lie."""
        pieces, seen = [self._piece(entry)], {entry}
        for piece in pieces:
            later = dict.fromkeys(each for each in map(self._start_of, piece.targets) if each not in seen)
            pieces += map(self._piece, later)
            seen.update(later)
        return pieces

    def _piece(self, start: int) -> Piece:
        section, (name, size) = self._section_at(start), self._symbols.get(start, ("", 0))
        if not section or section["sh_type"] == "SHT_NOBITS":  # a variable has nothing but its name
            return Piece(start, _stable(name).encode(), False, ())
        at, shift = bisect_right(self._starts, start), section["sh_offset"] - section["sh_addr"]
        end = (
            start + size
            if size
            else min([section["sh_addr"] + section["sh_size"], *self._starts[at : at + 1]])
        )
        content, targets = bytearray(self.code[start + shift : end + shift]), []
        for site in self._sites[bisect_left(self._sites, start) : bisect_left(self._sites, end)]:
            target, places = self.references[site]
            targets.append(target)
            for place, length in places:
                content[place - start : place - start + length] = bytes(length)
        is_code = section.name == ".text"
        while is_code and not name and content.endswith(_PADDING):
            del content[-4:]
        return Piece(
            start, bytes(content if size or is_code else content.rstrip(b"\0")), is_code, tuple(targets)
        )


def _stable(symbol: str) -> str:
    """Without the hash of its file's path, which the compiler gives to names that are local to that file."""
    return _UNIT_ID.sub("", symbol.removesuffix(".kd"))


def _notes(section: bytes) -> Iterator[bytes]:
    position = 0
    while position < len(section):
        name_size, size, kind = struct.unpack_from("<III", section, position)
        start = position + 12 + name_size + -name_size % 4
        if kind == _METADATA_NOTE:
            yield section[start : start + size]
        position = start + size + -size % 4
