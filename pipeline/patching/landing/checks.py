"""The guards, run on every file of a change that has otherwise landed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pipeline.patching.landing.baseline import Baseline
from pipeline.patching.landing.deleted import Deletions, has_new_code
from pipeline.patching.landing.files import FileResult, is_text
from pipeline.patching.landing.tree import File, Tree, folders_of
from pipeline.patching.merge.guard import AS_GIT_WOULD
from pipeline.patching.merge.names import orphans, undefined_without_base
from pipeline.patching.merge.result import Step, count_markers
from pipeline.patching.merge.syntax import breaks_syntax
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.source import Source

Files = Mapping[str, File | None]


def checked(
    tree: Tree, results: Sequence[FileResult], files: Files, baseline: Callable[[], Baseline | None]
) -> list[FileResult]:
    results = [_with_room(tree, result, files) for result in results]
    results = [
        _with_doubt_of_names(replace(result, problem=_file_problem(result)))
        if _is_new_text(result)
        else result
        for result in results
    ]
    if any(result.stopped for result in results):  # searching the tree is slow, and can wait
        return results
    return [_without_deleted_names(tree, result, files, baseline) for result in results]


def _is_new_text(result: FileResult) -> bool:
    return (
        not result.stopped
        and result.file is not None
        and result.file != result.job.ours
        and is_text(result.file)
    )


def _contents(result: FileResult) -> tuple[bytes, bytes]:
    return result.job.ours.content if result.job.ours else b"", result.file.content if result.file else b""


def _file_problem(result: FileResult) -> str:
    (ours, content), merge = _contents(result), result.merge
    if count_markers(content) > count_markers(ours):
        return "the patch itself adds conflict markers"
    if not merge or not merge.sides:
        return ""
    merged, is_adapted = (
        Source(content, merge.sides.language),
        bool(merge.steps - {*AS_GIT_WOULD}),
    )
    if breaks_syntax(result.job.path, merge.sides, merged, is_adapted):
        return "the file would no longer parse"
    # Code that has moved in C++ may get its names from any header.
    can_tell = Step.MOVED not in merge.steps or merged.language is Language.PYTHON
    if can_tell and (names := orphans(merge.sides, merged)):
        return f"it would use {b', '.join(names).decode()}, which this file no longer defines"
    return ""


def _with_doubt_of_names(result: FileResult) -> FileResult:
    sides = result.merge.sides if result.merge else None
    if result.problem or not sides or sides.has_base:
        return result
    names = undefined_without_base(sides.ours, Source(_contents(result)[1], sides.language))
    return (
        replace(result, doubt=f"it would use {', '.join(names)}, which the file does not define")
        if names
        else result
    )


def _without_deleted_names(
    tree: Tree, result: FileResult, files: Files, baseline: Callable[[], Baseline | None]
) -> FileResult:
    path = result.job.path
    if result.step == Step.RECORDED or not _is_new_text(result) or not has_new_code(path, *_contents(result)):
        return result
    base = baseline()
    name = Deletions(tree, base, files).used_by(path, *_contents(result)) if base and base.changed else None
    if name is None:
        return result
    advice = f"Rewrite the patch without {name}, or land the commit that adds it first."
    return replace(
        result, problem=f"it uses {name}, which the patch's base has and upstream does not", advice=advice
    )


def _with_room(tree: Tree, result: FileResult, files: Files) -> FileResult:
    """A new file must not stand where a folder is, nor below a file or a link."""
    path = result.job.path
    if result.file is None or path in tree:
        return result
    if blocker := next((folder for folder in folders_of(path) if files.get(folder, folder in tree)), None):
        return replace(result, file=None, problem=f"{blocker} is not a folder")
    inside = tree.folders[path]
    if inside and inside > sum(name.startswith(path + "/") and not file for name, file in files.items()):
        return replace(result, file=None, problem="upstream has a folder of this name")
    return result
