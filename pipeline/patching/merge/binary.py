"""Binary content, and git's delta format (see gitformat-pack)."""

from collections.abc import Iterator
from itertools import islice

_BYTES_SNIFFED = 8000  # as in git
_LARGEST_RESULT = 1 << 30


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:_BYTES_SNIFFED]


def apply_delta(old: bytes, delta: bytes) -> bytes | None:
    """None where the delta is damaged or is not for content of this size."""
    stream = iter(delta)
    result = bytearray()
    try:
        old_size, new_size = _size(stream), _size(stream)
        if old_size != len(old) or new_size > _LARGEST_RESULT:
            return None
        for command in stream:
            if command & 0x80:
                offset = _sparse_number(stream, command & 0x0F)
                result += old[offset : offset + (_sparse_number(stream, command >> 4 & 0x07) or 0x10000)]
            else:
                result.extend(islice(stream, command))
            if not command or len(result) > new_size:
                return None
    except StopIteration:
        return None
    return bytes(result) if len(result) == new_size else None


def _size(stream: Iterator[int]) -> int:
    size = shift = 0
    while (byte := next(stream)) & 0x80:
        size |= (byte & 0x7F) << shift
        shift += 7
    return size | byte << shift


def _sparse_number(stream: Iterator[int], present: int) -> int:
    number = 0
    for place in range(4):
        if present >> place & 1:
            number |= next(stream) << 8 * place
    return number
