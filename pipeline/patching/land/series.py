"""Landing a list of changes on a commit, in the object database. No ref, index or work tree is touched."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.patching.changes import Change
from pipeline.patching.land.diff import hunks_between, show, split_lines
from pipeline.patching.land.files import FileResult, Job, changed_files, land_files
from pipeline.patching.land.history import History, with_causes
from pipeline.patching.land.originals import Originals
from pipeline.patching.land.records import replay
from pipeline.patching.land.results import (
    NOT_REACHED,
    Clue,
    Difference,
    FileConflict,
    FileEdit,
    Landing,
    PatchResult,
    Status,
    Step,
    UpstreamCommit,
)
from pipeline.patching.land.tree import GITLINK, File, Tree
from pipeline.support.fast_import import FastImport, fast_import
from pipeline.support.git import TOOL_IDENTITY, Identity, Repository

REASONS = {
    Step.UPSTREAM: "upstream already has part of it",
    Step.RECORDED: "a recorded resolution was replayed",
    Step.STYLE: "upstream changed white space, quotes or line wrapping",
    Step.ADJACENT: "upstream changed neighbouring lines",
    Step.TOKENS: "upstream changed other parts of the same lines",
}
_COMMITTED = (Status.APPLIED, Status.RESOLVED)
_EXCERPT_LINES = 60
_MARKED = re.compile(rb"^<{7} upstream\r?$.*?^>{7} patch\r?\n", re.MULTILINE | re.DOTALL)


# Given a stopped change and the commit under it: its result with one of the choices, or None to stop.
Choose = Callable[[Change, PatchResult, str], PatchResult | None]


@dataclass(frozen=True)
class LandOptions:
    resolutions: Path | None = None
    committer: Identity = TOOL_IDENTITY
    keep_going: bool = False  # pass over a conflict, for previews
    explain: bool = True  # look up the commits behind a conflict or an upstreamed patch
    upstream_commits: Callable[[PatchResult], tuple[UpstreamCommit, ...]] | None = None  # for a shallow base
    choose: Choose | None = None
    history: History | None = None  # where the caller reads it too


DEFAULTS, UNEXPLAINED = LandOptions(), LandOptions(explain=False)


def land_exactly(
    repo: Repository, onto: str, changes: Sequence[Change], options: LandOptions = DEFAULTS
) -> Landing:
    originals = Originals(Tree(repo, repo.resolve(onto)))

    def attempt(change: Change) -> PatchResult:
        recorded = options.resolutions and replay(options.resolutions, originals, change)
        return exact_result(originals.tree, change, recorded or land_files(originals, change))

    return land_each(originals.tree, changes, attempt, options)


def land_each(
    tree: Tree, changes: Sequence[Change], attempt: Callable[[Change], PatchResult], options: LandOptions
) -> Landing:
    """Commit what `attempt` makes of each change, on top of the last."""
    results: list[PatchResult] = []
    commits: list[str] = []
    with fast_import(tree.repo, tree.commit) as writer:
        for change in changes:
            result = attempt(change)
            if result.choices:
                commits += writer.finish()
                parent = commits[-1] if commits else tree.commit
                result = _with_commits_of_choices(writer, change, result, parent, options.committer)
                result = (options.choose and options.choose(change, result, parent)) or result
            if result.status in _COMMITTED:
                _commit(writer, change, result.edits, options.committer)
                tree.update({edit.path: file_of(edit) for edit in result.edits})
                result = replace(result, edits=())
            results.append(result)
            if result.status == Status.CONFLICT and not options.keep_going:
                break
        commits += writer.finish()
    patches = _explained(tree, zip(changes, results, strict=False), commits, options)
    patches += [PatchResult(c.name, Status.SKIPPED, reason=NOT_REACHED) for c in changes[len(results) :]]
    last_good = commits[-1] if commits else tree.commit
    stopped = any(patch.status == Status.CONFLICT for patch in patches)
    return Landing(tree.commit, None if stopped else last_good, last_good, tuple(patches))


def exact_result(tree: Tree, change: Change, results: Sequence[FileResult]) -> PatchResult:
    edits = edits_of(changed_files(tree, results))
    if stopped := [each for each in results if each.problem]:
        conflicts = (
            FileConflict(r.job.path, r.problem, _excerpt(r), versions=r.job.versions) for r in stopped
        )
        lines = {line for each in stopped for line in _lines_that_upstream_lacks(each.job)}
        return conflict(change, tuple(conflicts), edits, clue_of(stopped, lines))
    portable = all(each.portable for each in results)
    if not edits:
        reason = "upstream has every line of it" if change.files else "it changes no file"
        clue = clue_of(results, {line for each in results for line in _changed_lines(each.job)})
        return PatchResult(
            change.name, Status.UPSTREAMED, Step.UPSTREAM, reason, portable=portable, clue=clue
        )
    steps = {each.step for each in results}
    reason = "; ".join(text for step, text in REASONS.items() if step in steps)
    return PatchResult(
        change.name,
        Status.RESOLVED if reason else Status.APPLIED,
        max(steps, key=list(Step).index),
        reason,
        portable=portable,
        differences=tuple(difference(each.job, each.file) for each in results if each.step in REASONS),
        edits=edits,
    )


def conflict(
    change: Change, conflicts: tuple[FileConflict, ...], edits: tuple[FileEdit, ...], clue: Clue
) -> PatchResult:
    reason = "; ".join(f"{each.path}: {each.reason}" for each in conflicts)
    result = PatchResult(change.name, Status.CONFLICT, None, reason, conflicts=conflicts, edits=edits)
    return replace(result, clue=clue, message=change.message.decode(errors="replace").strip())


def edits_of(files: Mapping[str, File | None]) -> tuple[FileEdit, ...]:
    return tuple(FileEdit(path, *(file or (None, None))) for path, file in files.items())


def file_of(edit: FileEdit) -> File | None:
    return None if edit.mode is None or edit.content is None else File(edit.mode, edit.content)


def difference(job: Job, file: File | None) -> Difference:
    original = job.change.hunks or (hunks_between(*job.versions) if job.versions else ())
    landed = hunks_between(*(each.content if each else b"" for each in (job.ours, file)))
    return Difference(job.path, job.change.old_path or job.path, show(original), show(landed))


def clue_of(results: Iterable[FileResult], lines: Iterable[bytes]) -> Clue:
    paths = (path for each in results for path in (each.job.path, each.job.change.old_path) if path)
    return Clue(tuple(dict.fromkeys(paths)), frozenset(map(bytes.strip, lines)))


def shortened(text: str) -> str:
    lines = text.splitlines()
    more = [f"... and {len(lines) - _EXCERPT_LINES} more lines"] if len(lines) > _EXCERPT_LINES else []
    return "\n".join(lines[:_EXCERPT_LINES] + more)


def _excerpt(result: FileResult) -> str:
    marked = _MARKED.findall(result.file.content) if result.file and result.is_merged else []
    return shortened(b"".join(marked).decode(errors="replace"))


def _changed_lines(job: Job) -> set[bytes]:
    if job.change.hunks:
        return {line for hunk in job.change.hunks for line in (*hunk.added, *hunk.removed)}
    old, new = job.versions or (b"", b"")
    return set(split_lines(old)) ^ set(split_lines(new))


def _lines_that_upstream_lacks(job: Job) -> set[bytes]:
    if job.ours is None:
        return set()
    hunks = job.change.hunks or (hunks_between(*job.versions) if job.versions else ())
    return {line for hunk in hunks for line in hunk.before}.difference(split_lines(job.ours.content))


def _with_commits_of_choices(
    writer: FastImport, change: Change, result: PatchResult, parent: str, committer: Identity
) -> PatchResult:
    for choice in result.choices:
        if choice.edits:
            writer.start_from(parent)
            _commit(writer, change, choice.edits, committer)
    commits = iter(writer.finish())
    writer.start_from(parent)
    choices = (replace(each, commit=next(commits) if each.edits else parent) for each in result.choices)
    return replace(result, choices=tuple(choices))


def _explained(
    tree: Tree, tried: Iterable[tuple[Change, PatchResult]], commits: list[str], options: LandOptions
) -> list[PatchResult]:
    """Each result with its commit, or with the commits that explain why it has none."""
    history, tip, ids = options.history or History(tree.repo), tree.commit, iter(commits)
    patches, names = [], dict[str, str]()
    for change, result in tried:
        if result.status in _COMMITTED:
            tip = next(ids)
            names[tip], result = change.name, replace(result, commit=tip)
        elif options.explain:
            found = history.behind(result, tip, change.base)
            own = history.own | names
            if result.conflicts and options.upstream_commits and all(each.id in own for each in found):
                found += options.upstream_commits(result)
            result = with_causes(result, found, own)
        patches.append(result)
    return patches


def _commit(writer: FastImport, change: Change, edits: Iterable[FileEdit], committer: Identity) -> None:
    def stored(file: File) -> tuple[str, str]:
        return file.mode, file.content.decode() if file.mode == GITLINK else writer.blob(file.content)

    entries = {edit.path: stored(file) if (file := file_of(edit)) else None for edit in edits}
    message = change.message.replace(b"\0", b"").rstrip(b"\n") or os.fsencode(change.name)
    writer.commit(message + b"\n", entries, change.author or TOOL_IDENTITY, committer)
