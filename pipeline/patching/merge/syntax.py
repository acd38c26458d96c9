"""Whether a merge has broken a file: `compile()` for Python, tree-sitter for C++, CUDA, HIP and CMake."""

import importlib
import re
import warnings
from functools import cache
from typing import TYPE_CHECKING

from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.source import Source
from pipeline.patching.work import spend

if TYPE_CHECKING:
    from tree_sitter import Parser


def breaks_syntax(path: str, sides: Sides, result: Source, adapted: bool) -> bool:
    """Whether `result` has a fault that is in neither upstream's file nor the patch's own result.

    Macros keep many good C++ files from parsing, so the brackets and #ifs are counted as well. A parser
    is asked only where an edit was `adapted`, since it takes longer than all the rest.
    """
    sound = (sides.ours, sides.theirs) if sides.has_base else (sides.ours,)
    if sides.language is Language.PYTHON:
        return not _compiles(result.content) and all(_compiles(side.content) for side in sound)
    if sides.language not in (Language.C, Language.CMAKE):
        return False
    if not _is_balanced(result) and _is_balanced(sides.ours) and _is_balanced(sides.theirs):
        return True
    return adapted and not _parses(path, result) and all(_parses(path, side) for side in sound)


def _compiles(content: bytes) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(content, "merged", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _is_balanced(source: Source) -> bool:
    code = b"\n".join([b"", *source.code])
    opened, closed = (len(re.findall(rb"\n[ \t]*#\s*" + word, code)) for word in (b"if", b"endif"))
    pairs = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"/*", b"*/"))
    return opened == closed and all(code.count(opener) == code.count(closer) for opener, closer in pairs)


def _parses(path: str, source: Source) -> bool:
    spend(2 * len(source.content))
    is_cuda = path.endswith((".cu", ".cuh", ".hip"))
    grammar = "cmake" if source.language is Language.CMAKE else "cuda" if is_cuda else "cpp"
    return not _parser(grammar).parse(source.content).root_node.has_error


@cache
def _parser(grammar: str) -> "Parser":
    import tree_sitter

    return tree_sitter.Parser(
        tree_sitter.Language(importlib.import_module(f"tree_sitter_{grammar}").language())
    )
