"""The little that merging needs to know about each language."""

import re
from enum import Enum, auto
from functools import lru_cache

_DOUBLE = rb'"(?:\\.|[^"\\\n])*"'
_SINGLE = rb"'(?:\\.|[^'\\\n])*'"
_TRIPLE = rb'"""(?:\\.|[^\\])*?"""' + rb"|'''(?:\\.|[^\\])*?'''"


class Language(Enum):
    PYTHON = auto()
    C = auto()  # with C++, CUDA and HIP
    CMAKE = auto()
    OTHER = auto()


_SUFFIXES = {
    **dict.fromkeys(("py", "pyi", "pyx", "pxd", "bzl"), Language.PYTHON),
    **dict.fromkeys(("c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx", "inl", "inc"), Language.C),
    **dict.fromkeys(("cu", "cuh", "hip", "mm"), Language.C),
    "cmake": Language.CMAKE,
}
_COMMENTS_AND_STRINGS = {
    Language.PYTHON: re.compile(rb"(?P<comment>#[^\n]*)|" + b"|".join([_TRIPLE, _DOUBLE, _SINGLE]), re.S),
    Language.C: re.compile(
        # Each choice starts with a fixed character, which lets the search pass quickly over other code.
        rb'/(?P<comment>/[^\n]*|\*.*?\*/)|R"(\w*)\(.*?\)\2"|' + _DOUBLE + rb"|'(?:\\.[^'\n]*|[^'\\\n])'",
        re.S,
    ),
    Language.CMAKE: re.compile(rb'(?P<comment>#[^\n]*)|"(?:\\.|[^"\\])*"', re.S),
    Language.OTHER: re.compile(rb"(?P<comment>(?<!\S)(?:#|//)[^\n]*)|" + _DOUBLE),
}
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def language_of(path: str) -> Language:
    name = re.sub(r"\.(in|src)$", "", path.rpartition("/")[2])  # templates
    if name == "CMakeLists.txt":
        return Language.CMAKE
    return _SUFFIXES.get(name.rpartition(".")[2], Language.OTHER)


@lru_cache(maxsize=8)  # several guards read the same versions of a file
def code_only(content: bytes, language: Language, keep_strings: bool = False) -> bytes:
    """`content` with comments and strings blanked out. Every byte keeps its position."""

    def blank(match: re.Match[bytes]) -> bytes:
        return match[0] if keep_strings and not match["comment"] else match[0].translate(_BLANKS)

    return _COMMENTS_AND_STRINGS[language].sub(blank, content)


def requoted(python: bytes, quote: bytes) -> bytes:
    """Python source with `quote` around each string that needs no new escape for it."""

    def change(match: re.Match[bytes]) -> bytes:
        text = match[0]
        width = 3 if text[:3] in (b'"""', b"'''") else 1
        inside = text[width:-width]
        if match["comment"] or quote in inside or (width == 3 and quote == b"'"):
            return text
        return quote * width + inside + quote * width

    return _COMMENTS_AND_STRINGS[Language.PYTHON].sub(change, python)
