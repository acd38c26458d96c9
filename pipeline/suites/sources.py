"""The test files: the project's own, and PyTorch's from the very commit that the wheel was built from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pipeline.fork.series import make_fork
from pipeline.fork.source import shared_repository
from pipeline.project.loading import Project
from pipeline.project.suites import Selection
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.files import copy_files, files_under
from pipeline.support.git import Repository
from pipeline.support.trees import sync_folder
from pipeline.wheel.archive import Wheel


@dataclass(frozen=True)
class TestFiles:
    """Copies them under `folder` when first needed. Only `test/` is taken, so no source tree is in reach."""

    project: Project
    wheel: Wheel
    folder: Path
    repo: Path | None = None

    def locate(self, selections: Iterable[Selection]) -> list[Path]:
        return [
            self._upstream(each.upstream) if each.upstream else self._own(each.file) for each in selections
        ]

    def _own(self, name: str) -> Path:
        original, copy = self.project.root / "suites", self.folder / "suites"
        if not (original / name).is_file():
            raise BadInput(f"{original / name} is not there.", "Correct that `file` in fork.yaml.")
        if not copy.exists():
            copy_files(files_under(original), original, copy)
        return copy / name

    def _upstream(self, name: str) -> Path:
        copy = self.folder / "upstream/test"
        if not copy.exists():
            repo, commit = self._find_commit()
            if tree := repo.attempt("rev-parse", "--verify", f"{commit}:test").stdout.decode().strip():
                sync_folder(repo, tree, copy, self.folder / "upstream.index")
        if not (copy / name).is_file():
            raise BadInput(
                f"The commit of {self.wheel.path.name} has no test/{name}.",
                "Correct that `upstream` in fork.yaml, or give it a `torch` range.",
            )
        return copy / name

    def _find_commit(self) -> tuple[Repository, str]:
        provenance = self.wheel.provenance
        commit = provenance.commit if provenance else self.wheel.build.get("git_version", "")
        if not re.fullmatch(r"[0-9a-f]{40}", commit):
            raise BadInput(
                f"{self.wheel.path.name} does not say which commit it was built from.",
                "Run only suites without `upstream` tests on it, such as `--suite smoke`.",
            )
        repo = Repository.open(self.repo) if self.repo else shared_repository()
        if (
            not repo.find(commit)
            and not self.repo
            and provenance
            and provenance.line in self.project.config.lines
        ):
            say(f"Making the fork of line {provenance.line}, for its tests")
            make_fork(self.project, provenance.line, unpatched=provenance.unpatched)
        if not repo.find(commit):
            raise BadInput(
                f"{self.wheel.path.name} was built from commit {commit}, which {repo.git_dir} does not have.",
                "Give a clone that has it with --repo, or check out the project as it was for that build.",
            )
        return repo, commit
