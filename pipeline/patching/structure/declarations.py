"""Lines that bring in a name: definitions, imports, keys and the entries of lists."""

import re
from enum import Enum, auto
from typing import NamedTuple

from pipeline.patching.structure.frames import Kind, c_block, frame_of
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.outline import Opener
from pipeline.patching.structure.place import place_of
from pipeline.patching.structure.source import Source, Span


class Sort(Enum):
    DEFINITION = auto()  # also a YAML key
    IMPORT = auto()
    VARIABLE = auto()  # also a macro, a type's other name or a target: there may be only one
    ASSIGNMENT = auto()  # it may well be repeated
    ENTRY = auto()


class Declaration(NamedTuple):
    sort: Sort
    name: bytes
    detail: bytes  # tells overloads apart
    start: int
    end: int


_NOT_A_TYPE = rb"(?!(?:return|goto|delete|throw|else|case|using|typedef|extern|struct|class|friend)\b)"
_TYPE = rb"\s*" + _NOT_A_TYPE + rb"\w[\w:<>, ]*(?<!,)[ *&]+"
_STRING_ENTRY = (Sort.ENTRY, rb"""\s*(["'][^"']+["'])\s*(?:,\s*(?:#.*|//.*)?$|:)""")
_PATTERNS = {
    Language.PYTHON: [
        (Sort.IMPORT, rb"\s*(?:from\s+\S+\s+)?import\s+\(?([^#)]*)"),
        (Sort.VARIABLE, rb"([A-Z_][A-Z_\d]*)\s*(?::[^=]+)?=(?!=)"),
        (Sort.ASSIGNMENT, rb"\s*(?!else|try|finally)([A-Za-z][\w.]*|_[\w.]+)\s*(?::[^=]+)?=(?!=)"),
        _STRING_ENTRY,
    ],
    Language.C: [
        (Sort.IMPORT, rb'\s*#\s*include\s*[<"]([^>"]+)'),
        (Sort.VARIABLE, rb"\s*#\s*define\s+(\w+)"),
        (Sort.VARIABLE, rb"\s*using\s+(\w+)\s*="),
        (Sort.VARIABLE, rb"\s*typedef\s.*\b(\w+);"),
        (Sort.VARIABLE, _TYPE + rb"(\w+)\s*(?:\[.*\]\s*)?(?:=[^=].*|\{.*\})?;"),
        (Sort.ASSIGNMENT, rb"\s*([A-Za-z_][\w.>-]*)\s*=[^=].*;"),
        (Sort.ENTRY, rb"\s*case\s+(.+):"),
        _STRING_ENTRY,
    ],
    Language.CMAKE: [
        (
            Sort.VARIABLE,
            rb"(?i)\s*\w*(?:option|add_(?:library|executable|subdirectory|custom_target))\(([^\s)]+)",
        ),
        (Sort.ASSIGNMENT, rb"(?i)\s*set\s*\(([^\s)]+)"),
        (Sort.ENTRY, rb'\s*"?([\w${}/.+-]+\.\w+)"?\s*$'),
    ],
    Language.SHELL: [(Sort.ASSIGNMENT, rb"\s*(?:(?:export|local|ENV|ARG)\s+)?(\w+)=(?!=)")],
    Language.MAKE: [(Sort.ASSIGNMENT, rb" *(?:export\s+)?(\w+)\s*[:?]?=")],
    Language.YAML: [(Sort.ENTRY, rb"\s*-\s+([^\s:]+)\s*$")],
    Language.REQUIREMENTS: [(Sort.ENTRY, rb"(\w[\w.-]*)(?![^;#]*;)")],  # not those with a marker
    Language.OTHER: [(Sort.ENTRY, rb'\s+("[^"]+"):')],  # JSON
}
_NAME_ENTRY = re.compile(rb"\s*([A-Za-z_]\w*)\s*(?:=[^,]+)?,?[\s\x01]*$")
# A word on a line of its own in a command: a library, a package, or a -D option whatever its value.
_WORD_ENTRY = re.compile(
    rb"\s*(?!(?:do|done|then|else|fi|esac)\b)(-D\w+|[a-z][\w:./+-]*)(?:(?:(?<![a-z])=|[=<>]=)\S*)?[\s\\\x01]*$"
)
_NAMED_ITEM = re.compile(rb"- (name|id|func):")
_ONE_LINE_FUNCTION = re.compile(_TYPE + rb"[\w:~]+\(.*\)[\w ]*\{.*\}[\s\x01]*$")
_CONSTRUCTED = re.compile(_TYPE + rb"(\w+)\(.+\);")


