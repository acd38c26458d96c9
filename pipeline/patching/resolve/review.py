"""Each file of a change, read: what its exact result would harm, and what it might be where it has none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from posixpath import basename, dirname

from pipeline.patching.changes import Change
from pipeline.patching.land.diff import count_markers
from pipeline.patching.land.files import (
    NO_SUCH_FILE,
    FileResult,
    Job,
    changed_files,
    lines_to_merge,
    merge_with_git,
)
from pipeline.patching.land.originals import Originals
from pipeline.patching.land.results import Step
from pipeline.patching.land.tree import REGULAR, File, is_binary, is_text
from pipeline.patching.resolve.deleted import Deletions, has_new_code
from pipeline.patching.resolve.guard import AS_GIT_WOULD
from pipeline.patching.resolve.harmless import cannot_depend_on_meaning
from pipeline.patching.resolve.language import Language
from pipeline.patching.resolve.merge import Merge
from pipeline.patching.resolve.moved import in_renamed_folder
from pipeline.patching.resolve.names import orphans, undefined_without_base
from pipeline.patching.resolve.place import Finding
from pipeline.patching.resolve.source import source_of
from pipeline.patching.resolve.syntax import breaks_syntax
from pipeline.patching.resolve.threeway import merge_file, merge_hunks
from pipeline.patching.work import TooMuchWork, allow

BROKEN = "the file would no longer parse"


@dataclass(frozen=True)
class FileReview:
    exact: FileResult
    merge: Merge | None = None  # by lines, words and structure; None where its lines need no merge
    findings: tuple[Finding, ...] = ()  # of the whole file
    is_harmless: bool = False  # git stops, but the merge cannot depend on meaning
    advice: str = ""

    @property
    def job(self) -> Job:
        return self.exact.job

    @property
    def all_findings(self) -> list[Finding]:
        return [*(self.merge.findings if self.merge else ()), *self.findings]

    @property
    def lands(self) -> bool:
        return not self.all_findings and (not self.exact.problem or self.is_harmless)

    @property
    def result(self) -> FileResult:
        """As it lands by itself."""
        if not self.is_harmless or not self.merge:
            return self.exact
        step = max(self.merge.steps - set(AS_GIT_WOULD) or {Step.ADJACENT}, key=list(Step).index)
        return FileResult(self.job, self.with_content(self.merge.content()), step, portable=False)

    def with_content(self, content: bytes) -> File:
        return File(self.exact.file.mode if self.exact.file else REGULAR, content)


def review_files(originals: Originals, change: Change, results: Sequence[FileResult]) -> list[FileReview]:
    reviews = [_review(originals, change, result) for result in results]
    if not all(each.lands for each in reviews):  # searching the tree is slow, and can wait
        return reviews
    files = changed_files(originals.tree, [each.result for each in reviews])
    return [_without_deleted_names(originals, change, each, files) for each in reviews]


def _review(originals: Originals, change: Change, result: FileResult) -> FileReview:
    job = result.job
    if result.step == Step.RECORDED:
        return FileReview(result)
    try:
        allow(len(job.ours.content) if job.ours else 0)  # so that many plain files do not use up the limit
        merge = _merge_of(result)
        if merge and not result.problem and _fits_where_git_stops(job, merge):
            result = replace(result, problem="upstream changed neighbouring lines")
        is_harmless = (
            result.problem and result.is_merged and merge and cannot_depend_on_meaning(job.path, merge)
        )
        review = FileReview(result, merge, is_harmless=bool(is_harmless))
        findings = [*_findings_of_file(originals, change, review)]
        if (not result.problem or review.is_harmless) and (file := review.result.file):
            findings += harm_in(review, file)
        return replace(review, findings=tuple(findings))
    except TooMuchWork as error:  # git's word stands
        return FileReview(result, advice=f"No choice is offered for {job.path}: {error}.")


def _fits_where_git_stops(job: Job, merge: Merge) -> bool:
    """A hunk at a file's edge, or with little context, does not show what upstream has put beside it."""
    is_adapted = merge.clashes or not merge.steps <= {*AS_GIT_WOULD, Step.UPSTREAM}
    sides = (merge.sides.ours.content, merge.sides.base.content, merge.sides.theirs.content)
    return bool(is_adapted and job.versions and job.change.hunks) and not merge_with_git(*sides)[1]


