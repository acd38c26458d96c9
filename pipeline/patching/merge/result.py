"""What a merge gives: the patch's edits as placed in upstream's file, and those that found no place."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.diff import Edit, Lines
from pipeline.patching.merge.sides import Sides

_MARKER = re.compile(rb"^(?:<{7}|>{7}|\|{7})(?: .*)?\r?$", re.MULTILINE)


class Step(StrEnum):
    """How an edit landed, from the surest way to the boldest."""

    THREE_WAY = "three-way"
    CONTEXT = "context"
    UPSTREAM = "upstream"
    RECORDED = "recorded"
    STYLE = "style"
    ADJACENT = "adjacent"
    TOKENS = "tokens"
    MOVED = "moved"
    SUGGESTED = "suggested"


def boldest(steps: Iterable[Step]) -> Step:
    return max(steps, key=list(Step).index, default=Step.THREE_WAY)


@dataclass(frozen=True)
class Splice:
    """Upstream's lines [start:end] become `lines`. At the step `upstream` they show the edit, and stay."""

    start: int
    end: int
    lines: Lines
    step: Step
    edit: Edit  # from the base to the patch's result
    doubt: str = ""  # why this is only a suggestion


@dataclass(frozen=True)
class Conflict:
    """Upstream's lines [start:end] stand where the patch turns `base` into `theirs`."""

    start: int
    end: int
    base: Lines
    theirs: Lines
    reason: str
    advice: str = ""
    edits: tuple[Edit, ...] = ()  # the patch's edits that it is made of
    hunk: Hunk | None = None  # in their stead, a hunk that has no place; `start` is then only its stated line
    refused: bool = False  # the edit had a place, and the guard found that wrong


@dataclass(frozen=True)
class Merge:
    ours: Lines
    splices: tuple[Splice, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    sides: Sides | None = None
    byte_order_mark: bytes = b""

    @property
    def doubts(self) -> list[str]:
        return [f"line {splice.start + 1}: {splice.doubt}" for splice in self.splices if splice.doubt]

    @property
    def starts(self) -> list[int]:
        return [splice.start for splice in self.splices] + [conflict.start for conflict in self.conflicts]

    @property
    def steps(self) -> set[Step]:
        return {splice.step for splice in self.splices}

    @property
    def overlaps(self) -> bool:
        return any(
            first.end > second.start or first.start == second.end for first, second in pairwise(self._parts())
        )

    def joined(self, other: "Merge") -> "Merge":
        return replace(self, splices=self.splices + other.splices, conflicts=self.conflicts + other.conflicts)

    def content(self) -> bytes:
        """The merged file, with diff3 markers around each conflict."""
        ending = b"\r\n" if self.ours and self.ours[0].endswith(b"\r\n") else b"\n"
        blocks: list[Lines] = []
        position = 0
        for part in self._parts():
            blocks.append(self.ours[position : part.start])
            if isinstance(part, Splice):
                blocks.append(part.lines)
            else:
                blocks += self._marked(part, max(position, part.start), ending)
            position = max(position, part.end)
        blocks.append(self.ours[position:])
        texts = [b"".join(block) for block in blocks if block]
        whole_lines = (text if text.endswith(b"\n") else text + ending for text in texts[:-1])
        return b"".join([self.byte_order_mark, *whole_lines, *texts[-1:]])

    def excerpt(self, conflict: Conflict) -> bytes:
        alone = replace(conflict, start=0, end=conflict.end - conflict.start)
        return Merge(self.ours[conflict.start : conflict.end], (), (alone,)).content()

    def _parts(self) -> list[Splice | Conflict]:
        parts: list[Splice | Conflict] = [splice for splice in self.splices if splice.step != Step.UPSTREAM]
        return sorted([*parts, *self.conflicts], key=lambda part: (part.start, part.end))

    def _marked(self, conflict: Conflict, start: int, ending: bytes) -> list[Lines]:
        return [
            [b"<<<<<<< upstream" + ending],
            self.ours[start : conflict.end],
            [b"||||||| base" + ending],
            conflict.base,
            [b"=======" + ending],
            conflict.theirs,
            [b">>>>>>> patch" + ending],
        ]


def count_markers(content: bytes) -> int:
    """Lines of equals signs are left out: they also underline headings."""
    if not any(run in content for run in (b"<<<<<<<", b">>>>>>>", b"|||||||")):
        return 0
    return len(_MARKER.findall(content))
