"""Each language's comments, strings and words."""

import re
from enum import Enum, auto
from functools import lru_cache

_DOUBLE = rb'"(?:\\.|[^"\\\n])*"'
_SINGLE = rb"'(?:\\.|[^'\\\n])*'"
_TRIPLE = rb'"""(?:\\.|[^\\])*?"""' + rb"|'''(?:\\.|[^\\])*?'''"
_LONG_DOUBLE = rb'"(?:\\.|[^"\\])*"'
_QUOTED_IN_PROSE = _DOUBLE + rb"|(?<!\w)'[^'\n]*'"
_HERE_DOCUMENT = rb"""(?<!<)<<-?[ ]*['"]?(?P<end>[A-Za-z_]\w*).*?\n[ \t]*(?P=end)(?=\r?\n|\Z)"""


# In masked code, these stand for each byte of a comment or a string.
COMMENT, STRING = b"\x01", b"\x02"


NAME = re.compile(rb"[A-Za-z_]\w*")


class Language(Enum):
    PYTHON = auto()
    C = auto()  # with C++, CUDA and HIP
    CMAKE = auto()
    SHELL = auto()
    YAML = auto()
    MAKE = auto()
    REQUIREMENTS = auto()  # of pip
    OTHER = auto()


_NAMES = {
    Language.PYTHON: r".*\.(py|pyi|pyx|pxd|bzl|bazel)",
    Language.C: r".*\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|inc|cu|cuh|hip|mm)",
    Language.CMAKE: r".*\.cmake|CMakeLists\.txt",
    Language.SHELL: r".*\.(sh|bash)|configure|.*Dockerfile.*",
    Language.YAML: r".*\.ya?ml",
    Language.MAKE: r".*\.(mk|mak)|(.*\.|GNU)?[Mm]akefile(\..*)?",
    Language.REQUIREMENTS: r".*(requirements|constraints).*\.txt",
}
_FILE_NAME = re.compile("|".join(f"(?P<{language.name}>{names})" for language, names in _NAMES.items()))
_COMMENTS_AND_STRINGS = {
    language: re.compile(b"|".join(choices), re.DOTALL)
    for language, choices in {
        Language.PYTHON: [rb"#(?P<comment>[^\n]*)", _TRIPLE, _DOUBLE, _SINGLE],
        # Each choice starts with a fixed character, which lets the search pass quickly over other code.
        Language.C: [
            rb'/(?P<comment>/[^\n]*|\*.*?\*/)|R"(\w*)\(.*?\)\2"',
            _DOUBLE,
            rb"'(?:\\.[^'\n]*|[^'\\\n])'",
        ],
        Language.CMAKE: [rb"#(?P<comment>\[(=*)\[.*?\]\2\]|[^\n]*)|\[(=*)\[.*?\]\3\]", _LONG_DOUBLE],
        Language.SHELL: [rb"(?<!\S)#(?P<comment>[^\n]*)|\\[^\r\n]|'[^']*'", _LONG_DOUBLE, _HERE_DOCUMENT],
        Language.YAML: [rb"(?<!\S)#(?P<comment>[^\n]*)", _QUOTED_IN_PROSE],
        Language.MAKE: [rb"(?<!\S)#(?P<comment>[^\n]*)", _QUOTED_IN_PROSE],
        Language.REQUIREMENTS: [rb"(?<!\S)#(?P<comment>[^\n]*)"],
        Language.OTHER: [rb"(?<!\S)(?:#|//)(?P<comment>(?!\S)[^\n]*)", _QUOTED_IN_PROSE],
    }.items()
}
_CODE_WORD = re.compile(
    rb"\x01+|\w*\x02+"
    rb"|\.?\d(?:[eEpP][-+]|[\w.'])*"  # 1e-3 and 6.4.1 are one word each
    rb"|(?<=define )\w+\(|[\w\x80-\xff]+"  # a space after a macro's name changes its meaning
    rb"|(?:<<|>>|\*\*|//|[-+*/%&|^<>=!:])=|&&|\|\||\+\+|--|->|::|\*\*|//|<<|\S"
)
_WORDS = {
    Language.PYTHON: _CODE_WORD,
    Language.C: _CODE_WORD,
    Language.CMAKE: re.compile(rb"[()]|[^\s()]+"),
    Language.SHELL: re.compile(rb";+|[^\s;]+"),
    Language.YAML: re.compile(rb"[][,]|[^][\s,]+"),
}
_ANY_WORD = re.compile(rb"\S+")
_AS_COMMENT = bytes(byte if byte in b" \t\r\n" else COMMENT[0] for byte in range(256))
_AS_STRING = bytes(byte if byte in b"\r\n" else STRING[0] for byte in range(256))
_AS_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


@lru_cache(maxsize=1 << 16)  # searches ask about every path of a tree
def language_of(path: str) -> Language:
    found = _FILE_NAME.fullmatch(
        path.rpartition("/")[2].removesuffix(".in").removesuffix(".src")
    )  # templates
    return Language[found.lastgroup] if found and found.lastgroup else Language.OTHER


def word_pattern(language: Language) -> re.Pattern[bytes]:
    """Finds the words of masked code."""
    return _WORDS.get(language, _ANY_WORD)


def masked(content: bytes, language: Language) -> tuple[bytes, dict[int, bytes]]:
    """`content` with comments and strings masked in place, and the lines that start inside one."""
    inside: dict[int, bytes] = {}
    line = position = 0

    def mask(match: re.Match[bytes]) -> bytes:
        nonlocal line, position
        is_string = match["comment"] is None
        if breaks := match[0].count(b"\n"):
            line, position = line + content.count(b"\n", position, match.start()), match.start()
            inside.update(dict.fromkeys(range(line + 1, line + breaks + 1), STRING if is_string else COMMENT))
        return match[0].translate(_AS_STRING if is_string else _AS_COMMENT)

    return _COMMENTS_AND_STRINGS[language].sub(mask, content), inside


@lru_cache(maxsize=8)  # several guards read the same versions of a file
def code_only(content: bytes, language: Language, keep_strings: bool = False) -> bytes:
    """`content` with comments and strings blanked out. Every byte keeps its position."""

    def blank(match: re.Match[bytes]) -> bytes:
        return match[0] if keep_strings and match["comment"] is None else match[0].translate(_AS_BLANKS)

    return _COMMENTS_AND_STRINGS[language].sub(blank, content)


def requoted(python: bytes, quote: bytes) -> bytes:
    """Python source with `quote` around each one-line string that needs no new escape for it."""

    def change(match: re.Match[bytes]) -> bytes:
        inside = match[0][1:-1]
        stays = match["comment"] is not None or b'"' in inside or b"'" in inside
        return match[0] if stays else quote + inside + quote

    return _COMMENTS_AND_STRINGS[Language.PYTHON].sub(change, python)
