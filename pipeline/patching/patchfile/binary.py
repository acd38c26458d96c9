"""`GIT binary patch`: zlib data in lines of base 85."""

import base64
import re
import string
import zlib

from pipeline.patching.patchfile.parsed import Damaged, Section
from pipeline.patching.patchfile.text import SIZE_LIMIT

_HEADER = re.compile(rb"(literal|delta) (\d{1,15})\s*$")
_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()


def read_binary(lines: list[bytes], at: int, section: Section) -> int:
    """Store the block at `at` in `section`, and return where it and its reverse end."""
    kind, data, at = _block(lines, at)
    if kind == b"literal":
        section.literal = data
    else:
        section.delta = data
    if at < len(lines) and _HEADER.match(lines[at]):
        at = _block(lines, at)[2]
    return at


def _block(lines: list[bytes], start: int) -> tuple[bytes, bytes, int]:
    header = _HEADER.match(lines[start]) if start < len(lines) else None
    if not header:
        raise Damaged(start - 1, "the binary patch has no data")
    size = int(header[2])
    if size > SIZE_LIMIT:
        raise Damaged(
            start,
            f"this file has more than {SIZE_LIMIT // 10**6} MB, the limit for a patch",
            "Take the commit with `torchfork pick`.",
        )
    at, packed = start + 1, bytearray()
    while at < len(lines) and not lines[at].isspace():
        packed += _decode_line(lines[at].rstrip(), at)
        at += 1
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(packed, size + 1)
    except zlib.error as error:
        raise Damaged(start, "the binary data fails its checksum") from error
    if len(data) != size or not unpacker.eof:
        raise Damaged(start, f"the binary data does not hold the {size} bytes that it states")
    return header[1], data, min(at + 1, len(lines))


def _decode_line(line: bytes, index: int) -> bytes:
    length = _LENGTHS.find(line[:1]) + 1
    try:
        data = base64.b85decode(line[1:])
    except ValueError:
        data = b""
    if not length or not 0 <= len(data) - length < 4:
        raise Damaged(index, "this line of binary data is broken")
    return data[:length]
