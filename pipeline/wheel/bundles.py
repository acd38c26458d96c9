"""Clang's offload bundles, of which a library's `.hip_fatbin` section holds a row.

To list them, only each bundle's table is read, so a compressed one is unpacked no further than that.
"""

import hashlib
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, NamedTuple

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
_SKIPPED_AT_ONCE = 1 << 20
_ZSTD_LEVEL = 6
ALIGNMENT = 4096  # of bundles, and of the code objects in them
MAGICS = (_PLAIN, _COMPRESSED)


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
        taken = bytes(memoryview(self._buffer)[:count])
        del self._buffer[:count]
        self.position += count
        return taken

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))


def code_objects(file: IO[bytes], bundle: Bundle, wanted: Callable[[GpuArch], bool]) -> dict[bytes, bytes]:
    """By their ids, with the host's entry. Only these are held in memory."""
    return {entry.id: code for entry, code in entries_of(file, bundle, wanted)}


def entries_of(
    file: IO[bytes], bundle: Bundle, wanted: Callable[[GpuArch], bool] = lambda _: True
) -> Iterator[tuple["Entry", bytes]]:
    _, reader, room = _open(file, bundle.offset, bundle.offset + bundle.size)
    for entry in sorted(_read_table(reader, room), key=lambda entry: entry.offset):
        if not entry.target or wanted(entry.target):
            while entry.size and reader.position < entry.offset:
                reader.take(min(entry.offset - reader.position, _SKIPPED_AT_ONCE))
            yield entry, reader.take(entry.size)


def write_bundle(objects: Mapping[bytes, bytes], like: bytes) -> bytes:
    """In the format of the bundle that starts with `like`, which that ROCm is known to read."""
    head = _PLAIN + struct.pack("<Q", len(objects))
    position, table, body = len(head) + sum(24 + len(name) for name in objects), [], []
    for name, code in objects.items():
        padding = bytes(-position % ALIGNMENT if code else 0)
        table.append(struct.pack("<QQQ", position + len(padding), len(code), len(name)) + name)
        body += [padding, code]
        position += len(padding) + len(code)
    plain = b"".join([head, *table, *body])
    if not like.startswith(_COMPRESSED):
        return plain
    version, method = struct.unpack_from("<HH", like, len(_COMPRESSED))
    packed = zlib.compress(plain) if method == _ZLIB else zstandard.compress(plain, _ZSTD_LEVEL)
    layout = _SIZES_BY_VERSION[version]
    sizes = [8 + struct.calcsize(layout) + len(packed)] * (version > 1) + [len(plain)]
    digest = hashlib.md5(plain, usedforsecurity=False).digest()[:8]
    return like[:8] + struct.pack(layout.removesuffix("8x"), *sizes) + digest + packed


class Entry(NamedTuple):
    id: bytes
    offset: int
    size: int

    @property
    def target(self) -> GpuArch | None:
        found = _DEVICE_ENTRY.fullmatch(self.id.decode(errors="replace"))
        return GpuArch.parse(found[1]) if found else None


def _read_bundle(file: IO[bytes], start: int, end: int) -> tuple[int, frozenset[GpuArch]]:
    size, reader, room = _open(file, start, end)
    entries = _read_table(reader, room)
    # The bundler writes an empty entry for a target that it had no code for.
    targets = frozenset(target for entry in entries if entry.size and (target := entry.target))
    return size or max([reader.position, *(entry.offset + entry.size for entry in entries)]), targets


def _open(file: IO[bytes], start: int, end: int) -> tuple[int, _Reader, int]:
    """Its size if it is compressed, else 0; its unpacked bytes; and the most that there can be of those."""
    header = _Reader(_pieces(file, start, end))
    if header.take(len(_COMPRESSED)) != _COMPRESSED:
        return 0, _Reader(_pieces(file, start, end)), end - start
    version, method = header.numbers("<HH")
    if version not in _SIZES_BY_VERSION or method not in (_ZLIB, _ZSTD):
        raise DamagedBundle(f"compression format {version}, method {method} is unknown to this torchfork")
    *stated, unpacked_size = header.numbers(_SIZES_BY_VERSION[version])
    data = start + header.position
    size = stated[0] if stated else _end_of_stream(file, data, end, method) - start
    if not header.position < size <= end - start:
        raise DamagedBundle("its size does not fit the section")
    unpacked = map(_decompressor(method).decompress, _pieces(file, data, start + size))
    return size, _Reader(unpacked), unpacked_size


def _read_table(reader: _Reader, room: int) -> list[Entry]:
    if reader.take(len(_PLAIN)) != _PLAIN:
        raise DamagedBundle("it does not start as an offload bundle does")
    entries = []
    for _ in range(reader.numbers("<Q")[0]):
        offset, size, id_length = reader.numbers("<QQQ")
        if offset + size > room or not 0 < id_length <= _LONGEST_ID:
            raise DamagedBundle("its table points outside it")
        entries.append(Entry(reader.take(id_length), offset, size))
    return entries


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
