"""Whether a file parses: `ast` for Python, tree-sitter for C++, CUDA, HIP and CMake."""

import ast
import importlib
import warnings
from functools import cache
from typing import TYPE_CHECKING

from pipeline.merge.diff import Edit, split_lines, trimmed
from pipeline.merge.language import Language, language_of
from pipeline.merge.structure import balance

if TYPE_CHECKING:
    from tree_sitter import Parser, Tree


def breaks_syntax(path: str, ours: bytes, result: bytes, versions: tuple[bytes, bytes] | None) -> bool:
    """Whether `result` has a fault that is in neither upstream's file nor the patch's own result.

    Macros keep many good C++ files from parsing, so for those it counts the brackets left open.
    """
    language = language_of(path)
    if language is Language.OTHER:
        return False
    if language is not Language.PYTHON and _unbalances(language, ours, result, versions):
        return True
    parses = _python_parses if language is Language.PYTHON else _VersionParser(path).parses
    return not parses(result) and parses(ours) and (versions is None or parses(versions[1]))


def _unbalances(language: Language, ours: bytes, result: bytes, versions: tuple[bytes, bytes] | None) -> bool:
    def is_balanced(content: bytes) -> bool:
        return not any(balance(split_lines(content), language))

    return versions is not None and not is_balanced(result) and is_balanced(ours) and is_balanced(versions[1])


class _VersionParser:
    """Parses versions of one file. Each reuses what it can of the last, at a sixth of the cost."""

    def __init__(self, path: str) -> None:
        is_cmake, is_cuda = language_of(path) is Language.CMAKE, path.endswith((".cu", ".cuh", ".hip"))
        self._parser = _parser("cmake" if is_cmake else "cuda" if is_cuda else "cpp")
        self._content = b""
        self._tree: Tree | None = None

    def parses(self, content: bytes) -> bool:
        if self._tree is None:
            self._tree = self._parser.parse(content)
        else:
            _note_edit(self._tree, self._content, content)
            self._tree = self._parser.parse(content, self._tree)
        self._content = content
        return not self._tree.root_node.has_error


def _note_edit(tree: "Tree", old: bytes, new: bytes) -> None:
    """Tell the tree of one edit, from the first line that differs to the last."""
    old_lines, new_lines = split_lines(old), split_lines(new)
    edit = trimmed(old_lines, new_lines, Edit(0, len(old_lines), 0, len(new_lines)))
    start, kept = sum(map(len, old_lines[: edit.start])), sum(map(len, old_lines[edit.end :]))

    def point(content: bytes, offset: int) -> tuple[int, int]:
        return content.count(b"\n", 0, offset), offset - content.rfind(b"\n", 0, offset) - 1

    old_end, new_end = len(old) - kept, len(new) - kept
    tree.edit(start, old_end, new_end, point(old, start), point(old, old_end), point(new, new_end))


def _python_parses(content: bytes) -> bool:
    return parse_python(content) is not None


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
