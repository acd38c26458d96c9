"""The work tree in which a conflict waits for a person, and the ways to go on from there."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from pipeline.maintain.edit.matching import file_with_markers
from pipeline.maintain.stop import progress as progress_file
from pipeline.maintain.stop.choosing import NO_WISHES, Wishes
from pipeline.maintain.stop.progress import Importing, Progress, Stop, digests
from pipeline.maintain.worktree import WORK, WorkTree, remove_folder
from pipeline.patching.changes import Change
from pipeline.patching.land.commits import change_from_commit
from pipeline.patching.land.results import FileConflict, PatchResult
from pipeline.patching.resolve.syntax import breaks_syntax
from pipeline.project.loading import Project
from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.files import key_of
from pipeline.support.git import Repository

_GO_ON = "then run the command with --continue."

AnyProgress = TypeVar("AnyProgress", bound=Progress)


@dataclass(frozen=True)
class Answer:
    """Without `skip`, `back` or a choice to take, the work tree is the conflict's resolution."""

    skip: bool = False
    reason: str = ""
    wishes: Wishes = NO_WISHES
    back: bool = False


def tree_of_conflict(project: Project) -> WorkTree:
    return WorkTree(project.root / WORK / "rebase")


def free_for_new_stop(project: Project) -> bool:
    """Give up a stopped import that nobody has begun to resolve. Returns whether work/rebase is free now."""
    if not progress_file.exists(project):
        return True
    try:
        progress = progress_file.load(project)
    except BadInput:
        return False
    if not isinstance(progress, Importing) or progress.answered:
        return False
    tree = tree_of_conflict(project)
    if progress.stop and tree.exists and not _is_as_laid_out(tree, progress.stop):
        return False
    say(f"Giving up the stopped import into {progress.set}, in which nothing was resolved")
    forget(project)
    return True


def forget(project: Project) -> None:
    remove_folder(tree_of_conflict(project).folder)
    progress_file.delete(project)


def stop_at(
    project: Project,
    progress: Progress,
    shared: Repository,
    parent: str,
    change: Change,
    result: PatchResult,
    history: Repository | None = None,
) -> Path:
    """`history` has the commits behind a base that came without them."""
    progress = replace(progress, stop=None)
    progress_file.save(project, progress)
    tree = tree_of_conflict(project)
    tree.connect(shared, history)
    stop = _lay_out(tree, parent, result)
    progress = _without_answer(progress, stop.name)
    progress_file.save(
        project, replace(progress, stop=stop, stopped_on=progress.stopped_on | {stop.name: digests(change)})
    )
    return tree.folder


def _without_answer(progress: AnyProgress, name: str) -> AnyProgress:
    skipped, answered = (
        tuple(each for each in names if each != name) for names in (progress.skipped, progress.answered)
    )
    tables = {key: dict(getattr(progress, key)) for key in ("reasons", "by_hand", "chosen")}
    for table in tables.values():
        table.pop(name, None)
    return replace(progress, skipped=skipped, answered=answered, **tables)


def with_answer(
    project: Project,
    progress: AnyProgress,
    answer: Answer,
    shared: Repository,
    land_again: Callable[[], object],
) -> AnyProgress:
    """`land_again` brings back the commit under the conflict, where the home folder was cleaned."""
    old, new = progress.wishes, answer.wishes
    accepts = old.accept_suggestions or new.accept_suggestions
    progress = replace(
        progress, wishes=Wishes(accept_suggestions=accepts, take=new.take, command=new.command or old.command)
    )
    stop, tree = progress.stop, tree_of_conflict(project)
    if stop and answer.skip:
        reasons = progress.reasons | ({stop.name: answer.reason} if answer.reason else {})
        skipped, answered = (*progress.skipped, stop.name), (*progress.answered, stop.name)
        return replace(progress, skipped=skipped, answered=answered, reasons=reasons, stop=None)
    if answer.back or new.take or new.command:
        if (
            not stop
            or not tree.exists
            or _is_as_laid_out(tree, stop)
            or not (tree.uncommitted() or tree.untracked())
        ):
            return _one_step_back(progress, shared) if answer.back else progress
        if answer.back or new.take:
            raise BadInput(
                f"That would undo your edits in {tree.folder}.",
                "Use them with --continue alone, or discard them first with `git reset --hard` there.",
            )
    if not stop or not tree.exists:
        return progress
    if shared.find(stop.parent) is None:
        tree.connect(shared)
        tree.hand_over_own_objects(shared)
        land_again()
    if resolved := _take_resolution(project, shared, stop):
        progress = replace(
            progress,
            by_hand=progress.by_hand | {stop.name: resolved},
            answered=(*progress.answered, stop.name),
            stop=None,
        )
    else:
        warn(f"Git has discarded {stop.name}, so its conflict starts over. --skip leaves it out.")
    progress_file.save(project, progress)
    return progress


def _one_step_back(progress: AnyProgress, shared: Repository) -> AnyProgress:
    if not progress.answered:
        raise BadInput("No stop has been decided yet.", "--abort gives up.")
    name = progress.answered[-1]
    if resolved := progress.by_hand.get(name):
        say(f"This shows your earlier resolution of {name}: git --git-dir={shared.git_dir} show {resolved}")
    return _without_answer(progress, name)


