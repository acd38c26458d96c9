"""Ordinary git work trees under the project's `work/`."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.patching.land.results import FileEdit
from pipeline.project.loading import Project
from pipeline.support.files import write_atomically
from pipeline.support.git import Repository

WORK = "work"

_LITTER = "*.orig\n*.rej\n*~\n.*.sw?\n.DS_Store\n"
_UNFINISHED = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


def work_folder(project: Project) -> Path:
    folder = project.root / WORK
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", "*\n")
    return folder


@dataclass(frozen=True)
class WorkTree:
    folder: Path

    @property
    def repo(self) -> Repository:
        return Repository(self.folder / ".git", self.folder)

    @property
    def exists(self) -> bool:
        return (self.folder / ".git/HEAD").exists()

    def connect(self, shared: Repository, history: Repository | None = None) -> None:
        """Make the repository if need be. The shared one may have moved or grown since the last run.

        With `history`, `git log` and `git blame` see past the commits at which the shared one is cut off.
        """
        git_dir, common = self.repo.git_dir, Path(shared.api.common_dir)
        if not self.exists:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.repo.run("init", "--quiet", "--template=", "--initial-branch=main")
            self.repo.attempt("config", "--unset", "core.worktree")  # so that the project can be moved
            self.repo.run("config", "merge.conflictStyle", "diff3")
            write_atomically(git_dir / "info/exclude", _LITTER)
        write_atomically(git_dir / "objects/info/alternates", os.fsencode(common / "objects") + b"\n")
        for name in ("shallow", "info/attributes"):
            texts = (file.read_text() for file in (git_dir / name, common / name) if file.exists())
            if lines := dict.fromkeys(line for text in texts for line in text.splitlines(keepends=True)):
                write_atomically(git_dir / name, "".join(lines))
        if history:
            self._borrow_history(history)

    def _borrow_history(self, history: Repository) -> None:
        git_dir, other = self.repo.git_dir, Path(history.api.common_dir)
        alternates = git_dir / "objects/info/alternates"
        write_atomically(alternates, alternates.read_bytes() + os.fsencode(other / "objects") + b"\n")
        own, theirs = (
            file.read_text().split() if file.exists() else []
            for file in (git_dir / "shallow", other / "shallow")
        )
        edges = dict.fromkeys([*(commit for commit in own if not history.find(commit)), *theirs])
        write_atomically(git_dir / "shallow", "".join(f"{commit}\n" for commit in edges))

    @property
    def is_connected(self) -> bool:
        return (self.repo.git_dir / "objects/info/alternates").exists()

    def disconnect(self) -> None:
        """Copy what it has borrowed. The home folder is a cache, and people's commits must outlive it."""
        self.repo.run("repack", "--quiet", "-a", "-d", "--window=0")
        (self.repo.git_dir / "objects/info/alternates").unlink()

    def check_out(self, branch: str, commit: str) -> None:
        self.repo.run("checkout", "--quiet", "--force", "-B", branch, commit)

    def write(self, edits: Mapping[str, FileEdit]) -> None:
        """Through the index, so that git deals with links, modes and folders."""
        self.set_index([self.index_line(edit) for edit in edits.values()])
        tree = self.repo.text("write-tree")
        self.repo.run("read-tree", "--reset", "HEAD")
        self.repo.run("read-tree", "--reset", "-u", tree)

    def index_line(self, edit: FileEdit) -> str:
        if edit.content is None:
            return f"0 {'0' * 40}\t{edit.path}"
        if edit.mode == "160000":
            return f"160000 {edit.content.decode()}\t{edit.path}"
        return f"{edit.mode} {self.blob(edit.content)}\t{edit.path}"

    def blob(self, content: bytes) -> str:
        return self.repo.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)

    def set_index(self, lines: list[str]) -> None:
        self.repo.run(
            "update-index", "-z", "--index-info", stdin=os.fsencode("".join(f"{line}\0" for line in lines))
        )

    def names(self, *arguments: str) -> list[str]:
        return list(dict.fromkeys(filter(None, self.repo.text(*arguments).split("\0"))))

    def untracked(self) -> list[str]:
        return self.names("ls-files", "-z", "--others", "--exclude-standard")

    def uncommitted(self) -> list[str]:
        status = self.names(
            "status", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty"
        )
        return [entry[3:] for entry in status]

    def is_busy(self) -> bool:
        return any((self.repo.git_dir / name).exists() for name in _UNFINISHED)

    def hand_over(self, shared: Repository, tip: str, known: str) -> None:
        """Copy what `tip` adds to `known` into the shared repository."""
        revisions = f"{tip}\n^{known}\n".encode()
        pack = self.repo.run("pack-objects", "--quiet", "--revs", "--local", "--stdout", stdin=revisions)
        shared.run("unpack-objects", "-q", stdin=pack)

    def hand_over_own_objects(self, shared: Repository) -> None:
        """All that was made here, for a shared repository that has lost it."""
        names = "".join(f"{file.parent.name}{file.name}\n" for file in self.repo.git_dir.glob("objects/??/*"))
        pack = self.repo.run("pack-objects", "--quiet", "--stdout", stdin=names.encode())
        shared.run("unpack-objects", "-q", stdin=pack)


def remove_folder(folder: Path) -> None:
    """Moved aside first, so that a kill leaves all of it or none."""
    if folder.exists():
        if Path.cwd().is_relative_to(folder):
            os.chdir(folder.parent)
        grave = Path(tempfile.mkdtemp(dir=folder.parent, prefix=".removing-"))
        folder.rename(grave / "folder")
        for leftover in folder.parent.glob(".removing-*"):
            shutil.rmtree(leftover, ignore_errors=True)
