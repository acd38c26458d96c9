"""A target's build folder, kept between runs so that the compiler redoes only what changed."""

import json
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline.build.target import Target
from pipeline.console import say
from pipeline.files import key_of, locked, write_atomically
from pipeline.git import Repository
from pipeline.home import home
from pipeline.series.fork import Fork
from pipeline.trees import derive, sync_folder

_HERE = Path(__file__).parent
# What a build copies together for the wheel. Left in place, it would carry a removed patch's files along.
_STAGED = (
    "build/lib.*",
    "build/bdist.*",
    "build/temp.*",
    "*.egg-info",
    "torch/include",
    "torch/share",
    "torch/bin",
)
_REMADE = ("torch/version.py", "torch/lib/*.so*")


def source_commit(fork: Fork, target: Target) -> str:
    """The commit whose files are compiled: the hipified fork, after the line's `prepare` commands."""
    if not target.line.prepare:
        return fork.hipified()
    inputs = (target.line.prepare, target.toolchain.key)
    return derive(fork.repo, fork.hipified(), "Regenerate sources", partial(_regenerate, target), *inputs)


def _regenerate(target: Target, tree: Path) -> None:
    for command in target.line.prepare:
        target.toolchain.run(command, cwd=tree, writable=[tree])


@dataclass(frozen=True)
class Workspace:
    target: Target
    folder: Path

    @classmethod
    def of(cls, target: Target) -> "Workspace":
        return cls(target, home("builds", target.workspace_name))

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def build_folder(self) -> Path:
        return self.tree / "build"

    @property
    def hook(self) -> Path:
        return self.folder / "tools/hook.cmake"

    @property
    def log(self) -> Path:
        return self.folder / "build.log"

    @contextmanager
    def held(self) -> Iterator[None]:
        with locked(home("locks", f"build-{self.folder.name}"), str(self.folder)):
            yield

    def prepare(self, repo: Repository, commit: str, fork_commit: str) -> None:
        """Bring the folder in line with `commit` and the target's settings."""
        self._drop_outdated_configuration()
        for pattern in _STAGED:
            for folder in self.tree.glob(pattern):
                shutil.rmtree(folder)
        for pattern in _REMADE:
            for file in self.tree.glob(pattern):
                file.unlink()
        sync_folder(repo, commit, self.tree, self.folder / "index")
        self._name_commit(fork_commit)
        self._install_tools()

    def _drop_outdated_configuration(self) -> None:
        """PyTorch ignores a changed setting in a folder that it has configured."""
        if self._changed("toolchain.key", self.target.toolchain.key):
            for folder in (self.build_folder, self.folder / "precompiled"):
                shutil.rmtree(folder, ignore_errors=True)
        settings = key_of(
            self.target.settings, self.target.toolchain.python, (_HERE / "hook.cmake").read_text()
        )
        if self._changed("settings.key", settings) and (self.build_folder / "build.ninja").exists():
            say("The settings have changed; configuring again")
            (self.build_folder / "build.ninja").unlink()
        if not (self.build_folder / "build.ninja").exists():  # also after a failed or killed configuration
            (self.build_folder / "CMakeCache.txt").unlink(missing_ok=True)
        write_atomically(self.folder / "toolchain.key", self.target.toolchain.key)
        write_atomically(self.folder / "settings.key", settings)

    def _changed(self, name: str, value: str) -> bool:
        return not (self.folder / name).exists() or (self.folder / name).read_text() != value

    def _name_commit(self, fork_commit: str) -> None:
        """Just enough of a repository for `git rev-parse HEAD`, which becomes torch.version.git_version."""
        for folder in ("objects", "refs"):
            (self.tree / ".git" / folder).mkdir(parents=True, exist_ok=True)
        write_atomically(self.tree / ".git/HEAD", f"{fork_commit}\n")

    def _install_tools(self) -> None:
        tools, target = self.hook.parent, self.target
        files = {f"launcher/{file.name}": file.read_text() for file in (_HERE / "launcher").glob("*.py")}
        files["hook.cmake"] = (_HERE / "hook.cmake").read_text()
        files["launcher/settings.json"] = json.dumps(
            {
                "optimise": target.profile.optimise,
                "precompile": not target.profile.optimise,
                "archs": target.archs,
                "hipcc": f"{target.toolchain.env['ROCM_PATH']}/bin/hipcc",
                "tree": str(self.tree),
                "precompiled": str(self.folder / "precompiled"),
            }
        )
        start = f"import sys; sys.path.insert(0, {str(tools)!r}); from launcher.__main__ import main; "
        python = shlex.join([target.toolchain.python, "-IS", "-c", start + "sys.exit(main(*sys.argv[1:]))"])
        scripts = {kind: f'#!/bin/sh\nexec {python} {kind} "$@"\n' for kind in ("cxx", "hipcc")}
        for name, content in (files | scripts).items():
            if self._changed(f"tools/{name}", content):  # CMake configures again when the hook is touched
                write_atomically(tools / name, content)
        for name in scripts:
            (tools / name).chmod(0o755)
        for failure in self.folder.glob("precompiled/*.failed"):  # the headers may have been mended since
            failure.unlink()
