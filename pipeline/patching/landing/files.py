"""Landing one file of a change: creating, deleting or editing it."""

from codecs import BOM_UTF8
from collections import Counter
from dataclasses import dataclass, replace

from pipeline.patching.changes import FileChange, Hunk
from pipeline.patching.landing.byte_order import changes_mark, mark_of, without_mark
from pipeline.patching.landing.originals import Versions
from pipeline.patching.landing.tree import REGULAR, File, is_regular
from pipeline.patching.merge.binary import is_binary
from pipeline.patching.merge.context import by_context
from pipeline.patching.merge.diff import split_lines
from pipeline.patching.merge.file import merge_file, merge_hunks, merge_strictly, nothing_merged
from pipeline.patching.merge.result import Merge, Step
from pipeline.patching.structure.language import language_of
from pipeline.patching.structure.source import Source
from pipeline.patching.work import TooMuchWork, allow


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
    file: File | None  # with markers where `merge` has conflicts
    step: Step
    merge: Merge | None = None
    problem: str = ""
    portable: bool = True
    advice: str = ""
    doubt: str = ""  # of the whole file's result

    @property
    def stopped(self) -> bool:
        return bool(self.problem or (self.merge and self.merge.conflicts))

    @property
    def doubts(self) -> list[str]:
        """Why the result is only a suggestion."""
        return [*filter(None, [self.doubt]), *(self.merge.doubts if self.merge else ())]

    @property
    def disputed_lines(self) -> set[bytes]:
        """What only one of upstream and the base has, in a conflict or around a doubt. They are stripped."""
        merge = self.merge or Merge([])
        sides = [(merge.ours[each.start : each.end], each.base) for each in merge.conflicts]
        for each in (splice for splice in merge.splices if splice.doubt):
            base = merge.sides.base.lines if merge.sides else []
            sides.append(
                (
                    merge.ours[max(0, each.start - 2) : each.end + 2],
                    base[max(0, each.edit.start - 2) : each.edit.end + 2],
                )
            )
        return {
            line for one, other in sides for line in {*map(bytes.strip, one)} ^ {*map(bytes.strip, other)}
        }

    @property
    def added_lines(self) -> set[bytes]:
        if not self.job.versions:
            return {line for hunk in self.job.change.hunks for line in hunk.added}
        old, new = (Counter(split_lines(version)) for version in self.job.versions)
        return set(new - old)

    @property
    def steps(self) -> set[Step]:
        return {self.step, *(self.merge.steps if self.merge else ())}

    def with_merge(self, merge: Merge) -> "FileResult":
        file = self.file and File(self.file.mode, merge.content())
        return replace(self, file=file, merge=merge, portable=False)


def land_file(job: Job, strict: bool) -> FileResult:
    if job.change.new_path is None:
        return _delete(job)
    try:
        if job.change.old_path is None:
            return _create(job)
        return _edit(job, job.ours, strict) if job.ours else _missing(job)
    except TooMuchWork as error:
        return stop(job, str(error), "Merge this file with `git mergetool`, or generate it again.")


def stop(job: Job, problem: str, advice: str = "") -> FileResult:
    return FileResult(job, job.ours, Step.THREE_WAY, problem=problem, advice=advice)


def is_text(file: File) -> bool:
    return is_regular(file.mode) and not is_binary(file.content)


def _create(job: Job) -> FileResult:
    if job.versions is None:
        return stop(job, "the patch creates this file, but its hunks expect lines in it")
    new = File(job.change.new_mode or REGULAR, job.versions[1])
    if job.ours is None:
        return FileResult(job, new, Step.THREE_WAY)
    if job.ours.content == new.content:
        if job.ours.mode == new.mode or (not job.change.new_mode and is_regular(job.ours.mode)):
            return FileResult(job, job.ours, Step.UPSTREAM)
        return stop(
            job, f"upstream has this file with mode {job.ours.mode}, and the patch gives it {new.mode}"
        )
    if job.ours.content and new.content and is_text(job.ours) and is_text(new):
        merge = merge_file(job.path, b"", job.ours.content, new.content, strict=True)
        return FileResult(job, File(job.ours.mode, merge.content()), Step.UPSTREAM, merge)
    return stop(job, "upstream has another file of this name")


def _delete(job: Job) -> FileResult:
    if job.ours is None:
        return FileResult(job, None, Step.UPSTREAM)
    old = job.versions[0] if job.versions else b"".join(line for h in job.change.hunks for line in h.before)
    if job.is_old or _loosely(old) == _loosely(job.ours.content):
        return FileResult(job, None, Step.THREE_WAY)
    return stop(job, "the patch deletes this file, but upstream has changed it")


