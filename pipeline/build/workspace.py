"""A target's build folder, kept between runs so that the compiler redoes only what changed."""

import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from pipeline.build.costs import Costs, shipped_costs
from pipeline.build.launcher.__main__ import SUBSETS, SYSTEM_HEADERS
from pipeline.build.network import cache_folders, network_settings
from pipeline.build.target import BuildTarget
from pipeline.build.tools import (
    REMOTE_CACHE,
    SETUPTOOLS_OPTIONS,
    cache_folder,
    install_tools,
    tools_key,
)
from pipeline.fork.series import Fork
from pipeline.support.console import say
from pipeline.support.derived import derive
from pipeline.support.files import key_of, locked, sha256_of, write_atomically
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.process import Command, Finished
from pipeline.support.trees import sync_folder

# What a build copies together for the wheel. Left in place, it would carry a removed patch's files along.
_COPIES = ("build/lib.*", "build/bdist.*")
_STAGED = (*_COPIES, "torch/include", "torch/share", "torch/bin", "torch/lib/*.so*")
_CONFIGURED = ("build/build.ninja", *_STAGED)
_SECOND = 10**9  # nanoseconds
_REMADE = ("build/temp.*", "*.egg-info", "torch/version.py")
# Any change starts the folder afresh, and leaves it to ccache to make that cheap, unless it is named here.
_VERSION = "PYTORCH_BUILD_VERSION"
_NEVER_COMPILED = r"(torch|test)/.*\.py|.*\.(md|rst)"
_SOURCE = r".*\.(c|cc|cpp|cu|hip)"
_HEADER = r".*\.(h|hpp|cuh)"


def source_commit(fork: Fork, target: BuildTarget) -> str:
    """The commit whose files are compiled: the hipified fork, after the line's `prepare` commands."""
    if not target.line.prepare:
        return fork.hipified()
    inputs = (target.line.prepare, target.toolchain.key, target.survey, _programs_of(target))
    return derive(fork.repo, fork.hipified(), "Regenerate sources", partial(_regenerate, target), *inputs)


def _programs_of(target: BuildTarget) -> list[str]:
    found = (target.toolchain.which(command[0]) for command in target.line.prepare if command)
    files = (target.toolchain.host_path(program) for program in found if program.startswith("/"))
    return [sha256_of(file) for file in files if file.is_file()]


def _regenerate(target: BuildTarget, tree: Path, _: object) -> None:
    for command in target.line.prepare:
        target.toolchain.run(command, cwd=tree, writable=[tree])


