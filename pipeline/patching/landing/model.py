"""What landing reports."""

from dataclasses import dataclass
from enum import StrEnum

from pipeline.patching.merge.result import Step

# A patch after a conflict has the status `skipped` in JSON, and this reason.
NOT_REACHED = "not reached: an earlier patch stopped"


class Status(StrEnum):
    APPLIED = "applied"
    RESOLVED = "resolved"
    UPSTREAMED = "upstreamed"
    SKIPPED = "skipped"
    CONFLICT = "conflict"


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
    suggestion: str = ""
    suggested: bool = False  # the file has a likely result in place of markers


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
class Landed:
    name: str
    status: Status
    step: Step | None = None
    reason: str = ""
    commit: str | None = None
    portable: bool = False  # the patch's own text gives this result, without its base or a resolution
    differences: tuple[Difference, ...] = ()
    conflicts: tuple[FileConflict, ...] = ()
    edits: tuple[FileEdit, ...] = ()  # after a conflict: every file of the change, marked where it conflicts
    upstream_commits: tuple[UpstreamCommit, ...] = ()
    suggestion: str = ""

    @property
    def is_suggested(self) -> bool:
        """Whether it is a conflict whose every file has a likely result."""
        return bool(self.conflicts) and all(conflict.suggested for conflict in self.conflicts)


@dataclass(frozen=True)
class Landing:
    base: str
    commit: str | None  # None where a change did not land
    last_good: str
    patches: tuple[Landed, ...]

    @property
    def conflicts(self) -> tuple[Landed, ...]:
        return tuple(patch for patch in self.patches if patch.status == Status.CONFLICT)
