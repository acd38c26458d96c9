"""Landing a change's files exactly, in memory: each fits, or git's three-way merge of it is clean."""

import os
import subprocess
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.patching.changes import Change, FileChange, Hunk
from pipeline.patching.land.diff import split_lines
from pipeline.patching.land.fit import Fit, apply_fits, find_fits, has_look_alike, in_endings_of
from pipeline.patching.land.originals import Originals, Versions
from pipeline.patching.land.renames import renamed_file
from pipeline.patching.land.results import Step
from pipeline.patching.land.tree import (
    REGULAR,
    File,
    Tree,
    check_paths,
    folders_of,
    is_binary,
    is_regular,
    is_text,
)

NO_SUCH_FILE = "upstream has no such file"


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
    file: File | None  # with git's markers where its merge has conflicts
    step: Step
    problem: str = ""
    portable: bool = True
    is_merged: bool = False  # upstream and the patch both changed its lines


def land_files(originals: Originals, change: Change, settled: Sequence[FileResult] = ()) -> list[FileResult]:
    """`settled` are files that a recorded resolution has dealt with."""
    check_paths(change)
    results = list(settled)
    # A rename frees its path first, so that two files can swap names.
    pending: dict[str, File | None] = {path: None for file in change.files if (path := _leaves(file))}
    pending |= {result.job.path: result.file for result in settled}
    for file in change.files:
        results.append(_land_in_tree(originals, change, file, pending))
        pending[results[-1].job.path] = results[-1].file
    files = changed_files(originals.tree, results)
    return [_with_room(originals.tree, result, files) for result in results]


def changed_files(tree: Tree, results: Sequence[FileResult]) -> dict[str, File | None]:
    files: dict[str, File | None] = {result.job.leaves: None for result in results if result.job.leaves}
    files |= {result.job.path: result.file for result in results}
    entries = {path: file and (file.mode, tree.id_of(file)) for path, file in files.items()}
    return {path: file for path, file in files.items() if tree.entries.get(path) != entries[path]}


def _land_in_tree(
    originals: Originals, change: Change, file: FileChange, pending: Mapping[str, File | None]
) -> FileResult:
    tree, path = originals.tree, file.path
    there = pending[path] if path in pending else tree.get(path)
    source = tree.get(file.old_path) if file.old_path and file.old_path != path else None
    job = job_for(originals, change, file, path, source or there)
    if source and there:
        if (result := land_file(job)).file == there:
            return replace(result, step=Step.UPSTREAM)
        return stop(Job(file, path, there, None), "upstream has another file of this name")
    if job.ours is None and path not in pending and file.old_path and job.versions:
        baseline = originals.baseline(change)
        renamed = (baseline or file.new_path) and renamed_file(tree, baseline, file.old_path, job.versions[0])
        if renamed and renamed not in pending:
            if file.new_path is None or job.leaves:
                return stop(job, f"upstream renamed {file.old_path} to {renamed}")
            job = job_for(originals, change, file, path if file.is_copy else renamed, tree.get(renamed))
            return replace(land_file(job), portable=False)
    return land_file(job)


def job_for(originals: Originals, change: Change, file: FileChange, path: str, ours: File | None) -> Job:
    blob = originals.tree.id_of(ours) if ours else ""
    is_old, is_new = (bool(named and blob.startswith(named)) for named in (file.old_blob, file.new_blob))
    versions = originals.versions(change, file, ours)
    return Job(file, path, ours, versions, is_old, is_new and not is_old, _leaves(file))


def land_file(job: Job) -> FileResult:
    if job.change.new_path is None:
        return _delete(job)
    if job.change.old_path is None:
        return _create(job)
    return _edit(job, job.ours) if job.ours else stop(job, NO_SUCH_FILE)


def stop(job: Job, problem: str) -> FileResult:
    return FileResult(job, job.ours, Step.THREE_WAY, problem)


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
        return _merge(replace(job, change=replace(job.change, hunks=())), job.ours)
    return stop(job, "upstream has another file of this name")


def _delete(job: Job) -> FileResult:
    if job.ours is None:
        return FileResult(job, None, Step.UPSTREAM)
    old = job.versions[0] if job.versions else b"".join(line for h in job.change.hunks for line in h.before)
    if job.is_old or _loosely(old) == _loosely(job.ours.content):
        return FileResult(job, None, Step.THREE_WAY)
    return stop(job, "the patch deletes this file, but upstream has changed it")


