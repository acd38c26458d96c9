"""Landing one file of a change: creating, deleting, renaming or editing it."""

from dataclasses import dataclass, replace

from pipeline.changes import FileChange
from pipeline.landing.originals import Versions
from pipeline.landing.tree import REGULAR, File, is_regular
from pipeline.merge.binary import is_binary
from pipeline.merge.context import by_context, unplaced
from pipeline.merge.diff import split_lines
from pipeline.merge.file import merge_file
from pipeline.merge.hunks import hunks_between
from pipeline.merge.result import Merge, Step


@dataclass(frozen=True)
class Job:
    change: FileChange
    path: str  # where the result goes
    ours: File | None
    versions: Versions | None
    is_old: bool = False  # upstream's file is the one that the patch's index line names
    is_new: bool = False
    leaves: str | None = None  # the path that a rename frees


@dataclass(frozen=True)
class FileResult:
    job: Job
    file: File | None  # with markers where `merge` has clashes
    step: Step
    merge: Merge | None = None
    problem: str = ""
    portable: bool = True

    @property
    def stopped(self) -> bool:
        return bool(self.problem or (self.merge and self.merge.clashes))

    def with_merge(self, merge: Merge) -> "FileResult":
        file = self.file and File(self.file.mode, merge.content())
        return replace(self, file=file, merge=merge, portable=False)


def land_file(job: Job, strict: bool) -> FileResult:
    if job.change.old_path is None:
        return _create(job, strict)
    if job.change.new_path is None:
        return _delete(job)
    return _edit(job, job.ours, strict) if job.ours else _missing(job)


def _create(job: Job, strict: bool) -> FileResult:
    if job.versions is None:
        return _stop(job, "the patch creates this file, but its hunks expect lines in it")
    new = File(job.change.new_mode or REGULAR, job.versions[1])
    if job.ours is None:
        return FileResult(job, new, Step.THREE_WAY)
    if job.ours.content == new.content and is_regular(job.ours.mode) == is_regular(new.mode):
        mode = job.change.new_mode or job.ours.mode
        if mode == job.ours.mode:
            return FileResult(job, job.ours, Step.UPSTREAM)
        return _stop(job, f"upstream has this file with mode {job.ours.mode}, and the patch gives it {mode}")
    if job.ours.content and is_text(job.ours) and is_text(new):
        merge = merge_file(job.path, job.ours.content, job.versions, (), strict=True)
        return FileResult(job, File(job.ours.mode, merge.content()), Step.UPSTREAM, merge)
    return _stop(job, "upstream has another file of this name")


def _delete(job: Job) -> FileResult:
    if job.ours is None:
        return FileResult(job, None, Step.UPSTREAM)
    old = job.versions[0] if job.versions else b"".join(line for h in job.change.hunks for line in h.before)
    if job.is_old or _loosely(old) == _loosely(job.ours.content):
        return FileResult(job, None, Step.THREE_WAY)
    return _stop(job, "the patch deletes this file, but upstream has changed it")


def _missing(job: Job) -> FileResult:
    hunks = (
        hunks_between(*job.versions) if job.versions and not is_binary(job.versions[0]) else job.change.hunks
    )
    merge = Merge([], (), tuple(unplaced([], hunk, []) for hunk in hunks))
    return FileResult(job, None, Step.THREE_WAY, merge, "upstream has no such file")


def _edit(job: Job, ours: File, strict: bool) -> FileResult:
    change = job.change
    stated = change.old_mode or change.new_mode or REGULAR
    if stated != ours.mode and not (is_regular(stated) and is_regular(ours.mode)):
        return _stop(job, f"upstream's file is of another kind: mode {ours.mode}, not {stated}")
    mode = (
        change.new_mode if change.new_mode and change.old_mode not in (None, change.new_mode) else ours.mode
    )
    binary = change.binary_literal is not None or change.binary_delta is not None
    if job.versions[0] == job.versions[1] if job.versions else not (change.hunks or binary):
        return FileResult(job, File(mode, ours.content), Step.THREE_WAY)
    if job.is_new or ours.content == (job.versions[1] if job.versions else change.binary_literal):
        return FileResult(job, File(mode, ours.content), Step.UPSTREAM, portable=job.is_new or binary)
    if job.versions and ours.content == job.versions[0]:
        new = job.versions[1]
        portable = job.is_old or not is_regular(mode) or _text_gives(job, ours, new)
        return FileResult(job, File(mode, new), Step.THREE_WAY, portable=portable)
    if (
        not is_regular(mode)
        or binary
        or (job.versions and any(map(is_binary, (ours.content, *job.versions))))
    ):
        return _edit_whole(job, ours)
    merge = merge_file(job.path, ours.content, job.versions, change.hunks, strict)
    content = merge.content()
    step = Step.THREE_WAY if job.versions else Step.CONTEXT
    return FileResult(job, File(mode, content), step, merge, portable=_text_gives(job, ours, content))


def _edit_whole(job: Job, ours: File) -> FileResult:
    """Links, submodules and binary files have no lines to merge."""
    if not job.versions and len(job.change.hunks) == 1:
        old, new = (b"".join(side) for side in (job.change.hunks[0].before, job.change.hunks[0].after))
        if ours.content in (old, new):
            return FileResult(
                job, File(ours.mode, new), Step.CONTEXT if ours.content == old else Step.UPSTREAM
            )
    if is_regular(ours.mode):
        return _stop(job, "upstream and the patch both changed this binary file")
    return _stop(job, f"upstream has pointed it elsewhere, at {ours.content.decode(errors='replace')}")


def _text_gives(job: Job, ours: File, content: bytes) -> bool:
    if not job.change.hunks:
        return False
    merge = by_context(split_lines(ours.content), job.change.hunks)
    return not merge.clashes and merge.content() == content


def _stop(job: Job, problem: str) -> FileResult:
    return FileResult(job, job.ours, Step.THREE_WAY, problem=problem)


def is_text(file: File) -> bool:
    return is_regular(file.mode) and not is_binary(file.content)


def _loosely(content: bytes) -> list[bytes]:
    return [content] if is_binary(content) else [line.rstrip() for line in split_lines(content)]
