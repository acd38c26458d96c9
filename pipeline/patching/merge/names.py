"""Names that a merged file uses, but that lost their definition in the merge."""

import builtins
import re
import symtable
import warnings
from collections import Counter
from collections.abc import Iterator

from pipeline.patching.merge.diff import split_lines
from pipeline.patching.merge.language import Language, code_only
from pipeline.patching.merge.structure import holds_definitions, parents
from pipeline.patching.merge.text import WORD, Text

_NOT_A_TYPE = rb"(?!(?:return|else|case|goto|new|delete|throw|sizeof|if|elif|ifdef|ifndef|undef|const)\b)"
_DEFINES = {
    Language.PYTHON: rb"\b(?:def|class|as)\s+NAME\b|\bNAME\s*(?::[^=\n]+)?=(?!=)|^\s*NAME\s*:\s*\w",
    Language.C: (
        rb"(?:\b"
        + _NOT_A_TYPE
        + rb"[A-Za-z_]\w*(?:\s*<[^;{}()]*>)?(?:\s+const)?(?:[ \t]+[*&]*|[*&]+[ \t]+|\n))NAME\s*[;=,({\[):]"
        rb"|#\s*define\s+NAME\b|\b(?:struct|class|namespace|enum)\s+NAME\b|^\s*NAME\s*(?:=\s*\w+\s*)?,\s*$"
    ),
    Language.CMAKE: rb"\b(?i:function|macro|set|option|cmake_dependent_option)\s*\(\s*NAME\b",
}


def defines(code: bytes, name: bytes, language: Language) -> bool:
    """Whether `code`, free of comments and strings, seems to define or declare `name`."""
    pattern = re.compile(_DEFINES[language].replace(b"NAME", name), re.MULTILINE)
    for mention in re.finditer(rb"\b%s\b" % name, code):
        start = code.rfind(b"\n", 0, max(0, code.rfind(b"\n", 0, mention.start()))) + 1  # from the line above
        end = code.find(b"\n", mention.end())
        if pattern.search(code, start, len(code) if end < 0 else end + 1):
            return True
    return False


def names_code(content: bytes, language: Language) -> bytes:
    return code_only(content, language, keep_strings=language is Language.CMAKE)


def new_code(ours: bytes, result: bytes, language: Language) -> bytes:
    """The lines of code that `result` has and `ours` lacks."""
    old, new = (Counter(split_lines(names_code(side, language))) for side in (ours, result))
    return b"".join(new - old)


def orphans(language: Language, base: bytes, ours: bytes, theirs: bytes, result: bytes) -> list[bytes]:
    """Names that each side's file defines where it uses them, and that the result uses undefined."""
    if language is Language.PYTHON:
        return _python_orphans(ours, theirs, result)
    if language is Language.C:
        old, now, new, merged = (code_only(side, language) for side in (base, ours, theirs, result))
        return sorted(
            {*_lost_locals(now, new, merged), *_lost_locals(new, now, merged), *_dropped(old, new, merged)}
        )
    return []


def _python_orphans(ours: bytes, theirs: bytes, result: bytes) -> list[bytes]:
    found = _unbound(result)
    for side in (ours, theirs):
        known = _unbound(side) if found else None
        found = found - known if found and known is not None else None
    return sorted(name.encode() for name in found or () if b"import *" not in result)


def _unbound(source: bytes) -> set[str] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tables = [symtable.symtable(source.decode("utf-8-sig", "replace"), "merged", "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    used: set[str] = set()
    bound = set(dir(builtins))
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is tables[0] or symbol.is_global():
                is_bound = symbol.is_assigned() or symbol.is_imported()
                (bound if is_bound else used).add(symbol.get_name())
    return used - bound


def _lost_locals(other: bytes, side: bytes, merged: bytes) -> Iterator[bytes]:
    """Variables in the lines that `side` brings, declared above them there but not in the result."""
    own, result = (Text(split_lines(code), Language.C) for code in (side, merged))
    stripped = list(map(bytes.strip, own.lines))
    absent = set(stripped).difference(map(bytes.strip, split_lines(other)))
    counts = Counter(stripped)
    for number, line in enumerate(map(bytes.strip, result.lines)):
        if line in absent and counts[line] == 1:
            above, own_above = _function_above(result, number), _function_above(own, stripped.index(line))
            for name in set(re.findall(rb"(?<![\w.:>])[A-Za-z_]\w*(?![\w(:<])", line)) if above else ():
                lost = not re.search(rb"\b%s\b" % name, above) and defines(own_above, name, Language.C)
                if lost and not defines(line, name, Language.C):
                    yield name


def _function_above(text: Text, line: int) -> bytes:
    """The function that holds `line`, up to that line."""
    inside = [
        n
        for n in parents(text, line, text.indent(line))
        if not holds_definitions(text, n + 1, text.indent(n) + 1)
    ]
    return b"".join(text.lines[inside[-1] : line]) if inside else b""


def _dropped(base: bytes, theirs: bytes, merged: bytes) -> Iterator[bytes]:
    """What the patch removes from the file with its definition, while upstream has begun to use it."""
    removed = set(WORD.findall(b" ".join(set(split_lines(base)) - set(split_lines(theirs)))))
    for name in removed and removed.intersection(WORD.findall(merged)).difference(WORD.findall(theirs)):
        if defines(base, name, Language.C) and not defines(merged, name, Language.C):
            yield name
