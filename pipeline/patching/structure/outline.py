"""How a file's lines nest: by brackets, by keywords such as `#if`, and by indentation. It needs no parse."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain

from pipeline.patching.structure.language import COMMENT, Language

_KEYWORDS = {
    Language.C: rb"^[ \t]*#[ \t]*(?:(?P<open>if)|(?P<branch>el)|(?P<close>endif))",
    Language.CMAKE: rb"(?i)^[ \t]*(?:(?P<open>if|foreach|while|function|macro|block)|(?P<branch>else(?:if)?)"
    rb"|(?P<close>end(?:if|foreach|while|function|macro|block)))[ \t]*\(",
    Language.SHELL: rb"(?:^(?:RUN )?|[;&|]|\b(?:then|do) )[ \t]*"
    rb"(?:(?P<open>if|for|while|until|case)|(?P<branch>elif|else)|(?P<close>fi|done|esac))(?![^\s;)])"
    rb"|^[ \t]*(?P<pattern>[^\s()][^()\n]*)\)",
    Language.MAKE: rb"^[ ]*(?:(?P<open>ifn?eq|ifn?def|define)|(?P<branch>else)|(?P<close>endif|endef))\b",
}
_BRACKETED = (Language.PYTHON, Language.C, Language.CMAKE, Language.SHELL)
_OPENER_OF = dict(zip(b")]}", b"([{", strict=True))
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"()[]{}\n")
INDENTED = (Language.PYTHON, Language.YAML, Language.MAKE, Language.OTHER)
BLANK = b" \t\r\n\f" + COMMENT
UNCLOSED = 1 << 62


class Opener(Enum):
    BRACKET = auto()
    KEYWORD = auto()
    STATEMENT = auto()  # it holds the lines that are indented under it


@dataclass(eq=False, slots=True)
class Block:
    opener: Opener
    line: int
    parent: "Block | None"
    earlier: "Block | None"  # the one that closed just before it, such as the `if` of an `else`
    mark: int = 0  # the bracket, or the statement's indentation
    end: int = UNCLOSED

    def and_parents(self) -> Iterator["Block"]:
        block: Block | None = self
        while block:
            yield block
            block = block.parent


Nesting = list[Block | None]  # the innermost open block at the start of each line, and at the file's end


class Outline:
    def __init__(self, code: list[bytes], language: Language, inside_text: Container[int]) -> None:
        """`code` is the masked lines, without their endings."""
        self._code, self._language, self._inside_text = code, language, inside_text
        self._other_branches: dict[int, int] = {}
        self.blocks: list[Block] = []
        text = b"\n".join([*code, b""])
        flat: Nesting = [None] * (len(code) + 1)
        self.keywords = self._by_keywords(text) if language in _KEYWORDS else flat
        self.brackets = self._by_brackets(text) if language in _BRACKETED else flat
        self.statements = self._by_indentation() if language in INDENTED else flat

    def blocks_at(self, position: int, indentation: int) -> list[Block]:
        """The blocks around a line with that indentation, were it at `position`; the outermost first."""
        statement = self.statements[position]
        while statement and statement.mark >= indentation and not self.continues(position):
            statement = statement.parent
        innermost = (self.brackets[position], self.keywords[position], statement)
        chains = [list(each.and_parents())[::-1] for each in innermost if each]
        return sorted(chain(*chains), key=lambda block: block.line)

    def continues(self, number: int) -> bool:
        """Whether the line starts in the middle of a statement that a line break would otherwise end."""
        bracket = self.brackets[number]
        if bracket and (self._language is Language.PYTHON or bracket.mark != ord("{")):
            return True
        return number in self._inside_text or self.is_joined(number)

    def is_joined(self, number: int) -> bool:
        """Whether the line above ends in a backslash, or in a shell's `&&`, `||` or `|`."""
        above = self._code[number - 1] if number else b""
        is_chained = self._language is Language.SHELL and above.rstrip(BLANK).endswith((b"&&", b"|"))
        return is_chained or above.endswith(b"\\")

    def indentation(self, line: bytes) -> int:
        if self._language is Language.MAKE:
            return line.startswith(b"\t")
        text = line.lstrip(b" \t")
        is_item = self._language is Language.YAML and text[:2] in (b"- ", b"-")  # may be level with its key
        return len(line[: len(line) - len(text)].expandtabs()) + is_item

    def _open(
        self, opener: Opener, line: int, parent: Block | None, earlier: Block | None, mark: int
    ) -> Block:
        self.blocks.append(Block(opener, line, parent, earlier, mark))
        return self.blocks[-1]

    def _by_keywords(self, text: bytes) -> Nesting:
        nesting: Nesting = []
        top: Block | None = None
        number = position = 0
        for match in re.finditer(_KEYWORDS[self._language], text, re.MULTILINE):
            number, position = number + text.count(b"\n", position, match.start()), match.start()
            nesting += [top] * (number + 1 - len(nesting))
            in_case = top is not None and top.mark == ord("c")
            if match["open"]:
                top = self._open(Opener.KEYWORD, number, top, None, match["open"][0])
            elif top and match["close"]:
                top.end, top = number + 1, top.parent
            elif top and (match["branch"] or in_case):
                self._other_branches[number] = self._other_branches.get(top.line, top.line)
                top.end, top = number, self._open(Opener.KEYWORD, number, top.parent, top, top.mark)
        return nesting + [top] * (len(self._code) + 1 - len(nesting))

    def _by_brackets(self, text: bytes) -> Nesting:
        marks = text.translate(None, _NOT_BRACKETS)
        while (fewer := marks.replace(b"()", b"").replace(b"[]", b"").replace(b"{}", b"")) != marks:
            marks = fewer
        nesting: Nesting = []
        top = closed = None
        for number, line in enumerate(marks.split(b"\n")):
            nesting.append(top)
            if number in self._other_branches:  # each branch of an #if may open the same brace
                top = nesting[self._other_branches[number]]
            for mark in line:
                if mark not in _OPENER_OF:
                    top = self._open(Opener.BRACKET, number, top, closed, mark)
                elif top and top.mark == _OPENER_OF[mark]:
                    top.end = number + 1
                    top, closed = top.parent, top if mark == ord("}") else closed
        return nesting

    def _by_indentation(self) -> Nesting:
        nesting: Nesting = [None]
        top: Block | None = None
        end = 0
        for number, line in enumerate(self._code):
            if line.strip(BLANK):
                if not self.continues(number):
                    indentation, closed = self.indentation(line), None
                    while top and top.mark >= indentation:
                        top.end, closed, top = end, top, top.parent
                    top = self._open(Opener.STATEMENT, number, top, closed, indentation)
                end = number + 1
            nesting.append(top)
        return nesting