def _lay_out(tree: WorkTree, parent: str, result: PatchResult) -> Stop:
    """Check out `parent` with the conflict on top, as git would leave it. A suggestion has no markers."""
    for marker in ("index.lock", "HEAD.lock"):  # from a killed run
        (tree.repo.git_dir / marker).unlink(missing_ok=True)
    tree.check_out("rebase", parent)
    suggestion = result.suggestion if result.suggestion and result.suggestion.edits else None
    tree.write({edit.path: edit for edit in (suggestion or result).edits})
    tree.set_index([line for each in result.conflicts for line in _stages(tree, parent, each)])
    left = {each.path: _digest(tree.folder / each.path) for each in result.conflicts}
    own = {edit.path: edit.content for edit in result.edits if edit.content}
    own |= {each.path: each.versions[1] if each.versions else b"" for each in result.conflicts}
    unsound = tuple(path for path, content in own.items() if breaks_syntax(path, content, []))
    return Stop(result.name, parent, left, _index_digest(tree), suggestion is not None, unsound)


def _is_as_laid_out(tree: WorkTree, stop: Stop) -> bool:
    if _index_digest(tree) != stop.index or tree.untracked():
        return False
    differing = tree.repo.attempt("diff", "-z", "--name-only")  # fails if the home folder was cleaned
    paths = filter(None, os.fsdecode(differing.stdout).split("\0"))
    return not differing.returncode and all(stop.left.get(p) == _digest(tree.folder / p) for p in paths)


def _index_digest(tree: WorkTree) -> str:
    return key_of(tree.repo.text("ls-files", "--stage"))


def _take_resolution(project: Project, shared: Repository, stop: Stop) -> str | None:
    """The work tree as a commit on the stop's parent, in the shared repository; None if git has reset it."""
    tree = tree_of_conflict(project)
    tree.connect(shared)
    unmerged = tree.names("diff-files", "-z", "--name-only", "--diff-filter=U")
    untouched = [path for path in unmerged if stop.left.get(path) == _digest(tree.folder / path)]
    if untouched and not stop.is_suggestion:
        raise Conflict(
            f"Not resolved yet, in {tree.folder}: {', '.join(untouched)}.",
            f"Edit each, or accept it as it is with `git add` or `git rm`, {_GO_ON}",
        )
    if untracked := tree.untracked():
        raise Conflict(
            f"New in {tree.folder}, but not added: {', '.join(untracked)}.",
            f"`git add` or delete each, {_GO_ON}",
        )
    copy = tree.repo.git_dir / "index.torchfork"  # a refusal must leave the user's index as it was
    copy.write_bytes((tree.repo.git_dir / "index").read_bytes())
    os.utime(copy, ns=(1, 1))  # older than every file, so that git trusts no cached time
    tree.repo.run("add", "--update", env={"GIT_INDEX_FILE": str(copy)})
    content = tree.repo.text("write-tree", env={"GIT_INDEX_FILE": str(copy)})
    was_resolved = unmerged or tree.repo.run("ls-files", "--resolve-undo")
    if content == tree.repo.resolve(stop.parent, "tree") and not was_resolved:
        return None
    commit = tree.repo.commit_tree(content, [stop.parent], stop.name)
    tree.hand_over(shared, commit, stop.parent)
    _require_sound(shared, stop, commit)
    return commit


def _require_sound(shared: Repository, stop: Stop, commit: str) -> None:
    change = change_from_commit(shared, commit)
    if path := file_with_markers(shared, change.files):
        raise Conflict(f"{path} still has conflict markers.", f"Resolve them, {_GO_ON}")
    for file in change.files:
        old, new = (shared.read(blob) if blob else None for blob in (file.old_blob, file.new_blob))
        if old and new and file.path not in stop.unsound and breaks_syntax(file.path, new, [old]):
            raise Conflict(f"{file.path} was sound, and no longer parses.", f"Correct it, {_GO_ON}")


def _stages(tree: WorkTree, parent: str, conflict: FileConflict) -> list[str]:
    """Index entries that make `git status`, `git diff` and merge tools see the conflict."""
    path = conflict.path
    ours = tree.repo.text("ls-tree", "-z", parent, "--", f":(literal){path}").partition("\t")[0].split()
    mode = ours[0] if ours and ours[1] != "tree" else "100644"
    sides = {2: ours[2] if ours and ours[1] != "tree" else None}
    if conflict.versions and mode != "160000":
        sides |= {
            n: tree.blob(content) for n, content in zip((1, 3), conflict.versions, strict=True) if content
        }
    if not any(sides.values()):
        sides[1] = tree.blob(b"")
    return [
        f"0 {'0' * 40}\t{path}",
        *(f"{mode} {blob} {n}\t{path}" for n, blob in sorted(sides.items()) if blob),
    ]


def _digest(path: Path) -> str:
    if path.is_symlink():
        return os.readlink(path)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