def _missing(job: Job) -> FileResult:
    merge = None
    if job.versions and not any(map(is_binary, job.versions)):  # its conflicts say what to look for elsewhere
        merge = nothing_merged(job.path, *job.versions)
    elif not job.versions:
        merge = merge_hunks(job.path, b"", job.change.hunks)
    return FileResult(job, None, Step.THREE_WAY, merge, "upstream has no such file")


def _edit(job: Job, ours: File, strict: bool) -> FileResult:
    change = job.change
    # A plain rename states no mode, whatever kind of file it moves.
    stated = change.old_mode or change.new_mode or (REGULAR if change.hunks else ours.mode)
    if stated != ours.mode and not (is_regular(stated) and is_regular(ours.mode)):
        return stop(job, f"upstream's file is of another kind: mode {ours.mode}, not {stated}")
    changes_mode = change.old_mode not in (None, change.new_mode)
    mode = change.new_mode if change.new_mode and changes_mode else ours.mode
    old, new = job.versions or _whole_versions(change, ours)
    if (old is not None and old == new) or not (job.versions or change.hunks or change.is_binary):
        return FileResult(job, File(mode, ours.content), Step.THREE_WAY)
    if job.is_new or ours.content == new:
        portable = job.is_new or not is_text(ours) or _context_gives(job, ours, ours.content)
        return FileResult(job, File(mode, ours.content), Step.UPSTREAM, portable=portable)
    if ours.content == old and new is not None:
        portable = job.is_old or not is_text(ours) or _context_gives(job, ours, new)
        return FileResult(job, File(mode, new), Step.THREE_WAY, portable=portable)
    if not is_regular(mode):
        return stop(job, f"upstream has pointed it elsewhere, at {ours.content.decode(errors='replace')}")
    if change.is_binary or (not change.hunks and any(map(is_binary, (ours.content, old or b"", new or b"")))):
        return stop(job, "upstream and the patch both changed this binary file")
    allow(len(ours.content))  # so that a change to many files does not run out on its plain ones
    merge = _merge(job, ours, strict)
    content = merge.content()
    portable = not merge.conflicts and not merge.doubts and _context_gives(job, ours, content)
    doubt = _doubt_of_line_numbers(job) if content != ours.content else ""
    return FileResult(job, File(mode, content), Step.THREE_WAY, merge, portable=portable, doubt=doubt)


def _doubt_of_line_numbers(job: Job) -> str:
    """Lines added without context go by their number, which holds only for their own file."""
    is_another_file = job.versions is None and job.change.old_blob and not job.is_old
    if is_another_file and any(not hunk.before for hunk in job.change.hunks):
        return "a hunk has no context, and this is not the file whose lines it counts"
    return ""


def _whole_versions(change: FileChange, ours: File) -> tuple[bytes | None, bytes | None]:
    """What the patch alone shows of the file before and after: all of a link, the result of a binary."""
    if not is_regular(ours.mode) and change.hunks:
        return b"".join(change.hunks[0].before), b"".join(change.hunks[0].after)
    return None, change.binary_literal


def _merge(job: Job, ours: File, strict: bool) -> Merge:
    versions, hunks = job.versions, job.change.hunks
    if changes_mark(versions, hunks):
        return _merge_lines(job.path, ours.content, versions, hunks, strict)
    versions = versions and (versions[0].removeprefix(BOM_UTF8), versions[1].removeprefix(BOM_UTF8))
    merge = _merge_lines(job.path, ours.content.removeprefix(BOM_UTF8), versions, without_mark(hunks), strict)
    return replace(merge, byte_order_mark=mark_of(ours.content))


def _merge_lines(
    path: str, ours: bytes, versions: Versions | None, hunks: tuple[Hunk, ...], strict: bool
) -> Merge:
    if versions is None:
        return merge_hunks(path, ours, hunks, strict)
    base, theirs = versions
    if strict and hunks:
        return merge_strictly(path, base, ours, theirs, hunks)
    return merge_file(path, base, ours, theirs, strict)


def _context_gives(job: Job, ours: File, content: bytes) -> bool:
    hunks = job.change.hunks
    return bool(hunks) and by_context(Source(ours.content, language_of(job.path)), hunks) == content


def _loosely(content: bytes) -> list[bytes]:
    return [content] if is_binary(content) else [line.rstrip() for line in split_lines(content)]
