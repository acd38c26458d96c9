"""A file seen as tokens, so that white space, quotes and line wrapping do not count."""

import re
from collections import Counter
from functools import cached_property
from itertools import accumulate

from pipeline.patching.merge.diff import Lines, occurrences
from pipeline.patching.merge.language import Language

# An operator is one token, so that no merge can splice a new one from two halves.
TOKEN = re.compile(rb"\d+(?:\.\d+)+\w*|[\w\x80-\xff]+|[-+*/%&|^<>=!]=|&&|\|\||\+\+|--|->|::|\S")
WORD = re.compile(rb"[A-Za-z_]\w*")
_CLOSERS = (b")", b"]", b"}")

Key = tuple[bytes, ...]


class Text:
    def __init__(self, lines: Lines, language: Language) -> None:
        self.lines = lines
        self.language = language

    @cached_property
    def keys(self) -> list[Key]:
        """Each line's tokens."""
        return [key_of(line, self.language) for line in self.lines]

    @cached_property
    def _flowing(self) -> list[Key]:
        """As `keys`, without what formatters add as they wrap: a comma before a closer, a backslash."""
        keys = self.keys
        return [
            key[:-1]
            if key[-1:] == (b"\\",) or (key[-1:] == (b",",) and after[:1] and after[0] in _CLOSERS)
            else key
            for key, after in zip(keys, [*keys[1:], ()], strict=False)
        ]

    @cached_property
    def tokens(self) -> list[bytes]:
        return [token for key in self._flowing for token in key]

    @cached_property
    def offsets(self) -> list[int]:
        """For each line, and for the end, how many tokens stand before it."""
        return [0, *accumulate(map(len, self._flowing))]

    @cached_property
    def line_of(self) -> list[int]:
        return [number for number, key in enumerate(self._flowing) for _ in key]

    def tokens_in(self, start: int, end: int) -> list[bytes]:
        return self.tokens[self.offsets[start] : self.offsets[end]]

    def count(self, tokens: list[bytes]) -> int:
        return len(occurrences(tokens, self.tokens))

    def is_code(self, number: int) -> bool:
        """Whether the line's indentation shows its depth: it is not blank, a comment or a directive."""
        return bool(self.keys[number]) and not self.lines[number].lstrip().startswith(
            (b"#", b"//", b"/*", b"* ")
        )

    def indent(self, number: int) -> int:
        return width_of(self.lines[number])


def key_of(line: bytes, language: Language) -> Key:
    return tuple(TOKEN.findall(line.replace(b"'", b'"') if language is Language.PYTHON else line))


def margin_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def width_of(line: bytes) -> int:
    return len(margin_of(line).expandtabs())


def substance(tokens: Key | list[bytes]) -> int:
    """How much there is to recognise these tokens by: the length of their words."""
    return sum(len(token) for token in tokens if token[:1].isalnum() or len(token) > 2)


def similarity(one: Key | list[bytes], other: Key | list[bytes]) -> float:
    """From 0 to 1: the share of tokens in common, where a word counts for more than punctuation."""
    shared = sum(_weight(token) * count for token, count in (Counter(one) & Counter(other)).items())
    return 2 * shared / (sum(map(_weight, one)) + sum(map(_weight, other)) or 1)


def _weight(token: bytes) -> int:
    return 3 if token[:1].isalnum() or len(token) > 2 else 1
