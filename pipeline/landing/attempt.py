"""Landing one change on the tree, without writing anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.changes import Change, FileChange
from pipeline.landing.files import FileResult, Job, land_file
from pipeline.landing.originals import Originals
from pipeline.landing.tree import File, Tree, folders_of
from pipeline.merge.result import Step


@dataclass(frozen=True)
class Attempt:
    results: tuple[FileResult, ...]
    files: dict[str, File | None]  # only those that differ from the tree

    @property
    def stopped(self) -> bool:
        return any(result.stopped for result in self.results)

    @property
    def steps(self) -> set[Step]:
        return {
            step for result in self.results for step in (result.merge and result.merge.steps) or {result.step}
        }


class Lander:
    def __init__(self, tree: Tree, strict: bool, blind: bool = False) -> None:
        self.tree = tree
        self.strict = strict
        self.originals = Originals(tree, blind)

    def attempt(self, change: Change, settled: Sequence[FileResult] = ()) -> Attempt:
        results = list(settled)
        pending = {result.job.path: result.file for result in settled}
        vacated = {file.old_path for file in change.files if _renames(file) and file.old_path}
        for file in change.files:
            result = self._land(change, file, pending, vacated)
            pending[result.job.path] = result.file
            results.append(result)
        files = self._changed(dict.fromkeys(vacated) | pending)
        return Attempt(tuple(self._with_room(result, files) for result in results), files)

    def _land(
        self, change: Change, file: FileChange, pending: dict[str, File | None], vacated: set[str]
    ) -> FileResult:
        path = file.new_path or file.old_path or ""
        there = pending[path] if path in pending else None if path in vacated else self.tree.get(path)
        takes_other = file.old_path not in (None, path)
        source = self.tree.get(file.old_path or "") if takes_other else None
        result = land_file(self._job(change, file, path, source or there), self.strict)
        if source and there and result.file != there:
            again = land_file(self._job(change, file, path, there), self.strict)
            if file.is_copy and again.file == there and file.hunks:
                return again
            return replace(result, file=there, problem="upstream has another file of this name")
        return result

    def _job(self, change: Change, file: FileChange, path: str, ours: File | None) -> Job:
        blob = self.tree.id_of(ours) if ours else ""
        is_old, is_new = (bool(named and blob.startswith(named)) for named in (file.old_blob, file.new_blob))
        return Job(
            file, path, ours, self.originals.versions(change, file, ours), is_old, is_new and not is_old
        )

    def _changed(self, files: dict[str, File | None]) -> dict[str, File | None]:
        return {
            path: file
            for path, file in files.items()
            if self.tree.entries.get(path) != (file and (file.mode, self.tree.id_of(file)))
        }

    def _with_room(self, result: FileResult, files: dict[str, File | None]) -> FileResult:
        """A new file must not stand where a folder is, nor below a file or a link."""
        path = result.job.path
        if result.file is None or path in self.tree:
            return result
        leaving = (
            sum(name.startswith(path + "/") and not file for name, file in files.items())
            if self.tree.folders[path]
            else 0
        )
        blocked = next((f for f in folders_of(path) if files.get(f, f in self.tree)), None)
        if blocked or self.tree.folders[path] > leaving:
            files.pop(path, None)
            return replace(
                result,
                file=None,
                problem=f"{blocked} is not a folder" if blocked else "upstream has a folder of this name",
            )
        return result


def _renames(file: FileChange) -> bool:
    return not file.is_copy and file.new_path not in (None, file.old_path)
