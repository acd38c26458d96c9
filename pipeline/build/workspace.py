"""A target's build folder, kept between runs so that the compiler redoes only what changed."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from pipeline.build.costs import Costs, shipped_costs
from pipeline.build.launcher.__main__ import SUBSETS
from pipeline.build.launcher.precompiled import FALLBACKS
from pipeline.build.network import network_settings
from pipeline.build.target import BuildTarget
from pipeline.build.tools import (
    HOOK,
    REMOTE_CACHE,
    SETUPTOOLS_OPTIONS,
    cache_folder,
    install_tools,
    launcher_key,
)
from pipeline.fork.series import Fork
from pipeline.support.console import say
from pipeline.support.derived import derive
from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.process import Command, Finished
from pipeline.support.trees import sync_folder

# What a build copies together for the wheel. Left in place, it would carry a removed patch's files along.
_STAGED = ("build/lib.*", "build/bdist.*", "torch/include", "torch/share", "torch/bin", "torch/lib/*.so*")
_REMADE = ("build/temp.*", "*.egg-info", "torch/version.py")
# An edit of any other file might take a file out of the wheel, as one of native_functions.yaml does.
_NOT_PLAIN_CODE = re.compile(r"^(?!torch/.*\.py$|.*\.(c|cc|cpp|cu|hip)$)")
_BUILD_SCRIPT = re.compile(r"CMakeLists\.txt$|\.cmake$|^(setup\.py|pyproject\.toml)$|^tools/setup_helpers/")


def source_commit(fork: Fork, target: BuildTarget) -> str:
    """The commit whose files are compiled: the hipified fork, after the line's `prepare` commands."""
    if not target.line.prepare:
        return fork.hipified()
    inputs = (target.line.prepare, target.toolchain.key)
    return derive(fork.repo, fork.hipified(), "Regenerate sources", partial(_regenerate, target), *inputs)


def _regenerate(target: BuildTarget, tree: Path) -> None:
    for command in target.line.prepare:
        target.toolchain.run(command, cwd=tree, writable=[tree])


def _layout_key(listing: str, with_content: re.Pattern[str]) -> str:
    """Every file's name, since the build finds files by globs, and the content of some."""
    entries = (entry.partition("\t") for entry in listing.split("\0"))
    return key_of([(path, blob * bool(with_content.search(path))) for blob, _, path in entries])


