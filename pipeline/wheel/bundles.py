"""Reading the row of Clang offload bundles in a library's `.hip_fatbin` section.

Only each bundle's table is read, so a compressed one is unpacked no further than that.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import zstandard

from pipeline.wheel.gpu_archs import SPIRV, GpuArch

_PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED = b"CCOB"
# After magic, version and method: the total size (not in version 1), the unpacked size and a hash.
_SIZES_BY_VERSION = {1: "<I8x", 2: "<II8x", 3: "<QQ8x"}
_ZLIB, _ZSTD = 0, 1
# kind-arch-vendor-system-environment-target; the environment is empty, and old compilers leave out its dash.
_DEVICE_ENTRY = re.compile(rf"(?:hip|hipv4|hcc)-(?:amdgcn|spirv64)-amd-amdhsa-(?:unknown)?-?(gfx.+|{SPIRV})")
_STEP = 1024  # small, since this much compressed data can unpack to 32 MB
_LONGEST_ID = 4096


class DamagedBundle(Exception):
    pass


@dataclass(frozen=True)
class Bundle:
    offset: int  # in the library
    size: int
    targets: frozenset[GpuArch]  # those it has code for


def read_bundles(file: IO[bytes], start: int, end: int) -> Iterator[Bundle]:
    position = start
    while (position := _skip_padding(file, position, end)) < end:
        try:
            size, targets = _read_bundle(file, position, end)
        except (DamagedBundle, zlib.error, zstandard.ZstdError) as error:
            raise DamagedBundle(f"the bundle at byte {position} cannot be read: {error}") from error
        yield Bundle(position, size, targets)
        position += size


class _Reader:
    """Exact reads from a run of pieces."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._buffer = bytearray()
        self.position = 0

    def take(self, count: int) -> bytes:
        while len(self._buffer) < count:
            if (piece := next(self._pieces, None)) is None:
                raise DamagedBundle("it is cut short")
            self._buffer += piece
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        self.position += count
        return taken

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))


def _read_bundle(file: IO[bytes], start: int, end: int) -> tuple[int, frozenset[GpuArch]]:
    header = _Reader(_pieces(file, start, end))
    if header.take(len(_COMPRESSED)) != _COMPRESSED:
        return _read_table(_Reader(_pieces(file, start, end)), end - start)
    version, method = header.numbers("<HH")
    if version not in _SIZES_BY_VERSION or method not in (_ZLIB, _ZSTD):
        raise DamagedBundle(f"compression format {version}, method {method} is unknown to this torchfork")
    *stated, unpacked_size = header.numbers(_SIZES_BY_VERSION[version])
    data = start + header.position
    size = stated[0] if stated else _end_of_stream(file, data, end, method) - start
    if not header.position < size <= end - start:
        raise DamagedBundle("its size does not fit the section")
    unpacked = map(_decompressor(method).decompress, _pieces(file, data, start + size))
    return size, _read_table(_Reader(unpacked), unpacked_size)[1]


def _read_table(reader: _Reader, room: int) -> tuple[int, frozenset[GpuArch]]:
    if reader.take(len(_PLAIN)) != _PLAIN:
        raise DamagedBundle("it does not start as an offload bundle does")
    extent, targets = 0, set()
    for _ in range(reader.numbers("<Q")[0]):
        offset, size, id_length = reader.numbers("<QQQ")
        if offset + size > room or not 0 < id_length <= _LONGEST_ID:
            raise DamagedBundle("its table points outside it")
        entry = _DEVICE_ENTRY.fullmatch(reader.take(id_length).decode(errors="replace"))
        if entry and size:  # the bundler writes an empty entry for a target it had no code for
            targets.add(GpuArch.parse(entry[1]))
        extent = max(extent, offset + size)
    return max(extent, reader.position), frozenset(targets)


def _decompressor(method: int) -> "zlib._Decompress | zstandard.ZstdDecompressionObj":
    return zlib.decompressobj() if method == _ZLIB else zstandard.ZstdDecompressor().decompressobj()


def _end_of_stream(file: IO[bytes], start: int, end: int, method: int) -> int:
    decompressor, position = _decompressor(method), start
    for piece in _pieces(file, start, end):
        decompressor.decompress(piece)
        position += len(piece)
        if decompressor.eof:
            return position - len(decompressor.unused_data)
    raise DamagedBundle("it is cut short")


def _skip_padding(file: IO[bytes], position: int, end: int) -> int:
    for piece in _pieces(file, position, end):
        rest = piece.lstrip(b"\0")
        position += len(piece) - len(rest)
        if rest:
            return position
    return end


def _pieces(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    for position in range(start, end, _STEP):
        file.seek(position)
        yield file.read(min(_STEP, end - position))
