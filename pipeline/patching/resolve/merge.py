"""What a merge is made of: three versions, the patch's edits as placed in upstream's, and those left over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pipeline.patching.changes import Hunk
from pipeline.patching.land.diff import Edit, Lines
from pipeline.patching.land.fit import join_lines
from pipeline.patching.land.results import Step
from pipeline.patching.resolve.language import Language
from pipeline.patching.resolve.place import Finding
from pipeline.patching.resolve.source import Source, Span


@dataclass(frozen=True)
class Sides:
    """`base` is what the patch was made from, `theirs` its result, and `ours` upstream's file."""

    base: Source
    ours: Source
    theirs: Source
    # Where the base was rebuilt from hunks: the lines that they show. The rest is upstream's own text.
    shown: frozenset[int] | None = None

    @property
    def language(self) -> Language:
        return self.ours.language

    @property
    def has_base(self) -> bool:
        return self.shown is None

    def is_known(self, line: int) -> bool:
        """Whether the patch's author had that line of the base."""
        return self.shown is None or line in self.shown

    def removed(self, edit: Edit) -> Span:
        return Span(self.base, edit.start, edit.end)

    def added(self, edit: Edit) -> Span:
        return Span(self.theirs, edit.new_start, edit.new_end)


def widened(edits: Sequence[Edit], start: int, end: int) -> Edit:
    """`edits` as one edit of the base's lines [start:end], which hold them all."""
    first, last = edits[0], edits[-1]
    return Edit(start, end, first.new_start - (first.start - start), last.new_end + (end - last.end))


@dataclass(frozen=True)
class Splice:
    """Upstream's lines [start:end] become `lines`. At the step `upstream` they show the edit, and stay."""

    start: int
    end: int
    lines: Lines
    step: Step
    edit: Edit  # from the base to the patch's result
    finding: Finding | None = None
    before_rivals: int | None = None  # where else it could go, if upstream adds lines at the same spot
    copy: int | None = None  # the line at which upstream has the very same definitions


@dataclass(frozen=True)
class Clash:
    """Upstream's lines [start:end] stand where the patch turns `base` into `theirs`."""

    start: int
    end: int
    base: Lines
    theirs: Lines
    reason: str
    advice: str = ""
    edits: tuple[Edit, ...] = ()  # the patch's edits that it is made of
    hunk: Hunk | None = None  # in their stead, a hunk that has no place; `start` is then only its stated line

    @property
    def is_placed(self) -> bool:
        return self.hunk is None


@dataclass(frozen=True)
class Merge:
    sides: Sides
    splices: tuple[Splice, ...] = ()
    clashes: tuple[Clash, ...] = ()
    byte_order_mark: bytes = b""

    @property
    def ours(self) -> Lines:
        return self.sides.ours.lines

    @property
    def findings(self) -> list[Finding]:
        found = ((each.start, each.finding) for each in self.splices if each.finding)
        return [each._replace(reason=f"line {start + 1}: {each.reason}") for start, each in found]

    @property
    def starts(self) -> list[int]:
        return [splice.start for splice in self.splices] + [clash.start for clash in self.clashes]

    @property
    def steps(self) -> set[Step]:
        return {splice.step for splice in self.splices}

    @property
    def overlaps(self) -> bool:
        return any(
            first.end > second.start or first.start == second.end for first, second in pairwise(self._parts())
        )

    def joined(self, other: "Merge") -> "Merge":
        return replace(self, splices=self.splices + other.splices, clashes=self.clashes + other.clashes)

    def refusing(self, is_refused: Callable[[Finding], bool]) -> "Merge":
        """With a clash in place of each splice that has such a finding."""
        kept, clashes = [], list(self.clashes)
        for each in self.splices:
            if each.finding and is_refused(each.finding):
                lines = self.sides.removed(each.edit).lines, self.sides.added(each.edit).lines
                clashes.append(Clash(each.start, each.end, *lines, each.finding.reason, edits=(each.edit,)))
            else:
                kept.append(each)
        return replace(self, splices=tuple(kept), clashes=tuple(clashes))

    def content(self, settle: Callable[[Clash], Lines] | None = None) -> bytes:
        """The merged file. Without `settle`, each clash has diff3 markers."""
        lines: list[bytes] = []
        position = 0
        for part in self._parts():
            lines += self.ours[position : part.start]
            if isinstance(part, Splice):
                lines += part.lines
            else:
                lines += (settle or self.marked)(replace(part, start=max(position, part.start)))
            position = max(position, part.end)
        return self.byte_order_mark + join_lines([*lines, *self.ours[position:]])

    def marked(self, clash: Clash) -> Lines:
        ending = b"\r\n" if self.ours and self.ours[0].endswith(b"\r\n") else b"\n"
        return [
            b"<<<<<<< upstream" + ending,
            *self.ours[clash.start : clash.end],
            b"||||||| base" + ending,
            *clash.base,
            b"=======" + ending,
            *clash.theirs,
            b">>>>>>> patch" + ending,
        ]

    def _parts(self) -> list[Splice | Clash]:
        parts: list[Splice | Clash] = [splice for splice in self.splices if splice.step != Step.UPSTREAM]
        return sorted([*parts, *self.clashes], key=lambda part: (part.start, part.end))
