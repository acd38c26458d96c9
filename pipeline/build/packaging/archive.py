"""Writing a wheel: the same files give the same bytes."""

import csv
import hashlib
import io
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, BinaryIO, Self

from pipeline.support import machine
from pipeline.support.files import sha256_of
from pipeline.wheel.archive import open_wheel
from pipeline.wheel.contents import as_in_record, read_record

_PIECE = 4 << 20
_PIECES_PER_CORE = 4
_LAST_BLOCK = zlib.compress(b"", wbits=-zlib.MAX_WBITS)
_EARLIEST_ZIP_DATE = (1980, 1, 1, 0, 0, 0)


class WheelWriter:
    """A file that `earlier` holds unchanged is copied from there, which spares compressing it again."""

    def __init__(self, file: BinaryIO, earlier: Path | None = None) -> None:
        self._file, self._archive = file, zipfile.ZipFile(file, "w")
        self._record: list[tuple[str, str, object]] = []
        self._cores = machine.cores()
        self._pool = ThreadPoolExecutor(self._cores)
        self._kept = _members_of(earlier) if earlier else {}
        self._earlier = earlier.open("rb") if earlier else io.BytesIO()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._archive.close()
        self._pool.shutdown()
        self._earlier.close()

    def add_file(self, name: str, path: Path, executable: bool) -> bool:
        """Whether it is new to the wheel."""
        with path.open("rb") as content:
            return self._add(name, content, bytes.fromhex(sha256_of(path)), executable)

    def add_bytes(self, name: str, content: bytes, executable: bool = False) -> None:
        self._add(name, io.BytesIO(content), hashlib.sha256(content).digest(), executable)

    def add_unchanged(self, name: str, sha256: bytes, executable: bool) -> bool:
        """Copy it from `earlier`, if that has it. A member's header names no offset, so it moves along."""
        old, length = self._kept.get((name, as_in_record("sha256", sha256)), (None, 0))
        if not old:
            return False
        self._earlier.seek(old.header_offset)
        start = self._file.tell()
        self._file.write(self._earlier.read(length))
        self._list(start, old, sha256, executable)
        return True

    def finish(self, record_name: str) -> None:
        rows = io.StringIO()
        csv.writer(rows, lineterminator="\n").writerows([*self._record, (record_name, "", "")])
        self.add_bytes(record_name, rows.getvalue().encode())

    def _add(self, name: str, content: IO[bytes], sha256: bytes, executable: bool) -> bool:
        if is_new := not self.add_unchanged(name, sha256, executable):
            self._list(self._file.tell(), self._compress(name, content), sha256, executable)
        return is_new

    def _list(self, start: int, entry: zipfile.ZipInfo, sha256: bytes, executable: bool) -> None:
        """zipfile has no call that adds a member which is compressed already."""
        entry.header_offset, entry.external_attr = start, (0o100755 if executable else 0o100644) << 16
        self._archive.filelist.append(entry)
        self._archive.start_dir = self._file.tell()
        self._record.append((entry.filename, as_in_record("sha256", sha256), entry.file_size))

    def _compress(self, name: str, content: IO[bytes]) -> zipfile.ZipInfo:
        """In pieces of a fixed size, so that every core helps and their number does not show in the bytes."""
        entry = zipfile.ZipInfo(name, _EARLIEST_ZIP_DATE)
        pieces: list[bytes] = []
        at_once = _PIECES_PER_CORE * self._cores
        entry.compress_type, entry.file_size, entry.CRC = zipfile.ZIP_DEFLATED, 0, 0
        while batch := list(islice(iter(partial(content.read, _PIECE), b""), at_once)):
            compressed = self._pool.map(_deflate, batch)
            for piece in batch:
                entry.CRC = zlib.crc32(piece, entry.CRC)
                entry.file_size += len(piece)
            pieces += compressed
        pieces.append(_LAST_BLOCK)
        entry.compress_size = sum(map(len, pieces))
        self._file.writelines([entry.FileHeader(), *pieces])
        return entry


def _deflate(piece: bytes) -> bytes:
    """Ends on a whole byte, and leaves the stream open."""
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)


def _members_of(path: Path) -> dict[tuple[str, str], tuple[zipfile.ZipInfo, int]]:
    """By name and hash: each with the length of its header and data. The last one is RECORD itself."""
    with open_wheel(path) as wheel:
        record = read_record(wheel)
        return {
            (each.filename, record[each.filename][0]): (each, after.header_offset - each.header_offset)
            for each, after in pairwise(wheel.members)
        }
