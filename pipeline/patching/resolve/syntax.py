"""Whether a merge has broken a file: `compile()` for Python, tree-sitter for C++, CUDA, HIP and CMake."""

import importlib
import re
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from pipeline.patching.resolve.language import Language, code_only, language_of
from pipeline.patching.work import spend

if TYPE_CHECKING:
    from tree_sitter import Parser


def breaks_syntax(path: str, result: bytes, sound: Sequence[bytes], with_parser: bool) -> bool:
    """Whether `result` has a fault that none of the `sound` versions of the file has.

    Macros keep many good C++ files from parsing, so the brackets and #ifs are counted as well. A parser
    takes longer than all the rest.
    """
    language = language_of(path)
    tests: list[Callable[[bytes], bool]] = [_compiles] if language is Language.PYTHON else []
    if language in (Language.C, Language.CMAKE):
        tests = [partial(_is_balanced, language), *([partial(_parses, path)] if with_parser else [])]
    return any(not test(result) and all(map(test, sound)) for test in tests)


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


def _parses(path: str, content: bytes) -> bool:
    spend(2 * len(content))
    is_cuda = path.endswith((".cu", ".cuh", ".hip"))
    grammar = "cmake" if language_of(path) is Language.CMAKE else "cuda" if is_cuda else "cpp"
    return not _parser(grammar).parse(content).root_node.has_error


@cache
def _parser(grammar: str) -> "Parser":
    import tree_sitter

    return tree_sitter.Parser(
        tree_sitter.Language(importlib.import_module(f"tree_sitter_{grammar}").language())
    )
