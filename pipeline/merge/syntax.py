"""Whether a file parses: `ast` for Python, tree-sitter for C++, CUDA, HIP and CMake."""

import ast
import importlib
import warnings
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from pipeline.merge.diff import split_lines
from pipeline.merge.language import Language, language_of
from pipeline.merge.structure import balance

if TYPE_CHECKING:
    from tree_sitter import Parser


def breaks_syntax(path: str, ours: bytes, result: bytes, versions: tuple[bytes, bytes] | None) -> bool:
    """Whether `result` has a fault that is in neither upstream's file nor the patch's own result.

    Macros keep many good C++ files from parsing, so for those it counts the brackets left open.
    """
    language = language_of(path)
    if language is Language.OTHER:
        return False
    if language is not Language.PYTHON and _unbalances(language, ours, result, versions):
        return True
    return not parses(path, result) and parses(path, ours) and (versions is None or parses(path, versions[1]))


def _unbalances(language: Language, ours: bytes, result: bytes, versions: tuple[bytes, bytes] | None) -> bool:
    def is_balanced(content: bytes) -> bool:
        return not any(balance(split_lines(content), language))

    return versions is not None and not is_balanced(result) and is_balanced(ours) and is_balanced(versions[1])


@lru_cache(maxsize=8)
def parses(path: str, content: bytes) -> bool:
    language = language_of(path)
    if language is Language.PYTHON:
        return parse_python(content) is not None
    grammar = (
        "cmake" if language is Language.CMAKE else "cuda" if path.endswith((".cu", ".cuh", ".hip")) else "cpp"
    )
    return not _parser(grammar).parse(content).root_node.has_error


def parse_python(content: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@cache
def _parser(grammar: str) -> "Parser":
    import tree_sitter

    return tree_sitter.Parser(
        tree_sitter.Language(importlib.import_module(f"tree_sitter_{grammar}").language())
    )
