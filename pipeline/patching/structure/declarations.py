"""Lines that bring in a name: definitions, imports, keys and the entries of lists."""

import re
from enum import Enum, auto
from typing import NamedTuple

from pipeline.patching.structure.frames import Kind, frame_of
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.outline import Opener
from pipeline.patching.structure.source import Source, Span


class Sort(Enum):
    DEFINITION = auto()  # also a YAML key
    IMPORT = auto()
    VARIABLE = auto()
    ENTRY = auto()


class Declaration(NamedTuple):
    sort: Sort
    name: bytes
    detail: bytes  # tells overloads apart
    start: int
    end: int


_NOT_A_TYPE = rb"(?!(?:return|goto|delete|throw|else|case|using|typedef|extern|struct|class|friend)\b)"
_STRING_ENTRY = (Sort.ENTRY, rb"""\s*(["'][^"']+["'])\s*(?:,\s*(?:#.*|//.*)?$|:)""")
_PATTERNS = {
    Language.PYTHON: [
        (Sort.IMPORT, rb"\s*(?:from\s+\S+\s+)?import\s+\(?([^#)]*)"),
        (Sort.VARIABLE, rb"([A-Z_][A-Z_\d]*)\s*(?::[^=]+)?=(?!=)"),
        _STRING_ENTRY,
    ],
    Language.C: [
        (Sort.IMPORT, rb'\s*#\s*include\s*[<"]([^>"]+)'),
        (Sort.VARIABLE, rb"\s*#\s*define\s+(\w+)"),
        (Sort.VARIABLE, rb"\s*" + _NOT_A_TYPE + rb"\w[\w:<> ]*[ *&]+(\w+)\s*(?:=[^=].*)?;"),
        (Sort.ENTRY, rb"\s*case\s+(.+):"),
        _STRING_ENTRY,
    ],
    Language.CMAKE: [(Sort.ENTRY, rb'\s*"?([\w${}/.+-]+\.\w+)"?\s*$')],
    Language.YAML: [(Sort.ENTRY, rb"\s*-\s+([^\s:]+)\s*$")],
}
_NAME_ENTRY = re.compile(rb"\s*([A-Za-z_]\w*)\s*(?:=[^,]+)?,[\s\x01]*$")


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
    outline = source.outline
    for innermost in (outline.statements, outline.keywords, outline.brackets):
        block = innermost[number + 1]
        if block and block.line == number and (block.opener is not Opener.BRACKET or block.mark == ord("{")):
            frame = frame_of(source, block)
            if frame.kind is Kind.DEFINITION and not frame.name.startswith(b"-"):
                return [Declaration(Sort.DEFINITION, frame.name, frame.detail, frame.start, frame.end)]
    for sort, pattern in _PATTERNS.get(source.language, ()):
        if match := re.match(pattern, source.lines[number]):
            names = match[1].split(b",") if sort is Sort.IMPORT else [match[1].strip(b"\"'")]
            return [
                Declaration(sort, name.rpartition(b" as ")[2].strip(), b"", number, number + 1)
                for name in names
                if name.strip(b" *\\\r\n")
            ]
    bracket = outline.brackets[number]
    is_set_of_names = bracket and re.search(rb"\b(import|enum)\b", source.code[bracket.line])
    entry = _NAME_ENTRY.match(source.code[number]) if is_set_of_names else None
    return [Declaration(Sort.ENTRY, entry[1], b"", number, number + 1)] if entry else []


def sorts_in(span: Span) -> set[Sort | None]:
    """What the lines consist of. None stands for any other code."""
    found = declarations(span)
    covered = {number for each in found for number in range(each.start, each.end)}
    is_all = covered.issuperset(span.code) and all(span.start <= number < span.end for number in covered)
    return {*(each.sort for each in found), *([] if is_all else [None])}
