"""Checks on a merged file. They look at the result afresh, and trust none of the steps that made it."""

from collections import Counter
from collections.abc import Iterable

from pipeline.patching.merge.diff import split_lines
from pipeline.patching.merge.language import Language, language_of
from pipeline.patching.merge.names import orphans
from pipeline.patching.merge.result import Merge, Step, count_markers
from pipeline.patching.merge.syntax import breaks_syntax
from pipeline.patching.merge.text import WORD, key_of

_NEAR = 3  # lines
_TELLING = 15  # letters
_STYLE = (b",", b"\\")


def adds_markers(ours: bytes, result: bytes) -> bool:
    return count_markers(result) > count_markers(ours)


def objection(path: str, merge: Merge, versions: tuple[bytes, bytes] | None) -> str | None:
    """Why a merge without clashes must not be used. `versions` is the file before and after the patch."""
    language = language_of(path)
    ours, result = b"".join(merge.ours), merge.content()
    if result == ours:
        return None
    if fault := _imbalance(merge, result, language):
        return fault
    if versions and (line := _said_twice(merge, result, versions[1])):
        return f"upstream already has this line right there: {line.decode(errors='replace')}"
    if breaks_syntax(path, ours, result, versions):
        return "the file would no longer parse"
    if versions and (names := orphans(language, versions[0], ours, versions[1], result)):
        return f"it would use {b', '.join(names).decode()}, whose definition the other side has removed"
    return None


def _said_twice(merge: Merge, result: bytes, theirs: bytes) -> bytes | None:
    """A line that an adapted edit brings in beside upstream's own copy of it."""
    for splice in merge.splices:
        if splice.step not in (Step.THREE_WAY, Step.CONTEXT):
            near = merge.ours[max(0, splice.start - _NEAR) : splice.end + _NEAR]
            for line in sorted(set(map(bytes.strip, splice.lines)) & set(map(bytes.strip, near))):
                most = max(theirs.count(line), b"".join(merge.ours).count(line))
                if len(b"".join(WORD.findall(line))) >= _TELLING and result.count(line) > most:
                    return line
    return None


def _imbalance(merge: Merge, result: bytes, language: Language) -> str | None:
    """Upstream's file must gain what the patch adds and lose what it removes, token for token."""
    splices = [splice for splice in merge.splices if splice.step != Step.UPSTREAM]
    lines = Counter(split_lines(result))
    lines.subtract(merge.ours)
    lines.subtract(line for splice in splices for line in splice.added)
    lines.update(line for splice in splices for line in splice.removed)
    lines.subtract(line for splice in splices for line in splice.moot[0])
    lines.update(line for splice in splices for line in splice.moot[1])
    surplus: Counter[bytes] = Counter()
    for line, count in lines.items():
        for token in key_of(line, language) if count else ():
            surplus[token] += count * (token not in _STYLE)
    if missing := -surplus:
        return f"the result would lack text that one side has: {_shown(missing)}"
    if extra := +surplus:
        return f"the result would have text that neither side put there: {_shown(extra)}"
    return None


def _shown(tokens: Iterable[bytes]) -> str:
    return b" ".join(list(tokens)[:8]).decode(errors="replace")
