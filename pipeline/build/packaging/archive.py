"""Writing a wheel: the same files give the same bytes."""

import base64
import csv
import hashlib
import io
import zipfile
from typing import IO, BinaryIO

_CHUNK = 1 << 20
_EARLIEST_ZIP_DATE = (1980, 1, 1, 0, 0, 0)


class WheelWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file, "w")
        self._record: list[tuple[str, str, object]] = []

    def add(self, name: str, content: IO[bytes], size: int, executable: bool = False) -> None:
        entry = zipfile.ZipInfo(name, _EARLIEST_ZIP_DATE)
        entry.external_attr = (0o100755 if executable else 0o100644) << 16
        entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, size  # the size chooses zip64
        hasher = hashlib.sha256()
        with self._archive.open(entry, "w") as member:
            while chunk := content.read(_CHUNK):
                hasher.update(chunk)
                member.write(chunk)
        digest = base64.urlsafe_b64encode(hasher.digest()).decode().rstrip("=")
        self._record.append((name, f"sha256={digest}", size))

    def add_bytes(self, name: str, content: bytes) -> None:
        self.add(name, io.BytesIO(content), len(content))

    def finish(self, record_name: str) -> None:
        rows = io.StringIO()
        csv.writer(rows, lineterminator="\n").writerows([*self._record, (record_name, "", "")])
        self.add_bytes(record_name, rows.getvalue().encode())
        self._archive.close()
