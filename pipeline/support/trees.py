"""Between git trees and folders, through indexes of our own, so that no checkout of the user's is touched."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline.support.git import Repository


@dataclass(frozen=True)
class Index:
    repo: Repository
    file: Path

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.repo.text(*arguments, stdin=stdin, env={"GIT_INDEX_FILE": str(self.file)})

    def remove(self, path: str) -> None:
        names = filter(None, self.git("ls-files", "-z", "--", f":(literal){path}").split("\0"))
        removals = "".join(f"0 {'0' * 40}\t{name}\0" for name in names)
        self.git("update-index", "-z", "--index-info", stdin=removals.encode(errors="surrogateescape"))

    def graft(self, path: str, tree: str) -> None:
        self.git("read-tree", "-i", f"--prefix={path}/", tree)

    def tree(self) -> str:
        return self.git("write-tree")


@contextmanager
def scratch_index(repo: Repository, tree: str) -> Iterator[Index]:
    with tempfile.TemporaryDirectory(dir=repo.git_dir, prefix="scratch-") as folder:
        index = Index(repo, Path(folder, "index"))
        index.git("read-tree", tree)
        yield index


def tree_of_entries(repo: Repository, entries: str, added_to: str = "--empty") -> str:
    """`entries` are as `git ls-tree -r -z` lists them."""
    with scratch_index(repo, added_to) as index:
        index.git("update-index", "-z", "--index-info", stdin=os.fsencode(entries))
        return index.tree()


def sync_folder(repo: Repository, tree: str, folder: Path, index_file: Path, only: bool = False) -> Index:
    """Make `folder` hold `tree`, writing only what differs. With `only`, every other file is deleted.

    `index_file` remembers what was written. The caller keeps other runs out of both.
    """
    folder.mkdir(parents=True, exist_ok=True)
    index = Index(Repository(repo.git_dir, folder.absolute()), index_file.absolute())
    Path(f"{index_file}.lock").unlink(missing_ok=True)  # from a killed run
    index.git("update-index", "-q", "--ignore-submodules", "--refresh")  # or a touched file is rewritten
    index.git("read-tree", "--reset", "-u", tree)
    if only:
        index.git("clean", "-ffdxq")
    return index
