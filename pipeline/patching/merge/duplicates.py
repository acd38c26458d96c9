"""New lines that merge cleanly, although upstream has added them too, at another place."""

from dataclasses import replace

from pipeline.patching.merge.diff import Lines, occurrences
from pipeline.patching.merge.language import Language
from pipeline.patching.merge.result import Clash, Merge, Splice, Step
from pipeline.patching.merge.structure import defined_name, depth_of, is_import, is_self_contained, scope_of
from pipeline.patching.merge.text import Text, substance, width_of

_TELLING = 20  # letters; shorter statements repeat by chance
_SURELY_THE_SAME = 3  # lines
_NEARBY = 15  # lines


def without_duplicates(merge: Merge, base: Lines | None, language: Language) -> Merge:
    """Without `base`, only a second definition or import counts as a duplicate."""
    ours, old = Text(merge.ours, language), Text(base or [], language)
    squeezed = b"".join(b"".join(merge.ours).split())
    replaced = {
        line
        for splice in merge.splices
        if splice.step != Step.UPSTREAM
        for line in range(splice.start, splice.end)
    }
    splices, clashes = [], list(merge.clashes)
    for splice in merge.splices:
        finding = None
        if splice.start == splice.end and _worth_a_look(splice.lines, squeezed, language):
            block = Text(splice.lines, language)
            finding = _copy_of(splice, block, ours, old, replaced) or _namesake(
                splice, block, ours, old, replaced
            )
        if isinstance(finding, Clash):
            clashes.append(finding)
        else:
            splices.append(finding or splice)
    return replace(merge, splices=tuple(splices), clashes=tuple(clashes))


def _worth_a_look(lines: Lines, squeezed: bytes, language: Language) -> bool:
    """A cheap test that spares most files being cut into tokens."""
    words = max((line.replace(b"'", b" ").replace(b'"', b" ").split() for line in lines), key=len, default=[])
    names = filter(None, (defined_name(line, language) for line in lines))
    return bool(words) and (
        all(word.rstrip(b",") in squeezed for word in words) or any(name in squeezed for name in names)
    )


def _copy_of(
    splice: Splice, block: Text, ours: Text, base: Text, replaced: set[int]
) -> Splice | Clash | None:
    tokens = block.tokens[:-1] if block.tokens[-1:] == [b","] else block.tokens
    if not tokens or not is_self_contained(block):
        return None
    lines = [line for line in block.lines if line.strip()]
    scope = scope_of(ours, splice.start, width_of(lines[0]))
    starts = {
        ours.line_of[at] for at in occurrences(tokens, ours.tokens) if _is_whole_lines(ours, at, len(tokens))
    }
    copies = sorted(line for line in starts - replaced if scope_of(ours, line, ours.indent(line)) == scope)
    if not copies or len(starts) <= base.count(tokens):
        return None
    done = replace(splice, start=copies[0], end=copies[0] + len(lines), lines=(), step=Step.UPSTREAM)
    if all(map(is_import, lines)) or _names(block):
        return done
    if not base.lines or base.count(tokens):
        return None
    is_entry = (
        bool(scope)
        and scope[0][-1] in (b"[", b"{", b"(")
        and block.tokens[-1] == b","
        and _same_block(ours, splice.start, copies[0])
    )
    if is_entry or (
        sum(substance(key) > 3 for key in block.keys) >= _SURELY_THE_SAME
        and abs(copies[0] - splice.start) <= _NEARBY
    ):
        return done
    if (
        substance(tokens) >= _TELLING
        and depth_of(block) is not None
        and abs(copies[0] - splice.start) <= _NEARBY
    ):
        reason = (
            f"upstream has added the same lines at line {copies[0] + 1}, so the patch is probably superseded"
        )
        return Clash(splice.start, splice.end, (), splice.lines, reason)
    return None


def _same_block(ours: Text, position: int, line: int) -> bool:
    between = range(min(position, line), max(position, line))
    return all(ours.indent(number) >= ours.indent(line) for number in between if ours.is_code(number))


def _is_whole_lines(text: Text, at: int, length: int) -> bool:
    rest = text.tokens[at + length : text.offsets[text.line_of[at + length - 1] + 1]]
    return text.offsets[text.line_of[at]] == at and rest in ([], [b","])


def _names(block: Text) -> dict[bytes, int]:
    """What the block defines at its own depth, and on which line."""
    depth = depth_of(block)
    found = (
        (defined_name(line, block.language), n)
        for n, line in enumerate(block.lines)
        if width_of(line) == (depth or 0)
    )
    return {name: number for name, number in found if name}


def _namesake(splice: Splice, block: Text, ours: Text, base: Text, replaced: set[int]) -> Clash | None:
    may_repeat = any(
        word in line for line in block.lines for word in (b"overload", b".setter", b".register", b".deleter")
    )
    for name, number in {} if may_repeat else _names(block).items():
        scope = scope_of(ours, splice.start, block.indent(number))
        if scope_of(block, number, 0) or name == b"_" or _definitions(base, name, scope):
            continue
        if ours.language is not Language.PYTHON and not base.lines:
            continue
        if found := sorted(set(_definitions(ours, name, scope)) - replaced):
            shown = name.decode(errors="replace")
            reason = f"upstream now defines {shown} too, at line {found[0] + 1}: probably superseded"
            return Clash(splice.start, splice.end, (), splice.lines, reason)
    return None


def _definitions(text: Text, name: bytes, scope: object) -> list[int]:
    return [
        number
        for number, line in enumerate(text.lines)
        if defined_name(line, text.language) == name and scope_of(text, number, text.indent(number)) == scope
    ]
