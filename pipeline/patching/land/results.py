"""What a landing reports."""

from dataclasses import dataclass
from enum import StrEnum

# A patch after a conflict has the status `skipped` in JSON, and this reason.
NOT_REACHED = "not reached: an earlier patch stopped"
UPSTREAM_HAS_IT = "upstream-has-it"  # the choice that retires a patch


class Status(StrEnum):
    APPLIED = "applied"
    RESOLVED = "resolved"
    UPSTREAMED = "upstreamed"
    SKIPPED = "skipped"
    CONFLICT = "conflict"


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
    EVIDENCE = "evidence"
    SUGGESTED = "suggested"


@dataclass(frozen=True)
class Difference:
    """A file's hunks as the patch had them and as they landed."""

    path: str
    original_path: str
    original: str
    landed: str


@dataclass(frozen=True)
class FileConflict:
    path: str
    reason: str
    excerpt: str = ""  # the conflicting lines, with diff3 markers
    advice: str = ""
    versions: tuple[bytes, bytes] | None = None  # the file before and after the patch, for merge tools


@dataclass(frozen=True)
class FileEdit:
    path: str
    mode: str | None
    content: bytes | None  # None deletes; a submodule's content is its commit id


@dataclass(frozen=True)
class UpstreamCommit:
    id: str
    subject: str


@dataclass(frozen=True)
class Choice:
    """A whole result that a stopped patch could have."""

    name: str
    description: str
    edits: tuple[FileEdit, ...]
    differences: tuple[Difference, ...] = ()
    drops_patch: bool = False  # some of it, or all
    drops_upstream: bool = False
    objection: str = ""  # why it is probably wrong
    commit: str = ""

    @property
    def is_suggestion(self) -> bool:
        """Whether --accept-suggestions takes it."""
        return self.name == UPSTREAM_HAS_IT or not (self.drops_patch or self.drops_upstream or self.objection)


@dataclass(frozen=True)
class Clue:
    """What to look for in history: the files, and the lines that are in dispute or that upstream has."""

    paths: tuple[str, ...] = ()
    lines: frozenset[bytes] = frozenset()


@dataclass(frozen=True)
class PatchResult:
    name: str
    status: Status
    step: Step | None = None
    reason: str = ""
    commit: str | None = None
    portable: bool = False  # the patch's own text gives this result, without its base or a resolution
    differences: tuple[Difference, ...] = ()
    conflicts: tuple[FileConflict, ...] = ()
    edits: tuple[FileEdit, ...] = ()  # until it is committed: its files, marked where they conflict
    upstream_commits: tuple[UpstreamCommit, ...] = ()
    advice: str = ""
    choices: tuple[Choice, ...] = ()  # the best first
    choice: str = ""  # the one that was taken
    evidence: str = ""  # the check, the command or the history for which it was
    clue: Clue = Clue()
    message: str = ""  # of a conflict: what the patch says that it is for

    @property
    def suggestion(self) -> Choice | None:
        return next((each for each in self.choices if each.is_suggestion), None)

    def with_choice(self, choice: Choice, step: Step, evidence: str = "") -> "PatchResult":
        """A choice without edits leaves the patch out."""
        has_it = choice.name == UPSTREAM_HAS_IT or not choice.drops_patch
        return PatchResult(
            self.name,
            Status.RESOLVED if choice.edits else Status.UPSTREAMED if has_it else Status.SKIPPED,
            step,
            "; ".join(filter(None, [f"took {choice.name}: {choice.description}", evidence, self.reason])),
            differences=choice.differences,
            edits=choice.edits,
            upstream_commits=self.upstream_commits,
            choices=self.choices,
            choice=choice.name,
            evidence=evidence,
        )


@dataclass(frozen=True)
class Landing:
    base: str
    commit: str | None  # None where a change did not land
    last_good: str
    patches: tuple[PatchResult, ...]

    @property
    def conflicts(self) -> tuple[PatchResult, ...]:
        return tuple(patch for patch in self.patches if patch.status == Status.CONFLICT)

    @property
    def is_guessed(self) -> bool:
        """Whether a choice was taken that neither a person nor evidence spoke for."""
        return any(patch.step == Step.SUGGESTED for patch in self.patches)

    @property
    def parents(self) -> dict[str, str]:
        """The commit that each patch was tried on."""
        found, parent = {}, self.base
        for patch in self.patches:
            found[patch.name], parent = parent, patch.commit or parent
        return found
