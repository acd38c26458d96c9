"""Names that a merged file uses, but that lost their definition in the merge."""

import builtins
import re
import symtable
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from pipeline.patching.land.diff import split_lines
from pipeline.patching.resolve.frames import Kind
from pipeline.patching.resolve.language import NAME, Language, code_only
from pipeline.patching.resolve.merge import Sides
from pipeline.patching.resolve.place import place_of
from pipeline.patching.resolve.source import Source, Span
from pipeline.patching.resolve.syntax import differing_parts, top_level_parts

_NOT_A_TYPE = rb"(?!(?:return|else|case|goto|new|delete|throw|sizeof|if|elif|ifdef|ifndef|undef|const)\b)"
_VARIABLE = re.compile(rb"(?<![\w.:>])[A-Za-z_]\w*(?![\w(:<])")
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


def orphans(sides: Sides, result: Source) -> list[bytes]:
    """Names that each side's file defines where it uses them, and that the result uses undefined."""
    base, ours, theirs = sides.base, sides.ours, sides.theirs
    if result.content == theirs.content:
        return []
    if sides.language is Language.PYTHON:
        return _python_orphans(ours.content, theirs.content, result.content)
    if sides.language is Language.C:
        lost = {*_lost_locals(ours, theirs, result), *_lost_locals(theirs, ours, result)}
        return sorted(lost.union(_dropped(base, theirs, result)))
    return []


def undefined_without_base(ours: Source, result: Source) -> list[str]:
    """Python names that the result lacks. The hunks do not show whether the patch's own file had them."""
    lacking = _unbound(result.content) if ours.language is Language.PYTHON else None
    before = _unbound(ours.content) if lacking and b"import *" not in result.content else None
    if not lacking or before is None:
        return []
    code = b"\n".join(result.code)
    # A file that uses undefined names already gets them from elsewhere; so may a function that is called.
    return sorted(
        name
        for name in lacking - before
        if re.search(rb"\b%s\b" % name.encode(), b"\n".join(ours.code))
        or not (before or re.search(rb"(?<![@\w])%s\(" % name.encode(), code))
    )


def _python_orphans(ours: bytes, theirs: bytes, result: bytes) -> list[bytes]:
    # Only a name in a part that changed can have lost its definition, and parts are quicker to read.
    changed = [_used_and_bound(part) for part in differing_parts(ours, result)]
    if all(changed) and all(_binds(result, name) for each in changed if each for name in each[0] | each[1]):
        return []
    found = _unbound(result)
    for side in (ours, theirs):
        known = _unbound(side) if found else None
        found = found - known if found and known is not None else None
    return sorted(name.encode() for name in found or () if b"import *" not in result)


def _binds(source: bytes, name: str) -> bool:
    parts = (_used_and_bound(part) for part in top_level_parts(source) if name.encode() in part)
    return hasattr(builtins, name) or any(each and name in each[1] for each in parts)


def _unbound(source: bytes) -> set[str] | None:
    if not (names := _used_and_bound(source)):
        return None
    return {name for name in names[0] - names[1] if not (name.startswith("__") or hasattr(builtins, name))}


@lru_cache(maxsize=64)
def _used_and_bound(source: bytes) -> tuple[set[str], set[str]] | None:
    """Global names. None where it is no Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tables = [symtable.symtable(source.decode("utf-8-sig", "replace"), "merged", "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    used: set[str] = set()
    bound: set[str] = set()
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is tables[0] or symbol.is_global():
                is_bound = symbol.is_assigned() or symbol.is_imported()
                (bound if is_bound else used).add(symbol.get_name())
    return used, bound


def _lost_locals(other: Source, side: Source, result: Source) -> Iterator[bytes]:
    """Variables in the lines that `side` brings, declared above them there but not in the result."""
    absent, counts = set(side.keys).difference(other.keys), Counter(side.keys)
    origin = {key: number for number, key in enumerate(side.keys) if key in absent and counts[key] == 1}
    shift = None  # from a line to its origin, for as long as their functions agree
    for number, key in enumerate(result.keys):
        if shift is not None and side.keys[number + shift : number + shift + 1] == [key]:
            continue
        shift = None
        if key not in origin or not (names := _VARIABLE.findall(line := side.code[origin[key]])):
            continue
        own = _function_above(side, origin[key])
        if not own.lines or result.lines[max(0, number - len(own.lines)) : number] == own.lines:
            shift = origin[key] - number  # which spares reading the result
            continue
        above, own_above = _code_of(_function_above(result, number)), _code_of(own)
        shift = origin[key] - number if above == own_above else None
        for name in set(names) if above != own_above and above else ():
            lost = not re.search(rb"\b%s\b" % name, above) and defines(own_above, name, Language.C)
            if lost and not defines(line, name, Language.C):
                yield name


def _function_above(source: Source, line: int) -> Span:
    """The function that holds `line`, up to that line."""
    functions = (
        frame for frame in place_of(source, line) if frame.kind is Kind.DEFINITION and b"(" in frame.detail
    )
    return Span(source, next((frame.start for frame in functions), line), line)


def _code_of(span: Span) -> bytes:
    return b"\n".join(span.source.code[span.start : span.end])


def _dropped(base: Source, theirs: Source, result: Source) -> Iterator[bytes]:
    """What the patch removes from the file with its definition, while upstream has begun to use it."""
    if removed := set(NAME.findall(b" ".join(set(base.code) - set(theirs.code)))):
        old, new, merged = (b"\n".join(side.code) for side in (base, theirs, result))
        for name in removed.difference(NAME.findall(new)):
            if (
                re.search(rb"\b%s\b" % name, merged)
                and defines(old, name, Language.C)
                and not defines(merged, name, Language.C)
            ):
                yield name