def declarations(span: Span) -> list[Declaration]:
    """Those that start in these lines, without what a definition among them holds."""
    found: list[Declaration] = []
    for number in span.code:
        if not found or number >= found[-1].end:
            found += declared_at(span.source, number)
    return found


def declared_at(source: Source, number: int) -> list[Declaration]:
    if number in source.inside_text:
        return []
    if definition := _definition_at(source, number):
        return [definition]
    line = source.lines[number]
    for sort, pattern in _PATTERNS.get(source.language, ()):
        if match := re.match(pattern, line):
            if sort is Sort.ASSIGNMENT and re.search(rb"\b%s\b" % re.escape(match[1]), line[match.end() :]):
                return []  # it builds on the old value
            names = match[1].split(b",") if sort is Sort.IMPORT else [match[1].strip(b"\"'")]
            return [
                Declaration(sort, name.rpartition(b" as ")[2].strip(), b"", number, number + 1)
                for name in names
                if name.strip(b" *\\\r\n")
            ]
    sort, match = _by_surroundings(source, number)
    return [Declaration(sort, match[1], b"", number, number + 1)] if match else []


def _definition_at(source: Source, number: int) -> Declaration | None:
    outline = source.outline
    for innermost in (outline.statements, outline.keywords, outline.brackets):
        block = innermost[number + 1]
        if block and block.line == number and (block.opener is not Opener.BRACKET or block.mark == ord("{")):
            frame = frame_of(source, block)
            if frame.kind is Kind.DEFINITION and (frame.name[:1] != b"-" or _NAMED_ITEM.match(frame.name)):
                sort = Sort.ENTRY if frame.name[:1] == b"-" else Sort.DEFINITION
                return Declaration(sort, frame.name.removeprefix(b"- "), frame.detail, frame.start, frame.end)
    if source.language is Language.C and _ONE_LINE_FUNCTION.match(source.code[number]):
        words = source.code_words(number, number + 1)
        kind, name, detail = c_block(words[: words.index(b"{")])
        if kind is Kind.DEFINITION and name not in (b"if", b"constexpr"):
            return Declaration(Sort.DEFINITION, name, detail, number, number + 1)
    return None


def _by_surroundings(source: Source, number: int) -> tuple[Sort, re.Match[bytes] | None]:
    """Lines that declare a name only in some blocks. Outside a function, `T name(x);` is a prototype."""
    code, bracket = source.code[number], source.outline.brackets[number]
    if source.language in (Language.CMAKE, Language.SHELL, Language.MAKE):
        return Sort.ENTRY, _WORD_ENTRY.match(code) if source.outline.continues(number) else None
    if bracket and re.search(rb"\b(import|enum)\b", source.code[bracket.line]):
        return Sort.ENTRY, _NAME_ENTRY.match(code)
    match = _CONSTRUCTED.match(code) if source.language is Language.C else None
    is_local = match and any(b"(" in frame.detail for frame in place_of(source, number))
    return Sort.VARIABLE, match if is_local else None


def sorts_in(span: Span) -> set[Sort | None]:
    """What the lines consist of. None stands for any other code."""
    found = declarations(span)
    covered = {number for each in found for number in range(each.start, each.end)}
    is_all = covered.issuperset(span.code) and all(span.start <= number < span.end for number in covered)
    sorts = (None if each.sort is Sort.ASSIGNMENT else each.sort for each in found)
    return {*sorts, *([] if is_all else [None])}