def _tree_key(listing: str, names_only: Sequence[str], left_out: str = "") -> str:
    """Of every file's name, mode and content, but for the paths that those patterns fit."""
    entries = (entry.partition("\t") for entry in listing.split("\0"))
    without_content, without_name = re.compile("|".join(names_only)), re.compile(left_out)
    return key_of(
        [
            (path, facts.partition(" ")[0] if without_content.fullmatch(path) else facts)
            for facts, _, path in entries
            if not without_name.fullmatch(path)
        ]
    )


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
    def inputs_key(self) -> str:
        """What decides the wheel, besides the source."""
        return key_of(self._objects_key, self.target.version)

    @property
    def _objects_key(self) -> str:
        target = self.target
        env = {name: value for name, value in target.environment.items() if name != _VERSION}
        against = target.torch and target.torch.identity.sha256
        tools = (target.toolchain.key, target.toolchain.python, target.survey, tools_key())
        return key_of(env, target.profile.optimise, tools, against, target.build_requirements)

    def costs(self) -> Costs:
        return shipped_costs(len(self.target.archs))

    def configured_features(self) -> tuple[str, ...]:
        return tuple((self.build_folder / "torchfork-features.txt").read_text().split())

    def tool_settings(self) -> dict[str, str]:
        """What puts torchfork's tools into the build. setup.py hands every CMAKE_* on."""
        hidden = shlex.quote(f"-ffile-prefix-map={self.folder}=.")
        return {
            "CMAKE_PROJECT_INCLUDE": str(self.hook),
            "DIST_EXTRA_CONFIG": str(self.hook.with_name(SETUPTOOLS_OPTIONS)),
            # setuptools compiles a stub by itself, with debugging information. CMake does not read this.
            "CPPFLAGS": f"{self.target.settings.get('CPPFLAGS', '')} {hidden}".strip(),
        }

    def arch_subsets(self) -> tuple[tuple[str, ...], ...]:
        """Each list of GPUs, other than the target's, that the build has asked the compiler for."""
        return tuple(tuple(file.name.split(",")) for file in sorted(self.build_folder.glob(f"{SUBSETS}/*")))

    def system_headers(self) -> list[str]:
        """Those from outside the tree that went into the objects."""
        paths: set[bytes] = set()
        for file in self.build_folder.glob(f"{SYSTEM_HEADERS}/*"):
            paths.update(file.read_bytes().split(b"\0"))
        return sorted(map(os.fsdecode, paths - {b""}))

    @contextmanager
    def held(self) -> Iterator[None]:
        with locked(home("locks", f"build-{self.folder.name}"), str(self.folder)):
            yield

    def prepare(self, repo: Repository, commit: str, fork_commit: str) -> None:
        """Bring the folder in line with `commit` and the settings."""
        was_finished, listing = self._forget_built(), repo.text("ls-tree", "-r", "-z", commit)
        self._unless_made_for("objects.key", self._key_of_objects(listing), self.empty)
        # Once a folder is configured, PyTorch misses a changed default, and keeps what it has gathered.
        configuration = key_of(self.inputs_key, _tree_key(listing, [_SOURCE, _NEVER_COMPILED]))
        self._unless_made_for("configuration.key", configuration, partial(self._delete, *_CONFIGURED))
        if not (self.build_folder / "build.ninja").exists():  # also after a failed or killed configuration
            self._delete("build/CMakeCache.txt")
        if not was_finished:  # a killed build may leave half a copy
            self._delete(*_STAGED)
        self._delete(*_REMADE)
        self.check_out(repo, commit, fork_commit)

    def _key_of_objects(self, listing: str) -> str:
        """ninja follows edits of sources and headers. It misses a new header, variable or compiler."""
        return key_of(self._objects_key, _tree_key(listing, [_SOURCE, _HEADER], _NEVER_COMPILED))

    def keeps_objects(self, repo: Repository, commit: str) -> bool:
        stamp, listing = self.folder / "objects.key", repo.text("ls-tree", "-r", "-z", commit)
        return stamp.exists() and stamp.read_text() == self._key_of_objects(listing)

    def built_wheel(self, commit: str) -> Path | None:
        """The folder that the last build gave, if that was of `commit` and these settings."""
        return next((each.parent for each in self._wheel_folder(commit).glob("*.whl/*.dist-info")), None)

    def keep_built(self, wheel: Path, commit: str) -> Path:
        self._round_up_times_of_copies()
        self._forget_built()
        (folder := self._wheel_folder(commit)).mkdir(parents=True)
        return wheel.rename(folder / wheel.name)

    def has_finished(self) -> bool:
        return any(self.folder.glob("wheel/*/*.whl"))

    def _wheel_folder(self, commit: str) -> Path:
        return self.folder / "wheel" / key_of(commit, self.inputs_key)

    def _forget_built(self) -> bool:
        """Whether there was one. It may be a link into the tree, so it goes before the tree changes."""
        was_finished, discarded = self.has_finished(), self.folder / "wheel.discarded"
        shutil.rmtree(discarded, ignore_errors=True)
        with suppress(FileNotFoundError):
            shutil.rmtree((self.folder / "wheel").rename(discarded))
        return was_finished

    def _round_up_times_of_copies(self) -> None:
        """setuptools cuts the time of each copy to a whole second, so it would take it for older than its
        source ever after. A second that is over can bring no further edit."""
        now = time.time_ns()
        for top in (top for pattern in _COPIES for top in self.tree.glob(pattern)):
            for file in (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names):
                if (copied := os.lstat(file).st_mtime_ns) % _SECOND == 0 and copied + _SECOND < now:
                    os.utime(file, ns=(now, copied + _SECOND - 1000), follow_symlinks=False)

    def empty(self) -> None:
        if self.build_folder.exists() and not self.target.torch:
            say("A setting, a tool, a build script or the list of files has changed; starting afresh")
        (self.folder / "index").unlink(missing_ok=True)
        if self.tree.exists():
            shutil.rmtree(self.tree)

    def _unless_made_for(self, name: str, key: str, discard: Callable[[], None]) -> None:
        stamp = self.folder / name
        if not stamp.exists() or stamp.read_text() != key:
            stamp.unlink(missing_ok=True)
            discard()
            write_atomically(stamp, key)

    def _delete(self, *patterns: str) -> None:
        for path in (path for pattern in patterns for path in self.tree.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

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
            writable=[self.folder, *([cache_folder()] if self.accelerate else []), *cache_folders(remote)],
            network=bool(added),
            log_file=self.log,
            on_line=on_line,
            check=False,
        )

    def check_out(self, repo: Repository, commit: str, fork_commit: str) -> None:
        sync_folder(repo, commit, self.tree, self.folder / "index")
        # Just enough of a repository for `git rev-parse HEAD`, which becomes torch.version.git_version.
        for folder in ("objects", "refs"):
            (self.tree / ".git" / folder).mkdir(parents=True, exist_ok=True)
        write_atomically(self.tree / ".git/HEAD", f"{fork_commit}\n")
        install_tools(self.target, self.folder, self.accelerate)