@dataclass(frozen=True)
class Workspace:
    target: BuildTarget
    folder: Path
    accelerate: bool = True

    @classmethod
    def of(cls, target: BuildTarget, accelerate: bool = True) -> Self:
        """A plain build has a folder of its own, so that it takes no accelerated object."""
        return cls(
            target, home("builds", target.workspace_name + ("" if accelerate else "-plain")), accelerate
        )

    def aside(self, purpose: str) -> "Workspace":
        """Another folder for the same target, which neither waits for a build nor disturbs one."""
        return replace(self, folder=self.folder.with_name(f"{self.folder.name}-{purpose}"))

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

    @property
    def fallbacks(self) -> Path:
        return self.folder / "precompiled" / FALLBACKS

    @property
    def inputs_key(self) -> str:
        """What decides both the configuration and the wheel, besides the source."""
        against = (
            [self.target.torch.identity.sha256, self.target.build_requirements] if self.target.torch else []
        )
        return key_of(self.target.settings, self._compiler_key, HOOK.read_text(), *against)

    @property
    def _compiler_key(self) -> str:
        """When it changes, ninja would still take the old objects for fresh."""
        return key_of(self.target.toolchain.key, launcher_key())

    def costs(self) -> Costs:
        return shipped_costs(len(self.target.archs))

    def configured_features(self) -> tuple[str, ...]:
        return tuple((self.build_folder / "torchfork-features.txt").read_text().split())

    def tool_settings(self) -> dict[str, str]:
        """What puts torchfork's tools into the build. setup.py hands every CMAKE_* on."""
        return {
            "CMAKE_PROJECT_INCLUDE": str(self.hook),
            "DIST_EXTRA_CONFIG": str(self.hook.with_name(SETUPTOOLS_OPTIONS)),
        }

    def arch_subsets(self) -> tuple[tuple[str, ...], ...]:
        """Each list of GPUs, other than the target's, that the build has asked the compiler for."""
        return tuple(tuple(file.name.split(",")) for file in sorted(self.build_folder.glob(f"{SUBSETS}/*")))

    @contextmanager
    def held(self) -> Iterator[None]:
        with locked(home("locks", f"build-{self.folder.name}"), str(self.folder)):
            yield

    def prepare(self, repo: Repository, commit: str, fork_commit: str) -> str:
        """Bring the folder in line with `commit` and the settings. The answer is for `note_built`."""
        listing = repo.text("ls-tree", "-r", "-z", commit)
        self._drop_outdated_configuration(_layout_key(listing, _BUILD_SCRIPT))
        staged = key_of(self.inputs_key, self.target.toolchain.python, _layout_key(listing, _NOT_PLAIN_CODE))
        outdated = _STAGED * self._changed("staged.key", staged)
        (self.folder / "staged.key").unlink(missing_ok=True)  # a killed build may leave half a copy
        for path in (path for pattern in (*outdated, *_REMADE) for path in self.tree.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.check_out(repo, commit, fork_commit)
        install_tools(self.target, self.folder, self.accelerate)
        for failure in self.folder.glob("precompiled/*.failed"):  # the headers may have been mended since
            failure.unlink()
        self.fallbacks.unlink(missing_ok=True)
        return staged

    def note_built(self, staged: str) -> None:
        write_atomically(self.folder / "staged.key", staged)

    def run(
        self, command: Command, cwd: Path, env: Mapping[str, str], on_line: Callable[[str], None]
    ) -> Finished:
        """Inside the toolchain, into the log. The line or a shared compiler cache may open the network."""
        remote = os.environ.get(REMOTE_CACHE, "") if self.accelerate else ""
        added = {REMOTE_CACHE: remote} if remote else {}
        added |= network_settings(self.folder) if self.target.line.network else {}
        return self.target.toolchain.run(
            command,
            cwd=cwd,
            env={**added, **env},
            writable=[self.folder, *([cache_folder()] if self.accelerate else [])],
            network=bool(added),
            log_file=self.log,
            on_line=on_line,
            check=False,
        )

    def _drop_outdated_configuration(self, layout: str) -> None:
        """Once a folder is configured, PyTorch ignores a changed setting or default, and a new file."""
        if self._changed("toolchain.key", self._compiler_key):
            for folder in (self.build_folder, self.folder / "precompiled"):
                shutil.rmtree(folder, ignore_errors=True)
        settings = key_of(self.inputs_key, self.target.toolchain.python, layout)
        if self._changed("settings.key", settings) and (self.build_folder / "build.ninja").exists():
            say("A setting, a build script or the list of files has changed; configuring again")
            (self.build_folder / "build.ninja").unlink()
        if not (self.build_folder / "build.ninja").exists():  # also after a failed or killed configuration
            (self.build_folder / "CMakeCache.txt").unlink(missing_ok=True)
        write_atomically(self.folder / "toolchain.key", self._compiler_key)
        write_atomically(self.folder / "settings.key", settings)

    def _changed(self, name: str, value: str) -> bool:
        return not (self.folder / name).exists() or (self.folder / name).read_text() != value

    def check_out(self, repo: Repository, commit: str, fork_commit: str) -> None:
        sync_folder(repo, commit, self.tree, self.folder / "index")
        # Just enough of a repository for `git rev-parse HEAD`, which becomes torch.version.git_version.
        for folder in ("objects", "refs"):
            (self.tree / ".git" / folder).mkdir(parents=True, exist_ok=True)
        write_atomically(self.tree / ".git/HEAD", f"{fork_commit}\n")
