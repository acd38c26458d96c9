"""A line's patches as a git branch, a commit each, for `edit` and `export`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from pipeline.fork.series import Fork
from pipeline.maintain.forks import Forks, Layer
from pipeline.maintain.worktree import WORK, WorkTree, work_folder
from pipeline.patching.patchfile import read_commit
from pipeline.project.document import Section
from pipeline.project.draft import drafting
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput
from pipeline.support.fast_import import fast_import
from pipeline.support.files import write_json

BRANCH = "patches"
TRAILER = "Torchfork-Patch"

_TRAILER_LINE = re.compile(
    rf"(?:^\n)?^{TRAILER}:[ \t]*(.*?)[ \t]*(?:\n\Z|\Z)|^{TRAILER}:[ \t]*(.*?)[ \t]*\n", re.M
)


class Opened(Section, frozen=True):
    """What a work tree was last in step with."""

    format: Literal[1]
    line: str
    submodule: str
    after_hipify: bool
    fork_tip: str  # of the layer, as the patch files gave it
    branch_tip: str
    exporting: tuple[str, str] | None = None  # both tips, as they are once an export has written its files

    @property
    def layer(self) -> Layer:
        return Layer(self.submodule, self.after_hipify)


@dataclass(frozen=True)
class Branch:
    line: str
    folder: Path
    base: str
    commit: str
    patches: tuple[str, ...]
    kept_as: str | None = None  # the branch that now holds earlier work
    has_edits: bool = False


def tree_for(project: Project, line: str, layer: Layer) -> WorkTree:
    suffix = "after-hipify" if layer.after_hipify else layer.submodule.replace("/", "-")
    return WorkTree(project.root / WORK / "-".join(filter(None, ("edit", line, suffix))))


def read_opened(tree: WorkTree, fork_tip: str = "") -> Opened | None:
    """`fork_tip` tells whether an export that was killed had written its files."""
    try:
        opened = msgspec.json.decode(_file(tree).read_bytes(), type=Opened)
    except (OSError, msgspec.MsgspecError):
        return None
    if opened.exporting and opened.exporting[0] == fork_tip:
        return replace(opened, fork_tip=fork_tip, branch_tip=opened.exporting[1], exporting=None)
    return opened


def write_opened(tree: WorkTree, opened: Opened) -> None:
    write_json(_file(tree), opened)


def opened_here(project: Project) -> Opened | None:
    """The state of the work tree that the current folder is in."""
    inside = (folder for folder in (Path.cwd(), *Path.cwd().parents) if folder.parent == project.root / WORK)
    return next((read_opened(WorkTree(folder)) for folder in inside), None)


def split_trailer(message: str) -> tuple[str, list[str]]:
    """The message without our trailers, and the patches that they name."""
    names = [last or inner for last, inner in _TRAILER_LINE.findall(message)]
    return _TRAILER_LINE.sub("", message), names


def open_branch(project: Project, line: str, layer: Layer, restart: bool = False) -> Branch:
    project.require_writable()
    with drafting(project) as draft:
        fork = Forks(draft).make(line)
        fork.require_commit()
        base, tip, commits = layer.base(fork), layer.tip(fork), layer.commits(fork)
        work_folder(project)
        tree = tree_for(project, line, layer)
        opened = read_opened(tree, tip)
        if (
            not tree.exists
            and tree.folder.exists()
            and any(path.name != ".git" for path in tree.folder.iterdir())
        ):
            raise BadInput(f"{tree.folder} exists and is no git work tree.", "Move it away.")
        if not tree.exists or tree.is_connected:
            tree.connect(fork.repo)
        head = tree.repo.find("HEAD")
        dirty = bool(head) and (tree.is_busy() or bool(tree.uncommitted()))
        has_edits = dirty or tree.repo.find(BRANCH) not in (None, opened and opened.branch_tip)
        if head and opened and opened.fork_tip == tip and not restart:
            return Branch(line, tree.folder, base, head, tuple(commits), has_edits=has_edits)
        _require_nothing_lost(tree, dirty, has_edits and not restart)
        kept_as = _keep(tree) if has_edits else None
        head = _with_trailers(fork, base, commits)
        tree.connect(fork.repo)
        tree.check_out(BRANCH, head)
        tree.repo.set_ref("refs/tags/base", base)
        tree.disconnect()
        write_opened(tree, Opened(1, line, layer.submodule, layer.after_hipify, tip, head))
        return Branch(line, tree.folder, base, head, tuple(commits), kept_as)


def _require_nothing_lost(tree: WorkTree, dirty: bool, unexported: bool) -> None:
    if dirty:
        raise BadInput(
            f"{tree.folder} has uncommitted or unfinished work.", "Commit it or discard it, then try again."
        )
    if unexported:
        raise BadInput(
            f"The patch files have changed, and {tree.folder} has commits that were never exported.",
            "Add --restart: those commits stay on another branch, from which you can cherry-pick them.",
        )


def _keep(tree: WorkTree) -> str:
    commit = tree.repo.resolve(BRANCH)
    name = f"before-{commit[:8]}"
    tree.repo.set_ref(f"refs/heads/{name}", commit)
    return name


def _with_trailers(fork: Fork, base: str, commits: dict[str, str]) -> str:
    """The same commits, each saying which patch it is. The trailer survives whatever git does to them."""
    with fast_import(fork.repo, base) as writer:
        for name, commit in commits.items():
            text = read_commit(fork.repo, commit)
            tree = (fork.repo.read(commit) or b"").split()[1].decode()
            writer.commit(
                f"{text.message}\n{TRAILER}: {name}\n".encode(), {"": ("040000", tree)}, text.author
            )
        return [base, *writer.finish()][-1]


def _file(tree: WorkTree) -> Path:
    return tree.repo.git_dir / "torchfork.json"
