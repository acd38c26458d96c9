"""What two versions of a patch make differently of the source, as an ordinary diff."""

from typing import NamedTuple

from pipeline.patching.land.diff import Edit, Lines, edits, hunks_of, show, split_lines
from pipeline.patching.land.tree import GITLINK, is_binary, read_blob
from pipeline.support.git import Repository

Span = tuple[str, str]  # the commit under a patch, and its last one

_ABSENT = "000000"


class _Patched(NamedTuple):
    mode_before: str
    mode: str
    before: Lines
    after: Lines

    @property
    def changed_lines(self) -> list[tuple[Lines, Lines]]:
        found = edits(self.before, self.after)
        return [(self.before[e.start : e.end], self.after[e.new_start : e.new_end]) for e in found]

    @property
    def undone(self) -> "_Patched":
        return _Patched(self.mode_before, self.mode_before, self.before, self.before)


def source_diff(repo: Repository, old: Span | None, new: Span | None) -> str:
    """Empty where only the context has moved. What the base or other patches change is left out."""
    olds, news = _files(repo, old), _files(repo, new)
    paths = sorted({*olds, *news})
    pairs = ((olds.get(path) or news[path].undone, news.get(path) or olds[path].undone) for path in paths)
    return "\n".join(filter(None, (_file_diff(path, *pair) for path, pair in zip(paths, pairs, strict=True))))


def _files(repo: Repository, span: Span | None) -> dict[str, _Patched]:
    def lines(mode: str, blob: str) -> Lines:
        return (
            []
            if mode == _ABSENT
            else split_lines(blob.encode() if mode == GITLINK else read_blob(repo, blob))
        )

    fields = repo.text("diff-tree", "-r", "-z", *span).split("\0") if span else []
    rows = zip((each.lstrip(":").split() for each in fields[::2]), fields[1::2], strict=False)
    return {path: _Patched(r[0], r[1], lines(r[0], r[2]), lines(r[1], r[3])) for r, path in rows}


def _file_diff(path: str, old: _Patched, new: _Patched) -> str:
    mode = new.mode_before if old.mode == old.mode_before else old.mode
    carried, clashed = _carried_over(old, new.before)
    if mode == new.mode and (carried == new.after or (clashed and old.changed_lines == new.changed_lines)):
        return ""
    lines = [f"old mode {mode}", f"new mode {new.mode}"] * (_ABSENT != mode != new.mode != _ABSENT)
    lines.append("--- /dev/null" if mode == _ABSENT else f"--- a/{path}")
    lines.append("+++ /dev/null" if new.mode == _ABSENT else f"+++ b/{path}")
    if is_binary(b"".join([*carried, *new.after])):
        return "\n".join([*lines, "Binary files differ"])
    return "\n".join([*lines, show(hunks_of(carried, new.after, edits(carried, new.after)))]).rstrip("\n")


def _carried_over(old: _Patched, onto: Lines) -> tuple[Lines, bool]:
    """`onto` with the old patch, which wins where both have changed the same lines; and whether they have."""

    def overlap(one: Edit, other: Edit) -> bool:
        return one[:2] == other[:2] or (one.start < other.end and other.start < one.end)

    own, others = edits(old.before, old.after), edits(old.before, onto)
    kept = [each for each in others if not any(overlap(each, edit) for edit in own)]
    steps = [(each, old.after) for each in own] + [(each, onto) for each in kept]
    lines = list(old.before)
    for edit, source in sorted(steps, key=lambda step: step[0], reverse=True):
        lines[edit.start : edit.end] = source[edit.new_start : edit.new_end]
    return lines, kept != others
