"""Both sides add lines at one place. Both are kept only where their order cannot matter."""

import re

from pipeline.patching.merge.language import Language
from pipeline.patching.merge.structure import (
    defined_name,
    depth_of,
    holds_definitions,
    is_import,
    is_self_contained,
)
from pipeline.patching.merge.text import WORD, Text, similarity

_DECLARATION = re.compile(rb"\s*(?!return|goto|delete|throw)\w[\w:<> ]*[ *&]+(\w+)(\s*=\s*[\w.-]+)?;\s*$")
_SAME_PURPOSE = 0.9


def order_of(upstream: Text, patch: Text, ours: Text, position: int) -> int | None:
    """After how many of upstream's new lines, which start at `position` in `ours`, the patch's go."""
    if _all_imports(upstream) and _all_imports(patch):
        return _among_imports(upstream, patch)
    if not is_self_contained(patch) or depth_of(upstream) != depth_of(patch):
        return None
    if not is_self_contained(upstream):
        return 0 if _wraps_what_follows(upstream) and _definitions(patch, ours, position) else None
    mine, others = (_definitions(side, ours, position) or _declarations(side) for side in (patch, upstream))
    if mine and others and not mine & others and similarity(upstream.tokens, patch.tokens) < _SAME_PURPOSE:
        return len(upstream.lines)
    return None


def _all_imports(block: Text) -> bool:
    return is_self_contained(block) and all(is_import(line) for line in block.lines if line.strip())


def _among_imports(upstream: Text, patch: Text) -> int | None:
    """In the order of the alphabet, unless both sides bring in the same name."""
    last_words = [
        {WORD.findall(line.replace(b".h", b""))[-1] for line in side.lines if line.strip()}
        for side in (upstream, patch)
    ]
    if last_words[0] & last_words[1]:
        return None
    first = next(line for line in patch.lines if line.strip()).lower()
    later = (number for number, line in enumerate(upstream.lines) if line.strip() and line.lower() > first)
    return next(later, len(upstream.lines))


def _wraps_what_follows(block: Text) -> bool:
    code = [number for number in range(len(block.lines)) if block.is_code(number)]
    return len(code) == 1 and (block.keys[code[0]][-1] == b":" or block.keys[code[0]][0] == b"@")


def _definitions(block: Text, ours: Text, position: int) -> set[bytes]:
    """The names of the functions and classes in `block`, if it holds nothing else."""
    depth = depth_of(block)
    if depth is None or not holds_definitions(ours, position, depth):
        return set()
    heads = [n for n in range(len(block.lines)) if block.is_code(n) and block.indent(n) == depth]
    names = {n: defined_name(block.lines[n].lstrip(), block.language) for n in heads}
    if block.language is Language.PYTHON and not all(
        names[n] or block.keys[n][0] in (b"@", b")") for n in heads
    ):
        return set()
    return {name for name in names.values() if name}


def _declarations(block: Text) -> set[bytes]:
    """The names of the C variables in `block`, if it only declares them with constants."""
    found = [_DECLARATION.match(line) for line in block.lines if line.strip()]
    if block.language is not Language.C or not all(match and match[2] for match in found):
        return set()
    return {match[1] for match in found if match}
