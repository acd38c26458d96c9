"""Landing one change on the tree, without writing anything."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from pipeline.patching.changes import Change, FileChange
from pipeline.patching.landing.baseline import Baseline
from pipeline.patching.landing.checks import checked
from pipeline.patching.landing.files import FileResult, Job, land_file, stop
from pipeline.patching.landing.moved import Follower, vanished
from pipeline.patching.landing.originals import Originals
from pipeline.patching.landing.renames import in_renamed_folder, lacks_folder, renamed_file
from pipeline.patching.landing.tree import REGULAR, File, Tree
from pipeline.patching.merge.result import Step
from pipeline.patching.work import TooMuchWork, limited_work


@dataclass(frozen=True)
class Attempt:
    results: tuple[FileResult, ...]
    files: dict[str, File | None]  # only those that differ from the tree

    @property
    def stopped(self) -> bool:
        return any(result.stopped for result in self.results)

    @property
    def has_doubts(self) -> bool:
        return any(result.doubts for result in self.results)


class Lander:
    def __init__(self, tree: Tree, strict: bool, blind: bool = False) -> None:
        self.tree = tree
        self.strict = strict
        self.originals = Originals(tree, blind)

    def attempt(self, change: Change, settled: Sequence[FileResult] = ()) -> Attempt:
        """`settled` are files that a recorded resolution has dealt with."""
        results = list(settled)
        # A rename frees its path first, so that two files can swap names.
        pending: dict[str, File | None] = {path: None for file in change.files if (path := _leaves(file))}
        pending |= {result.job.path: result.file for result in settled}
        # A strict merge adapts nothing, and must give the same fork however large its files are.
        with nullcontext() if self.strict else limited_work():
            for file in change.files:
                results.append(self._land(change, file, pending))
                pending[results[-1].job.path] = results[-1].file
        if any(result.merge and (result.merge.conflicts or vanished(result.merge)) for result in results):
            results = self._followed(change, results)
        files = self._changed(results)
        results = checked(self.tree, results, files, lambda: self.baseline(change))
        return Attempt(tuple(results), self._changed(results) if any(r.problem for r in results) else files)

    def _followed(self, change: Change, results: list[FileResult]) -> list[FileResult]:
        follower = Follower(self.tree, self.baseline(change), results, self.strict)
        try:
            with limited_work():
                follower.follow()
        except TooMuchWork as error:
            doubt = f"its code may have moved, but {error}"
            return [replace(r, doubt=doubt) if r.merge and vanished(r.merge) else r for r in follower.results]
        return follower.results

    def baseline(self, change: Change) -> Baseline | None:
        return self.originals.baseline(change, guess=not self.strict)

    def _land(self, change: Change, file: FileChange, pending: dict[str, File | None]) -> FileResult:
        path = file.new_path or file.old_path or ""
        there = pending[path] if path in pending else self.tree.get(path)
        source = self.tree.get(file.old_path) if file.old_path and file.old_path != path else None
        job = self._job(change, file, path, source or there)
        if source and there:
            return self._onto_taken_name(job, self._job(change, file, path, there))
        if (
            job.ours is None
            and path not in pending
            and (followed := self._follow_rename(change, job, pending))
        ):
            return followed
        return land_file(job, self.strict)

    def _onto_taken_name(self, job: Job, at_new_name: Job) -> FileResult:
        result = land_file(job, self.strict)
        if result.file == at_new_name.ours:
            return replace(result, step=Step.UPSTREAM)
        return stop(replace(at_new_name, leaves=None), "upstream has another file of this name")

    def _follow_rename(self, change: Change, job: Job, pending: dict[str, File | None]) -> FileResult | None:
        file = job.change
        if file.old_path is None:
            baseline = self.originals.baseline(change) if lacks_folder(self.tree, job.path) else None
            path = baseline and in_renamed_folder(self.tree, baseline, job.path)
            if path and (self.strict or path in pending):
                return stop(job, f"upstream renamed its folder, so it belongs at {path}")
            result = (
                land_file(self._job(change, file, path, self.tree.get(path)), self.strict) if path else None
            )
            return result and replace(result, step=Step.MOVED, portable=False)
        baseline = self.baseline(change)
        if file.new_path is None and not baseline:
            return self._deleted_or_renamed(job)
        if not job.versions:
            return None
        path = renamed_file(self.tree, baseline, file.old_path, job.versions[0])
        if path is None or path in pending:
            return None
        if file.new_path is None or _leaves(file):
            return stop(job, f"upstream renamed {file.old_path} to {path}")
        moved = self._job(change, file, job.path if file.is_copy else path, self.tree.get(path))
        doubt = "" if baseline else f"only its content shows that {file.old_path} became this file"
        return replace(land_file(moved, self.strict), portable=False, doubt=doubt)

    def _deleted_or_renamed(self, job: Job) -> FileResult | None:
        """Without the base, a copy of the file that the patch deletes may as well always have been there."""
        content = b"".join(line for hunk in job.change.hunks for line in hunk.before)
        blob = self.tree.id_of(File(REGULAR, content))
        copy = next((path for path, entry in self.tree.entries.items() if entry.id == blob), None)
        if copy is None or not content:
            return None
        return replace(land_file(job, self.strict), doubt=f"upstream may have renamed it to {copy}")

    def _job(self, change: Change, file: FileChange, path: str, ours: File | None) -> Job:
        blob = self.tree.id_of(ours) if ours else ""
        is_old, is_new = (bool(named and blob.startswith(named)) for named in (file.old_blob, file.new_blob))
        versions = self.originals.versions(change, file, ours)
        return Job(file, path, ours, versions, is_old, is_new and not is_old, _leaves(file))

    def _changed(self, results: Sequence[FileResult]) -> dict[str, File | None]:
        files: dict[str, File | None] = {result.job.leaves: None for result in results if result.job.leaves}
        files |= {result.job.path: result.file for result in results}
        return {
            path: file
            for path, file in files.items()
            if self.tree.entries.get(path) != (file and (file.mode, self.tree.id_of(file)))
        }


def _leaves(file: FileChange) -> str | None:
    return None if file.is_copy or file.new_path in (None, file.old_path) else file.old_path