def _edit(job: Job, ours: File) -> FileResult:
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
    return _merge(job, File(mode, ours.content))


def _whole_versions(change: FileChange, ours: File) -> tuple[bytes | None, bytes | None]:
    """What the patch alone shows of the file before and after: all of a link, the result of a binary."""
    if not is_regular(ours.mode) and change.hunks:
        return b"".join(change.hunks[0].before), b"".join(change.hunks[0].after)
    return None, change.binary_literal


def _loosely(content: bytes) -> list[bytes]:
    return [content] if is_binary(content) else [line.rstrip() for line in split_lines(content)]


def lines_to_merge(job: Job, ours: File) -> tuple[bytes, bytes, Versions | None, tuple[Hunk, ...]]:
    """A byte order mark, and what is left of upstream's file, the patch's versions and its hunks.

    The mark belongs to the file and not to its first line, unless the patch itself adds or removes it.
    """
    versions, hunks = job.versions, job.change.hunks
    first = [b"".join(side) for hunk in hunks[:1] for side in (hunk.before, hunk.after)]
    if len({side.startswith(BOM_UTF8) for side in versions or first}) > 1:
        return b"", ours.content, versions, hunks
    bare = (
        replace(hunk, lines=tuple(line[:1] + line[1:].removeprefix(BOM_UTF8) for line in hunk.lines))
        if hunk.old_start <= 1
        else hunk
        for hunk in hunks
    )
    return (
        BOM_UTF8 * ours.content.startswith(BOM_UTF8),
        ours.content.removeprefix(BOM_UTF8),
        versions and (versions[0].removeprefix(BOM_UTF8), versions[1].removeprefix(BOM_UTF8)),
        tuple(bare),
    )


def _merge(job: Job, ours: File) -> FileResult:
    """A fit comes first, so that the result is the same on a machine that lacks the patch's base."""
    mark, content, versions, hunks = lines_to_merge(job, ours)
    lines = split_lines(content)
    fits = find_fits(lines, hunks)
    fitted = apply_fits(lines, hunks, fits) if hunks else None
    step, problem = Step.THREE_WAY if versions else Step.CONTEXT, ""
    if fitted is not None and any(each[0].done for each in fits):
        step = Step.UPSTREAM
    if versions and (fitted is None or has_look_alike(split_lines(versions[0]), hunks)):
        merged, is_clean = merge_with_git(content, *versions)
        if fitted is not None and (not is_clean or merged != fitted):
            problem = "its context fits another place than the one that its base shows"
        elif not is_clean:
            problem = "upstream changed the same lines in another way"
        content = merged
    elif fitted is None:
        problem = _misfit(hunks, fits)
    else:
        content = fitted
    is_portable = fitted is not None and not problem
    return FileResult(job, File(ours.mode, mark + content), step, problem, is_portable, is_merged=True)


def _misfit(hunks: Sequence[Hunk], fits: Sequence[list[Fit]]) -> str:
    for hunk, places in zip(hunks, fits, strict=True):
        if len(places) != 1:
            lines = ", ".join(str(fit.start + 1) for fit in places)
            where = f"several places (lines {lines})" if places else "nowhere"
            return f"the hunk for line {hunk.old_start} fits {where}"
    return "two of its hunks fit the same lines"


def merge_with_git(ours: bytes, base: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """The merged file, and whether it is free of conflicts."""
    if ours == base:
        return theirs, True
    lines = split_lines(ours)
    old, new = (
        b"".join(in_endings_of(lines, split_lines(base), split_lines(each))) for each in (base, theirs)
    )
    with TemporaryDirectory() as folder:
        for name, content in (("upstream", ours), ("base", old), ("patch", new)):
            Path(folder, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", "--diff3", "upstream", "base", "patch"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": os.devnull}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
    return done.stdout if 0 <= done.returncode < 128 else ours, done.returncode == 0


def _with_room(tree: Tree, result: FileResult, files: Mapping[str, File | None]) -> FileResult:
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


def _leaves(file: FileChange) -> str | None:
    return None if file.is_copy or file.new_path in (None, file.old_path) else file.old_path


def _context_gives(job: Job, ours: File, content: bytes) -> bool:
    lines, hunks = split_lines(ours.content), job.change.hunks
    return bool(hunks) and apply_fits(lines, hunks, find_fits(lines, hunks)) == content
