"""From a file on disk to lines of bytes, undoing what shells and editors did to the whole file."""

import codecs
import importlib
import io
import re
import zlib
from contextlib import suppress
from pathlib import Path

from pipeline.patching.patchfile.parsed import MAKE_AGAIN, Damaged
from pipeline.support.console import warn
from pipeline.support.errors import BadInput

SIZE_LIMIT = 128_000_000

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"\xfd7zXZ\0": "lzma", rb"BZh\d1AY": "bz2"}
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def load(path: Path) -> bytes:
    data = _read(path)
    if encoding := next((name for mark, name in _WIDE_MARKS.items() if data.startswith(mark)), None):
        data = _as_utf8(data, encoding, path)
    elif b"\0" in data[:2]:
        raise Damaged(
            0, "it starts with NUL bytes, as UTF-16 without a byte order mark does", "Save it as UTF-8."
        )
    data = data.removeprefix(codecs.BOM_UTF8)
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def split_lines(data: bytes) -> list[bytes]:
    """Lines with their endings. A carriage return stays unless every line has one."""
    while b"\r\n" in data and data.count(b"\r\n") == data.count(b"\n"):
        data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
    if data and not data.endswith(b"\n"):
        data += b"\n"
    return io.BytesIO(data).readlines()


def decode(text: bytes, charset: str = "utf-8") -> str:
    """Prose as text. What is not valid in its charset counts as Latin-1, as in git."""
    for candidate in (charset, "utf-8"):
        with suppress(ValueError, LookupError):
            return text.decode(candidate)
    return text.decode("latin-1")


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Correct the path.") from error
    for magic, module in _COMPRESSIONS.items():
        if re.match(magic, data) and len(data) <= SIZE_LIMIT:
            data = _unpack(data, module, path)
    if len(data) > SIZE_LIMIT:
        raise BadInput(
            f"{path} holds more than {SIZE_LIMIT // 10**6} MB, the limit for one patch file.",
            "Split it, or take the commits with `torchfork pick`.",
        )
    return data


def _unpack(data: bytes, module: str, path: Path) -> bytes:
    from lzma import LZMAError

    try:
        with importlib.import_module(module).open(io.BytesIO(data)) as file:
            return bytes(file.read(SIZE_LIMIT + 1))
    except (OSError, EOFError, zlib.error, LZMAError) as error:
        raise BadInput(f"{path} cannot be unpacked: {error}.", MAKE_AGAIN) from error


def _as_utf8(data: bytes, encoding: str, path: Path) -> bytes:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        index = data[: error.start].decode(encoding, errors="replace").count("\n")
        raise Damaged(index, f"this is not valid {encoding.upper()}: {error.reason}") from error
    if not text.isascii():
        warn(
            f"{path} is {encoding.upper()} and not all ASCII. If PowerShell's `>` wrote it, the console's "
            "code page may have garbled those characters; `git diff --output` keeps them"
        )
    return text.encode()
