"""One version of a file: its lines, its words, and how they nest. None of that needs a parse."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from io import BytesIO
from itertools import chain
from typing import NamedTuple

from pipeline.patching.resolve.language import COMMENT, NAME, STRING, Language, masked, requoted, word_pattern
from pipeline.patching.work import spend

_OPENER_OF = dict(zip(b")]}", b"([{", strict=True))
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"()[]{}\n")
_NOT_LETTERS = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
BLANK = b" \t\r\n\f" + COMMENT
UNCLOSED = 1 << 62
ALIKE = 0.55  # the similarity from which one text counts as a version of another
TELLING = 12  # letters; shorter lines repeat by chance
END_OF_STATEMENT = b"\n"
OPENERS, CLOSERS = (b"(", b"[", b"{"), (b")", b"]", b"}")
_ONE_QUOTE = bytes.maketrans(b"'", b'"')
_PIECE = re.compile(rb"\w+|\S")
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
INDENTED = (Language.PYTHON, Language.YAML, Language.MAKE, Language.OTHER)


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


class Word(NamedTuple):
    meaning: bytes  # the same for two spellings that the language does not tell apart
    start: int  # in its line
    end: int


class Source:
    def __init__(self, content: bytes, language: Language) -> None:
        self.content, self.language = content, language
        self.lines = BytesIO(content).readlines()
        self._words: dict[int, list[Word]] = {}

    @cached_property
    def keys(self) -> list[bytes]:
        """Each line without white space or its kind of quotes: enough to find it by, but not to compare."""
        return self.content.translate(_ONE_QUOTE, b" \t\r").split(b"\n")[: len(self.lines)]

    @cached_property
    def lines_by_key(self) -> dict[bytes, list[int]]:
        found = defaultdict(list)
        for number, key in enumerate(self.keys):
            found[key].append(number)
        return dict(found)

    def count(self, key: bytes) -> int:
        return len(self.lines_by_key.get(key, ()))

    @cached_property
    def squeezed(self) -> bytes:
        return b"".join(self.keys)

    @cached_property
    def _masked(self) -> tuple[bytes, dict[int, bytes]]:
        return masked(self.content, self.language)

    @cached_property
    def code(self) -> list[bytes]:
        """Each line with its comments and strings masked, and without its ending."""
        return self._masked[0].replace(b"\r\n", b"\n").split(b"\n")[: len(self.lines)]

    @property
    def inside_text(self) -> dict[int, bytes]:
        """The lines that start inside a comment or a string, and which of the two it is."""
        return self._masked[1]

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.code, self.language, self.inside_text)

    def is_code(self, number: int) -> bool:
        return bool(self.code[number].strip(BLANK))

    def is_directive(self, number: int) -> bool:
        return self.language is Language.C and self.code[number].lstrip().startswith(b"#")

    def starts_in_string(self, number: int) -> bool:
        return self.inside_text.get(number) == STRING

    def code_above(self, position: int) -> int | None:
        return next(filter(self.is_code, reversed(range(position))), None)

    def code_below(self, position: int) -> int | None:
        return next(filter(self.is_code, range(position, len(self.lines))), None)

    def indentation(self, number: int) -> int:
        return self.outline.indentation(self.lines[number])

    def words_of(self, number: int) -> list[Word]:
        if number not in self._words:
            self._words[number] = list(self._words_of(number))
        return self._words[number]

    def _words_of(self, number: int) -> Iterator[Word]:
        line, code = self.lines[number], self.code[number].removesuffix(b"\\")
        spend(50 + len(line))
        for match in word_pattern(self.language).finditer(code):
            text = line[match.start() : match.end()]
            if COMMENT in match[0]:
                text = COMMENT + text
            elif self.language is Language.PYTHON and STRING in match[0] and number not in self.inside_text:
                text = requoted(text, b'"')
            yield Word(text, *match.span())
        if self._ends_statement(number):
            yield Word(END_OF_STATEMENT, len(code), len(code))

    def words(self, start: int, end: int) -> list[bytes]:
        """What the lines say, whatever their layout."""
        spend(10 * (end - start))
        words = [word.meaning for number in range(start, end) for word in self.words_of(number)]
        return [word for index, word in enumerate(words) if word != b"," or not is_idle_comma(words, index)]

    def code_words(self, start: int, end: int) -> list[bytes]:
        return [word for word in self.words(start, end) if word[:1] not in (COMMENT, END_OF_STATEMENT)]

    def _ends_statement(self, number: int) -> bool:
        if self.starts_in_string(number + 1):
            return True
        if self.language is Language.C:
            return self.is_directive(number) and not self.code[number].endswith(b"\\")
        return self.is_code(number) and not self.outline.continues(number + 1)


@lru_cache(maxsize=16)  # the guard and each choice read the same versions of a file
def source_of(content: bytes, language: Language) -> Source:
    return Source(content, language)


class Span(NamedTuple):
    """The lines [start:end] of a file."""

    source: Source
    start: int
    end: int

    @property
    def lines(self) -> list[bytes]:
        return self.source.lines[self.start : self.end]

    @property
    def keys(self) -> list[bytes]:
        return self.source.keys[self.start : self.end]

    @property
    def words(self) -> list[bytes]:
        return self.source.words(self.start, self.end)

    def says(self, *others: "Span") -> bool:
        """Whether it has the words of those in a row. Letters are quicker to compare, so they go first."""
        letters = [b"".join(span.lines).translate(None, _NOT_LETTERS) for span in (self, *others)]
        return letters[0] == b"".join(letters[1:]) and self.words == [
            w for span in others for w in span.words
        ]

    @property
    def code(self) -> list[int]:
        """The numbers of those that are not blank or comments."""
        return list(filter(self.source.is_code, range(self.start, self.end)))

    @property
    def named(self) -> list[int]:
        """The numbers of the lines of code that are more than punctuation."""
        return [number for number in self.code if NAME.search(self.source.keys[number])]


def is_idle_comma(words: Sequence[bytes], index: int) -> bool:
    """A comma before a closing bracket, as formatters add; but not the one that makes `(x,)` a tuple."""
    if words[index] != b"," or index + 1 == len(words) or words[index + 1] not in CLOSERS:
        return False
    opener = opener_before(words, index)
    if opener is None:
        return False
    follows_name = (
        opener > 0 and words[opener - 1][-1:].isalnum() and words[opener - 1] not in (b"in", b"return")
    )
    may_be_tuple = words[opener] == (b"[" if follows_name else b"(")
    return not may_be_tuple or b"," in top_level(words[opener + 1 : index])


def opener_before(words: Sequence[bytes], index: int) -> int | None:
    """Where the bracket opens that holds the word at `index`."""
    depth = 0
    for position in reversed(range(index)):
        depth += (words[position] in CLOSERS) - (words[position] in OPENERS)
        if depth < 0:
            return position
    return None


def top_level(words: Sequence[bytes]) -> list[bytes]:
    """`words` with what is between brackets taken out."""
    depth, kept = 0, []
    for word in words:
        depth = max(0, depth - (word in CLOSERS))
        kept += [] if depth else [word]
        depth += word in OPENERS
    return kept


def letter_count(text: bytes) -> int:
    return len(re.sub(rb"\W", b"", text))


def pieces(text: bytes) -> Counter[bytes]:
    """The text's names, numbers and signs, for `similarity`. A name or number weighs as three signs."""
    found = _PIECE.findall(text)
    return Counter(found + 2 * [piece for piece in found if len(piece) > 1 or piece.isalnum()])


def similarity(one: Counter[bytes], other: Counter[bytes]) -> float:
    shared = sum(min(one[piece], other[piece]) for piece in one.keys() & other.keys())
    return 2 * shared / (one.total() + other.total() or 1)


def are_alike(one: Sequence[bytes], other: Sequence[bytes]) -> bool:
    return similarity(pieces(b" ".join(one)), pieces(b" ".join(other))) >= ALIKE
