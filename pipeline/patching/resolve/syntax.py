"""Whether a merge has broken a file: Python must compile; elsewhere brackets and #ifs must match."""

import re
import warnings
from collections.abc import Sequence
from functools import lru_cache, partial

from pipeline.patching.resolve.language import Language, code_only, language_of


def breaks_syntax(path: str, result: bytes, sound: Sequence[bytes]) -> bool:
    """Whether `result` has a fault that none of the `sound` versions of the file has."""
    language = language_of(path)
    if language not in (Language.PYTHON, Language.C, Language.CMAKE):
        return False
    if language is Language.PYTHON and sound and all(map(_compiles, differing_parts(result, sound[0]))):
        return False
    is_sound = _compiles if language is Language.PYTHON else partial(_is_balanced, language)
    return not is_sound(result) and all(map(is_sound, sound))


@lru_cache(maxsize=8)
def top_level_parts(python: bytes) -> list[bytes]:
    """A cut inside a string gives parts that do not compile, so that the whole must be read."""
    return re.split(rb"\n\n(?=@|def |class )", python)


def differing_parts(one: bytes, other: bytes) -> set[bytes]:
    return set(top_level_parts(one)) ^ set(top_level_parts(other))


def _compiles(content: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(content, "merged", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _is_balanced(language: Language, content: bytes) -> bool:
    code = b"\n" + code_only(content, language)
    opened, closed = (len(re.findall(rb"\n[ \t]*#\s*" + word, code)) for word in (b"if", b"endif"))
    pairs = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"/*", b"*/"))
    return opened == closed and all(code.count(opener) == code.count(closer) for opener, closer in pairs)
