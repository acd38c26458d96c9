"""The shape of code as its indentation and first words show it. It holds where a parser would give up."""

import re
from collections.abc import Iterator

from pipeline.patching.merge.diff import Lines
from pipeline.patching.merge.language import Language, code_only
from pipeline.patching.merge.text import Key, Text

_DEFINITIONS = {
    Language.PYTHON: re.compile(rb"\s*(?:async\s+)?(?:c?def|class)\s+(\w+)"),
    Language.C: re.compile(
        rb"\s*#\s*define\s+(\w+)|\s*(?:struct|class|enum(?:\s+class)?)\s+(\w+)[^;]*$"
        rb"|(?!return|else|if|for|while|switch)(\w[^=;(]*\([^;]*?)\s*\{?\s*$"
    ),
    Language.CMAKE: re.compile(rb"\s*(?:function|macro)\s*\(\s*(\w+)", re.IGNORECASE),
    Language.OTHER: re.compile(rb"(?:func(?:tion)?|def|sub)\s+@?(\w+)"),
}
_IMPORT = re.compile(rb"\s*(#\s*include\s*[<\"]|import\s+[\w.]+|from\s+[\w.]+\s+import\s+\w)")
_LEADS_ON = re.compile(rb"\s*(@|template\s*<.*>\s*$|(if|for|while)\s*\(.*\)\s*$|else\s*$)|.*\\\s*$")
_HOLDS_DEFINITIONS = (b"class", b"struct", b"namespace", b"extern", b"public", b"private", b"protected")


def code_line(text: Text, start: int, direction: int) -> int | None:
    """The nearest line of code from `start` on, upward (-1) or downward (1)."""
    end = len(text.lines) if direction > 0 else -1
    return next((number for number in range(start, end, direction) if text.is_code(number)), None)


def parents(text: Text, position: int, depth: int) -> Iterator[int]:
    """The lines that open the blocks around a line indented by `depth` at `position`, innermost first."""
    for number in reversed(range(position)):
        if not depth:
            return
        opens_nothing = text.keys[number][:1] in ((b")",), (b"{",))  # its opener is further up
        if text.is_code(number) and text.indent(number) < depth and not opens_nothing:
            depth = text.indent(number)
            yield number


def scope_of(text: Text, position: int, depth: int) -> tuple[Key, ...]:
    """The open blocks and preprocessor conditions at `position`."""
    conditions: list[Key] = []
    for key in text.keys[:position] if text.language is Language.C else ():
        directive = key[1] if len(key) > 1 and key[0] == b"#" else b""
        if directive.startswith(b"if"):
            conditions.append(key)
        elif conditions and directive.startswith(b"el"):
            conditions[-1] += key
        elif conditions and directive == b"endif":
            conditions.pop()
    return (*(text.keys[number] for number in parents(text, position, depth)), *conditions)


def holds_definitions(text: Text, position: int, depth: int) -> bool:
    """Whether `position` is at the top of a file, class or namespace, where order seldom matters."""
    return all(text.keys[number][0] in _HOLDS_DEFINITIONS for number in parents(text, position, depth))


def defined_name(line: bytes, language: Language) -> bytes | None:
    """What the line starts to define. A C function goes by its whole heading, since it may be overloaded."""
    match = _DEFINITIONS[language].match(line)
    return b"".join(match[match.lastindex or 0].split()) if match else None


def is_import(line: bytes) -> bool:
    return bool(_IMPORT.match(line))


def leads_on(line: bytes) -> bool:
    """Whether the line belongs with the next one, as a decorator or an `if` without braces does."""
    return bool(_LEADS_ON.match(line))


def depth_of(block: Text) -> int | None:
    first = code_line(block, 0, 1)
    return None if first is None else block.indent(first)


def balance(lines: Lines, language: Language) -> tuple[int, ...]:
    """How many more of each kind of bracket and block the lines open than they close."""
    code = code_only(b"".join(lines), language)
    counts = [code.count(pair[:1]) - code.count(pair[1:]) for pair in (b"()", b"[]", b"{}")]
    if language is Language.C:
        opened, closed = (len(re.findall(rb"\n\s*#\s*" + word, b"\n" + code)) for word in (b"if", b"endif"))
        counts += [opened - closed, code.count(b"/*") - code.count(b"*/")]
    return tuple(counts)


def is_self_contained(block: Text) -> bool:
    code = [number for number in range(len(block.lines)) if block.is_code(number)]
    if any(balance(block.lines, block.language)):
        return False
    return not code or (
        block.keys[code[0]][0] not in (b"}", b")", b"else", b"elif", b"except", b"finally")
        and not leads_on(block.lines[code[-1]])
        and block.keys[code[-1]][-1] != b":"
        and all(block.indent(number) >= block.indent(code[0]) for number in code)
    )