def _merge_of(result: FileResult) -> Merge | None:
    job = result.job
    is_missing = result.problem == NO_SUCH_FILE and not any(map(is_binary, job.versions or ()))
    if not result.is_merged and not is_missing:
        return None
    mark, ours, versions, hunks = lines_to_merge(job, job.ours or File(REGULAR, b""))
    merge = (
        merge_file(job.path, versions[0], ours, versions[1])
        if versions
        else merge_hunks(job.path, ours, hunks)
    )
    return replace(merge, byte_order_mark=mark)


def _findings_of_file(originals: Originals, change: Change, review: FileReview) -> Iterator[Finding]:
    job, merge, exact, tree = review.job, review.merge, review.exact, originals.tree
    if merge and exact.file and not exact.problem:
        if not merge.clashes and not merge.findings and merge.content().split() != exact.file.content.split():
            yield Finding("git puts the change into a look-alike of its own place")
        is_another_file = job.versions is None and job.change.old_blob and exact.file != job.ours
        if is_another_file and any(not hunk.before for hunk in job.change.hunks):
            yield Finding("a hunk has no context, and this is not the file whose lines it counts")
    if job.ours is None and job.change.new_path is None and not originals.baseline(change):
        content = b"".join(line for hunk in job.change.hunks for line in hunk.before)
        blob = tree.id_of(File(REGULAR, content))
        if content and (copy := next((path for path, each in tree.entries.items() if each.id == blob), None)):
            yield Finding(f"upstream may have renamed it to {copy}")
    if (
        job.change.new_path
        and basename(job.path) != basename(job.change.path)
        and not originals.baseline(change)
    ):
        yield Finding(f"only its content shows that {job.change.old_path} became this file")
    if folder := new_folder_of(originals, change, job):
        yield Finding(f"upstream renamed its folder, so it belongs at {folder}", True)


def new_folder_of(originals: Originals, change: Change, job: Job) -> str | None:
    """The path of a new file, where upstream has renamed its folder."""
    is_new = job.change.old_path is None and job.ours is None
    lacks_folder = is_new and dirname(job.path) and not originals.tree.folders[dirname(job.path)]
    baseline = originals.baseline(change) if lacks_folder else None
    return in_renamed_folder(originals.tree, baseline, job.path) if baseline else None


def harm_in(review: FileReview, file: File) -> Iterator[Finding]:
    """What shows only in the whole of a file."""
    ours = review.job.ours.content if review.job.ours else b""
    if file.content == ours or not is_text(file):
        return
    if count_markers(file.content) > count_markers(ours):
        yield Finding("the patch itself adds conflict markers", True)
    if not review.merge:
        return
    sides = review.merge.sides
    merged = source_of(file.content.removeprefix(review.merge.byte_order_mark), sides.language)
    sound = [sides.ours.content, *([sides.theirs.content] if sides.has_base else [])]
    if breaks_syntax(review.job.path, merged.content, sound):
        yield Finding(BROKEN, True)
    elif Step.MOVED in review.merge.steps and sides.language is Language.C:
        return  # code that has moved may get its names from any header
    elif names := orphans(sides, merged):
        yield Finding(f"it would use {b', '.join(names).decode()}, which this file no longer defines", True)
    elif not sides.has_base and (unknown := undefined_without_base(sides.ours, merged)):
        yield Finding(f"it would use {', '.join(unknown)}, which the file does not define")


def _without_deleted_names(
    originals: Originals, change: Change, review: FileReview, files: Mapping[str, File | None]
) -> FileReview:
    job, file = review.job, review.result.file
    ours = job.ours.content if job.ours else b""
    if review.exact.step == Step.RECORDED or not file or not is_text(file):
        return review
    base = originals.baseline(change) if has_new_code(job.path, ours, file.content) else None
    if not base or not base.changed:
        return review
    try:
        name = Deletions(originals.tree, base, files).used_by(job.path, ours, file.content)
    except TooMuchWork:  # git's word stands
        return review
    if name is None:
        return review
    finding = Finding(f"it uses {name}, which the patch's base has and upstream does not", True)
    advice = f"Rewrite the patch without {name}, or land the commit that adds it first."
    return replace(review, findings=(finding,), advice=advice)
