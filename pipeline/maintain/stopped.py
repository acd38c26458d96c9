"""The work tree in which a conflict waits for a person, and the ways to go on from there."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from pipeline.maintain import progress as progress_file
from pipeline.maintain.matching import file_with_markers
from pipeline.maintain.progress import Importing, Progress, Stop, digests
from pipeline.maintain.worktree import WORK, WorkTree, remove_folder
from pipeline.patching.changes import Change
from pipeline.patching.landing import Landed, change_from_commit, land
from pipeline.project.loading import Project
from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.files import key_of
from pipeline.support.git import Repository

_GO_ON = "then run the command with --continue."

AnyProgress = TypeVar("AnyProgress", bound=Progress)


@dataclass(frozen=True)
class Answer:
    """Without `skip`, the work tree is the conflict's resolution."""

    skip: bool = False
    reason: str = ""
    accept_suggestions: bool = False


def tree_of_conflict(project: Project) -> WorkTree:
    return WorkTree(project.root / WORK / "rebase")


def make_room(project: Project) -> bool:
    """Give up a stopped import that nobody has begun to resolve. Returns whether work/rebase is free now."""
    if not progress_file.exists(project):
        return True
    try:
        progress = progress_file.load(project)
    except BadInput:
        return False
    if not isinstance(progress, Importing) or progress.skipped or progress.by_hand:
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
    project: Project, progress: Progress, shared: Repository, parent: str, change: Change, landed: Landed
) -> Path:
    progress = replace(progress, stop=None)
    progress_file.save(project, progress)
    stop = _lay_out(project, shared, parent, change, landed)
    by_hand = {name: commit for name, commit in progress.by_hand.items() if name != stop.name}
    stopped_on = progress.stopped_on | {stop.name: digests(change)}
    progress_file.save(project, replace(progress, stop=stop, by_hand=by_hand, stopped_on=stopped_on))
    return tree_of_conflict(project).folder


def with_answer(
    project: Project,
    progress: AnyProgress,
    answer: Answer,
    shared: Repository,
    land_again: Callable[[], object],
) -> AnyProgress:
    """`land_again` brings back the commit under the conflict, where the home folder was cleaned."""
    progress = replace(progress, accept_suggestions=progress.accept_suggestions or answer.accept_suggestions)
    stop, tree = progress.stop, tree_of_conflict(project)
    if stop and answer.skip:
        reasons = progress.reasons | ({stop.name: answer.reason} if answer.reason else {})
        return replace(progress, skipped=(*progress.skipped, stop.name), reasons=reasons, stop=None)
    if not stop or not tree.exists:
        return progress
    if shared.find(stop.parent) is None:
        tree.connect(shared)
        tree.hand_over_own_objects(shared)
        land_again()
    if resolved := _take_resolution(project, shared, stop):
        progress = replace(progress, by_hand=progress.by_hand | {stop.name: resolved}, stop=None)
    else:
        warn(f"Git has discarded {stop.name}, so its conflict starts over. --skip leaves it out.")
    progress_file.save(project, progress)
    return progress


def _lay_out(project: Project, shared: Repository, parent: str, change: Change, landed: Landed) -> Stop:
    """Check out `parent` with the conflict on top, as git itself would leave it. A suggestion is staged."""
    tree = tree_of_conflict(project)
    tree.connect(shared)
    for marker in ("index.lock", "HEAD.lock"):  # from a killed run
        (tree.repo.git_dir / marker).unlink(missing_ok=True)
    tree.check_out("rebase", parent)
    tree.write({edit.path: edit for edit in landed.edits})
    paths = [conflict.path for conflict in landed.conflicts if not conflict.suggested]
    tree.set_index([line for path in paths for line in _stages(shared, parent, change, path)])
    left = {path: _digest(tree.folder / path) for path in paths}
    return Stop(landed.name, parent, left, not paths and not landed.edits, _index_digest(tree))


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
    if untouched := [path for path in unmerged if stop.left.get(path) == _digest(tree.folder / path)]:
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
    was_resolved = unmerged or stop.suggests_nothing or tree.repo.run("ls-files", "--resolve-undo")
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
    for landed in land(shared, stop.parent, [change], strict=True).conflicts:
        raise Conflict(f"That resolution cannot be used: {landed.reason}.", f"Correct it, {_GO_ON}")


def _stages(shared: Repository, parent: str, change: Change, path: str) -> list[str]:
    """Index entries that make `git status`, `git diff` and merge tools see the conflict."""
    ours = shared.text("ls-tree", "-z", parent, "--", f":(literal){path}").partition("\t")[0].split()
    file = next((file for file in change.files if path in (file.new_path, file.old_path)), None)
    mode = ours[0] if ours and ours[1] != "tree" else "100644"
    sides = {2: ours[2] if ours and ours[1] != "tree" else None}
    if file and mode != "160000":
        sides |= {
            n: blob and shared.find(blob, "blob") for n, blob in ((1, file.old_blob), (3, file.new_blob))
        }
    if not any(sides.values()):
        sides[1] = shared.text("hash-object", "-w", "--stdin")
    return [
        f"0 {'0' * 40}\t{path}",
        *(f"{mode} {blob} {n}\t{path}" for n, blob in sorted(sides.items()) if blob),
    ]


def _digest(path: Path) -> str:
    if path.is_symlink():
        return os.readlink(path)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
