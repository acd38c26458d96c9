"""What a merge gives: the patch's edits as placed in upstream's file, and those that found no place."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

from pipeline.patching.changes import Hunk
from pipeline.patching.merge.diff import Lines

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


def boldest(steps: Iterable[Step]) -> Step:
    return max(steps, key=list(Step).index, default=Step.THREE_WAY)


@dataclass(frozen=True)
class Splice:
    """Upstream's lines [start:end] become `lines`, for the patch's edit of `removed` into `added`."""

    start: int
    end: int
    lines: Lines
    step: Step
    removed: Lines
    added: Lines
    # The part of that edit which upstream has made too, or which concerns text that upstream never had.
    moot: tuple[Lines, Lines] = ((), ())

    @classmethod
    def already_there(cls, start: int, end: int, removed: Lines, added: Lines) -> "Splice":
        return cls(start, end, (), Step.UPSTREAM, removed, added)


@dataclass(frozen=True)
class Clash:
    """Upstream's lines [start:end] stand where the patch turns `base` into `theirs`."""

    start: int
    end: int
    base: Lines
    theirs: Lines
    reason: str
    hunks: tuple[Hunk, ...] = ()  # each edit with its context, to look for it elsewhere
    suggestion: str = ""
    located: bool = True  # False where the position is only the line number that the patch names


@dataclass(frozen=True)
class Merge:
    ours: Lines
    splices: tuple[Splice, ...] = ()
    clashes: tuple[Clash, ...] = ()
    vanished: tuple[Clash, ...] = ()  # deletions of lines that upstream has deleted too, or else has moved

    @property
    def steps(self) -> set[Step]:
        return {splice.step for splice in self.splices}

    @property
    def overlaps(self) -> bool:
        return any(
            first.end > second.start or first.start == second.end for first, second in pairwise(self._parts())
        )

    def joined(self, other: "Merge") -> "Merge":
        return Merge(
            self.ours,
            self.splices + other.splices,
            self.clashes + other.clashes,
            self.vanished + other.vanished,
        )

    def content(self) -> bytes:
        """The merged file, with diff3 markers around each clash."""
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
        return b"".join([*(t if t.endswith(b"\n") else t + ending for t in texts[:-1]), *texts[-1:]])

    def excerpt(self, clash: Clash) -> bytes:
        alone = replace(clash, start=0, end=clash.end - clash.start)
        return Merge(self.ours[clash.start : clash.end], (), (alone,)).content()

    def _parts(self) -> list[Splice | Clash]:
        parts: list[Splice | Clash] = [splice for splice in self.splices if splice.step != Step.UPSTREAM]
        return sorted([*parts, *self.clashes], key=lambda part: (part.start, part.end))

    def _marked(self, clash: Clash, start: int, ending: bytes) -> list[Lines]:
        return [
            [b"<<<<<<< upstream" + ending],
            self.ours[start : clash.end],
            [b"||||||| base" + ending],
            clash.base,
            [b"=======" + ending],
            clash.theirs,
            [b">>>>>>> patch" + ending],
        ]


def count_markers(content: bytes) -> int:
    """Lines of equals signs are left out: they also underline headings."""
    if not any(run in content for run in (b"<<<<<<<", b">>>>>>>", b"|||||||")):
        return 0
    return len(_MARKER.findall(content))


def has_markers(content: bytes) -> bool:
    return count_markers(content) > 0
