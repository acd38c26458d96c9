"""Lines that bring in a name: definitions, imports, keys and the entries of lists."""

import re
from enum import Enum, auto
from typing import NamedTuple

from pipeline.patching.resolve.frames import Kind, c_block, frame_of
from pipeline.patching.resolve.language import Language
from pipeline.patching.resolve.place import Place, definitions, place_of
from pipeline.patching.resolve.source import Opener, Source, Span
from pipeline.patching.work import spend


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


def namesakes(source: Source, own: Declaration, place: Place) -> list[Declaration]:
    """`own` may be from another version of the file, where it is at `place`."""
    found = {each for number in mentions(source, own.name) for each in declared_at(source, number)}
    if own.sort is Sort.DEFINITION:  # its name need not be on the line that opens its block
        frames = definitions(source, own.name)
        found.update(Declaration(own.sort, each.name, each.detail, each.start, each.end) for each in frames)
    same = (each for each in found if _is_same_name(own, each, source.language))
    return sorted((each for each in same if place_around(source, each) == place), key=lambda each: each.start)


def mentions(source: Source, name: bytes) -> list[int]:
    spend(len(source.lines) // 2)
    word = re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(name))
    found = [number for number, line in enumerate(source.lines) if name in line and word.search(line)]
    spend(10 * len(found))
    return [number for number in found if source.is_code(number)]


def place_around(source: Source, own: Declaration) -> Place:
    """Its place, without what the line itself adds to that, as a decorator or a `case` label does."""
    place = place_of(source, own.start)
    is_label = own.sort is Sort.ENTRY and place and place[-1].name.startswith(b"case ")
    frames = place[:-1] if is_label else place
    return tuple(f for f in frames if f.name not in (own.name, b"@") and f.kind is not Kind.STATEMENT)


def block_starts(place: Place) -> list[int]:
    """Two blocks may have one heading. Only a namespace or an #if goes on where the last one ended."""
    return [frame.start for frame in place if frame.kind is not Kind.NAMESPACE and not frame.is_directive]


def _is_same_name(one: Declaration, other: Declaration, language: Language) -> bool:
    sorts = {one.sort, other.sort}
    # In Python an import, a definition and a variable all hide each other.
    hide_each_other = language is Language.PYTHON and not sorts & {Sort.ENTRY, Sort.ASSIGNMENT}
    return (one.name, one.detail) == (other.name, other.detail) and (len(sorts) == 1 or hide_each_other)
