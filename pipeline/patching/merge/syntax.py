"""Whether a file parses: `ast` for Python, tree-sitter for C++, CUDA, HIP and CMake."""

import ast
import importlib
import re
import warnings
from functools import cache
from typing import TYPE_CHECKING

from pipeline.patching.merge.diff import Edit, Lines, split_lines, trimmed
from pipeline.patching.merge.language import Language, language_of
from pipeline.patching.merge.structure import balance

if TYPE_CHECKING:
    from tree_sitter import Parser, Tree

_ENDS_A_DEFINITION = re.compile(rb"\};?\s*(//.*\s*)?")


def breaks_syntax(path: str, ours: bytes, result: bytes, versions: tuple[bytes, bytes] | None) -> bool:
    """Whether `result` has a fault that is in neither upstream's file nor the patch's own result.

    Macros keep many good C++ files from parsing, so for those it counts the brackets left open.
    """
    language = language_of(path)
    if language is Language.OTHER:
        return False
    if language is not Language.PYTHON and _unbalances(language, ours, result, versions):
        return True
    if language is Language.C and _stand_alone(path, _changed_definitions(ours, result)):
        return False  # one sound stretch for another; the rest need not be read
    parses = _python_parses if language is Language.PYTHON else _VersionParser(path).parses
    return not parses(result) and parses(ours) and (versions is None or parses(versions[1]))


def _unbalances(language: Language, ours: bytes, result: bytes, versions: tuple[bytes, bytes] | None) -> bool:
    return (
        versions is not None
        and not _is_balanced(result, language)
        and _is_balanced(ours, language)
        and _is_balanced(versions[1], language)
    )


def _is_balanced(content: bytes, language: Language) -> bool:
    return not any(balance(split_lines(content), language))


def _stand_alone(path: str, stretches: tuple[bytes, bytes]) -> bool:
    parser = _VersionParser(path)
    # The grammar takes a stray #endif for some other directive.
    return all(_is_balanced(stretch, Language.C) and parser.parses(stretch) for stretch in stretches)


def _changed_definitions(old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """What differs in each version, widened to the closing braces in the first column around it."""
    old_lines, new_lines = split_lines(old), split_lines(new)
    edit = _whole_edit(old_lines, new_lines)
    start, end = edit.start, edit.end + 1
    while start > 0 and not _ENDS_A_DEFINITION.fullmatch(old_lines[start - 1]):
        start -= 1
    while end < len(old_lines) and not _ENDS_A_DEFINITION.fullmatch(old_lines[end - 1]):
        end += 1
    return b"".join(old_lines[start:end]), b"".join(new_lines[start : end + edit.growth])


def _whole_edit(old: Lines, new: Lines) -> Edit:
    """From the first line that differs to the last."""
    return trimmed(old, new, Edit(0, len(old), 0, len(new)))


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
    old_lines = split_lines(old)
    edit = _whole_edit(old_lines, split_lines(new))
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
