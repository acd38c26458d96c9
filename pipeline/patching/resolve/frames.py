"""What a block is, by its heading: a definition, a condition, a list, or none of those."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache

from pipeline.patching.resolve.language import NAME, Language
from pipeline.patching.resolve.source import BLANK, Block, Opener, Source, opener_before, top_level

Words = list[bytes]


PLATFORM = re.compile(
    rb"(?<![A-Za-z])(?i:rocm|hip(?:cc)?|amd(?:gpu|gcn)?)(?![a-z])|(?<=[a-z])(?:Rocm|ROCm|Hip|HIP|AMD)(?![a-z])"
)
_FIRST_BRANCHES = {b"if", b"ifdef", b"ifndef", b"ifeq", b"ifneq"}
_LATER_BRANCHES = {b"elif", b"elseif", b"elifdef", b"elifndef", b"else"}
_OTHER_CONDITIONS = {
    b"for",
    b"foreach",
    b"while",
    b"until",
    b"switch",
    b"match",
    b"case",
    b"except",
    b"catch",
    b"finally",
}
_CONTROL = _FIRST_BRANCHES | _LATER_BRANCHES | _OTHER_CONDITIONS
_DEFINERS = {b"def", b"cdef", b"cpdef", b"class", b"function", b"macro", b"define"}
_TYPES = {b"struct", b"class", b"union", b"enum"}
_PARTS_OF_TYPES = {b"int", b"long", b"short", b"char", b"double", b"const"}
_NOT_A_FUNCTION = {b"noexcept", b"decltype", b"__attribute__", b"throw", b"alignas"}
_FILLERS = {b"(", b")", b"{", b":", b";", b"then", b"do", b"defined", b"[", b"]", b"[[", b"]]", b"if"}
_NEGATIONS = {b"!", b"not", b"NOT"}
_CONNECTIVES = {b"&&", b"||", b"and", b"or", b"AND", b"OR"}
_KEY = re.compile(rb"""\s*(["']?[\w./-]+["']?)\s*:(?:\s|$)""")


class Kind(Enum):
    DEFINITION = auto()  # also a YAML key or item, and a rule of make
    CONDITION = auto()  # also a loop
    LIST = auto()  # what is between brackets
    NAMESPACE = auto()
    PLAIN = auto()  # `with`, `try`, bare braces: what is in it runs as it would outside
    TEXT = auto()  # a comment or string
    STATEMENT = auto()  # a line is the rest of it, or follows a `return`


@dataclass(frozen=True)
class Frame:
    kind: Kind
    name: bytes = b""
    detail: bytes = b""  # a C++ function's parameters, which tell its overloads apart
    start: int = field(default=-1, compare=False)
    end: int = field(default=-1, compare=False)
    is_directive: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"`{self.name[:60].decode(errors='replace')}`"


@lru_cache(maxsize=1 << 12)
def frame_of(source: Source, block: Block) -> Frame:
    start, words = _heading(source, block)
    kind, name, detail = _classified(source, block, words)
    while kind is Kind.DEFINITION and (above := source.code_above(start)) is not None:
        statement = source.outline.statements[above + 1]
        if not statement or not source.code[statement.line].lstrip().startswith(b"@"):
            break
        start = statement.line  # its decorators are part of it
    return Frame(
        kind, name, detail, start, min(block.end, len(source.lines)), source.is_directive(block.line)
    )


def condition(words: Words) -> bytes:
    """One spelling for `#ifndef A`, `#if !defined(A)` and the like. It starts with ! where it denies."""
    keyword, *terms = words
    terms = [word for word in terms if word not in _FILLERS]
    denies = keyword.endswith((b"ndef", b"neq"))
    if terms and terms[0] in _NEGATIONS and not _CONNECTIVES.intersection(terms):
        denies, terms = not denies, terms[1:]
    return b"!" * denies + b" ".join(terms if keyword.lower() not in _OTHER_CONDITIONS else [keyword, *terms])


def _classified(source: Source, block: Block, words: Words) -> tuple[Kind, bytes, bytes]:
    language, first = source.language, words[0].lower() if words else b""
    is_brace = block.opener is Opener.BRACKET and block.mark == ord("{") and language is not Language.PYTHON
    if language is Language.OTHER:
        return Kind.PLAIN, b" ".join(words), b""
    if block.opener is Opener.BRACKET and not is_brace:
        subject = _first_argument(source, block) if language is Language.CMAKE else []
        return Kind.LIST, b" ".join(subject + words), b""
    if first in _CONTROL or (block.opener is Opener.KEYWORD and first not in _DEFINERS and first != b"block"):
        is_include_guard = first == b"ifndef" and words[1:] == source.code_words(*_next(source, block))[2:3]
        return Kind.PLAIN if is_include_guard else Kind.CONDITION, _branch(source, block, words), b""
    if language is Language.C:
        return c_block(words)
    if block.opener is Opener.STATEMENT and language is Language.YAML and words[-1:] in ([b">"], [b">-"]):
        return Kind.TEXT, b" ".join(words), b""  # its lines are joined into one
    if first in _DEFINERS or (is_brace and words):
        is_typed = first in (b"cdef", b"cpdef") and b"(" in words  # Cython puts a type before the name
        names = NAME.findall(b" ".join(words[words.index(b"(") - 1 if is_typed else first in _DEFINERS :]))
        return Kind.DEFINITION, names[0] if names else first, b""
    if language is Language.YAML and first == b"-":
        return Kind.DEFINITION, b" ".join(words), b""
    if language in (Language.YAML, Language.MAKE) and (key := _KEY.match(b" ".join(words))):
        return Kind.DEFINITION, key[1], b""
    return Kind.PLAIN, first, b""


def _first_argument(source: Source, block: Block) -> Words:
    """What a CMake command is about: `SOURCES` in `set(SOURCES` and in `list(APPEND SOURCES`."""
    command, *words = source.code_words(block.line, block.line + 1)
    return words[1 + (command.lower() in (b"list", b"file", b"string")) :][:1]


def _next(source: Source, block: Block) -> tuple[int, int]:
    return block.line + 1, min(block.line + 2, len(source.lines))


def _branch(source: Source, block: Block, words: Words) -> bytes:
    """An `else` denies the conditions before it. An `elif` names only those that are about ROCm."""
    is_else = len(words) <= 3 and words[0].lower() == b"else" and b"if" not in words
    terms = [] if is_else else [condition(words if words[0].lower() in _CONTROL else [b"case", *words])]
    while words and words[0].lower() in _LATER_BRANCHES and block.earlier:
        block = block.earlier
        if words := _heading(source, block)[1]:
            term = condition(words)
            if is_else or PLATFORM.search(term):
                terms.insert(0, term[1:] if term.startswith(b"!") else b"!" + term)
    return b", ".join(terms)


def c_block(words: Words) -> tuple[Kind, bytes, bytes]:
    outer = top_level(words)
    if b"namespace" in outer or outer == [b"extern", b'"C"']:
        return (
            Kind.NAMESPACE,
            b"".join(outer[outer.index(b"namespace") + 1 :] if b"namespace" in outer else []),
            b"",
        )
    if outer in ([], [b"try"], [b"do"]):
        return Kind.PLAIN, b"".join(outer), b""
    if outer[-1] in (b"=", b",", b"(", b"]", *_TYPES) or opener_before(words, len(words)) is not None:
        return Kind.LIST, b" ".join(outer), b""
    if b":" in outer and (b")" in outer[: outer.index(b":")] or _TYPES.intersection(outer)):
        words = words[: next(n for n in range(len(words)) if top_level(words[: n + 1])[-1] == b":")]
    for end in reversed([index for index, word in enumerate(words) if word == b")"]):
        start = opener_before(words, end)
        if start and opener_before(words, start) is None and words[start - 1] not in _NOT_A_FUNCTION:
            if words[start - 1] == b"]":  # a lambda
                return Kind.LIST, b" ".join(words[:start]), b""
            return _c_definition(words[:start], _signature(words, start, end))
    return _c_definition([word for word in words if word != b"final"], [])


def _signature(words: Words, start: int, end: int) -> Words:
    """What tells overloads apart. The parameters are words[start:end]; their names and defaults do not."""
    if any(word.startswith((b"enable_if", b"requires")) for word in words):
        return [b"(", *words]
    types = []
    for parameter in b" ".join(words[start + 1 : end]).split(b" , "):
        *rest, last = parameter.partition(b" = ")[0].split() or [b""]
        is_name = rest and NAME.fullmatch(last) and last not in _PARTS_OF_TYPES
        types += [*rest, b","] if is_name and rest[-1] not in (b"::", b"const") else [*rest, last, b","]
    return [b"(", *types, *(word for word in words[end:] if word in (b"const", b"&", b"&&"))]


def _c_definition(head: Words, parameters: Words) -> tuple[Kind, bytes, bytes]:
    name = re.search(rb"((?:\w+ :: )*(?:operator .*|~? ?\w+))( <[^<]*>)?$", b" ".join(head))
    if not name:
        return Kind.LIST, b" ".join(head), b""
    return Kind.DEFINITION, name[1].replace(b" ", b""), b" ".join([name[2] or b"", *parameters])


def _heading(source: Source, block: Block) -> tuple[int, Words]:
    """The line where the block's heading starts, and its words."""
    start = end = block.line
    if block.opener is not Opener.BRACKET:
        while end + 1 < len(source.lines) and source.outline.continues(end + 1):
            end += 1
        words = source.code_words(start, end + 1)
        return start, words[words[:1] in ([b"#"], [b"async"], [b"RUN"]) :]
    if source.language is Language.C and block.mark == ord("{"):
        while _heading_starts_above(source, block, start):
            start -= 1
    words = source.code_words(start, end + 1)
    # Cut the line at this bracket: after it come only those that it holds.
    innermost = source.outline.brackets[end + 1]
    cut: int | None = len(words)
    for each in innermost.and_parents() if innermost else ():
        cut = opener_before(words, cut or 0)
        if each is block or each.line != end:
            break
    words = words[:cut]
    ends = [n + 1 for n, word in enumerate(words) if word in (b"}", b";") and opener_before(words, n) is None]
    return start, words[max(ends, default=0) :]


def _heading_starts_above(source: Source, block: Block, number: int) -> bool:
    if not number or source.is_directive(number - 1) or source.code[number].lstrip().startswith(b"}"):
        return False
    bracket = source.outline.brackets[number]
    if bracket and bracket.mark != ord("{"):  # among the parameters, unless the block is itself an argument
        return bracket not in block.and_parents()
    above = source.code[number - 1].rstrip(BLANK + b"\\")
    if re.match(rb"\s*(if|else|for|while|switch|do|namespace)\b", source.code[number]):
        return False
    return bool(above) and not above.endswith((b";", b"{", b"}", b"},", b":"))
