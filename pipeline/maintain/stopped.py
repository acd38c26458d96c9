"""A rebase that waits for a person: what was decided so far, and the work tree with the conflict."""

import hashlib
import json
import os
from pathlib import Path
from typing import Literal

import msgspec

from pipeline.maintain.matching import file_with_markers
from pipeline.maintain.target import Move
from pipeline.maintain.worktree import WORK, WorkTree, remove_folder, work_folder
from pipeline.patching.changes import Change
from pipeline.patching.landing import Landed, change_from_commit, land
from pipeline.project.document import Section
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.files import write_json
from pipeline.support.git import Repository

_GO_ON = "then run `torchfork rebase --continue`."


class Stop(Section, frozen=True):
    name: str
    parent: str
    left: dict[str, str]  # each conflicted path, with a digest of what was written there
    suggests_nothing: bool = False  # so a work tree without changes accepts the suggestion


class Progress(Section, frozen=True):
    format: Literal[1]
    move: Move
    skipped: tuple[str, ...] = ()
    by_hand: dict[str, str] = msgspec.field(default_factory=dict)
    stop: Stop | None = None
    accept_suggestions: bool = False


def tree_of_conflict(project: Project) -> WorkTree:
    return WorkTree(project.root / WORK / "rebase")


def in_progress(project: Project) -> bool:
    return _file(project).exists()


def load(project: Project) -> Progress:
    if not in_progress(project):
        raise BadInput("No rebase is in progress.", "Start one with `torchfork rebase --line L --onto REF`.")
    try:
        return msgspec.convert(json.loads(_file(project).read_bytes()), Progress)
    except (ValueError, msgspec.MsgspecError) as error:
        raise BadInput(
            f"{_file(project)} cannot be read: {error}.", "Run `torchfork rebase --abort` and start again."
        ) from error


def save(project: Project, progress: Progress) -> None:
    work_folder(project)
    write_json(_file(project), msgspec.to_builtins(progress))


def forget(project: Project) -> None:
    remove_folder(tree_of_conflict(project).folder)
    _file(project).unlink(missing_ok=True)


def lay_out(project: Project, shared: Repository, parent: str, change: Change, landed: Landed) -> Stop:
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
    return Stop(landed.name, parent, left, suggests_nothing=not paths and not landed.edits)


def take_resolution(project: Project, shared: Repository, stop: Stop) -> str | None:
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


def _file(project: Project) -> Path:
    return project.root / WORK / "rebase.json"
