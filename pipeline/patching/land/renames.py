"""The file that upstream has renamed a file to."""

from collections import Counter
from collections.abc import Iterable
from posixpath import basename, splitext

from pipeline.patching.land.originals import Baseline
from pipeline.patching.land.tree import Tree, contents

_ALIKE = 0.5  # as in git
_ALIKE_WITHOUT_BASE = 0.9  # it may then be a sibling that was always there
_CLEAR_LEAD = 0.1


def renamed_file(tree: Tree, baseline: Baseline | None, path: str, old: bytes) -> str | None:
    """The one file that `path`, whose content was `old`, has become."""
    lines = _lines(old)
    pool = baseline.added if baseline else list(tree.entries)
    least = _ALIKE if baseline else _ALIKE_WITHOUT_BASE
    namesakes = [name for name in pool if basename(name) == basename(path)]
    kin = [name for name in pool if splitext(name)[1] == splitext(path)[1] or baseline]
    for names, threshold in ((namesakes, _ALIKE if baseline else 0.7), (kin, least)):
        ranked = _ranked(lines, len(old), contents(tree, names))
        if ranked and ranked[0][0] >= threshold:
            (score, found), runner_up = ranked[0], ranked[1][0] if len(ranked) > 1 else 0
            clear = score - runner_up >= _CLEAR_LEAD or score == 1 > runner_up
            return found if clear and not _has_better_source(tree, baseline, path, found, score) else None
    return None


def _has_better_source(tree: Tree, baseline: Baseline | None, path: str, found: str, score: float) -> bool:
    file = tree.get(found)
    if not baseline or not file or basename(path) == basename(found):
        return False
    others = [name for name in baseline.deleted if name != path and splitext(name)[1] == splitext(found)[1]]
    ranked = _ranked(_lines(file.content), len(file.content), baseline.old_contents(others))
    return bool(ranked) and ranked[0][0] >= score


def _ranked(lines: Counter[bytes], size: int, files: Iterable[tuple[str, bytes]]) -> list[tuple[float, str]]:
    scores = (
        (_likeness(lines, _lines(content)), name)
        for name, content in files
        if size / 3 < len(content) < size * 3
    )
    return sorted(scores, reverse=True)


def _lines(content: bytes) -> Counter[bytes]:
    return Counter(map(bytes.strip, content.split(b"\n")))


def _likeness(one: Counter[bytes], other: Counter[bytes]) -> float:
    shared = sum(len(line) * min(one[line], other[line]) for line in one.keys() & other.keys())
    return shared / max(1, *(sum(len(line) * count for line, count in side.items()) for side in (one, other)))
