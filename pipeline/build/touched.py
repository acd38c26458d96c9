"""Compiling only what a series changes: minutes instead of a whole build."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from pipeline.build.backend import Backend, backend_for
from pipeline.build.compile import choose_jobs, explain_failure
from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.watch import BuildWatcher
from pipeline.build.workspace import Workspace, source_commit
from pipeline.config.project import Project
from pipeline.console import say
from pipeline.files import key_of, write_atomically
from pipeline.process import Command, Finished, workers
from pipeline.series.fork import Fork
from pipeline.series.hipify import neutral_path
from pipeline.verify.trees import hipified_base

_SOURCES = (".c", ".cc", ".cpp", ".cu", ".hip")
_HEADERS = (".h", ".hpp", ".cuh")
_USERS_OF_A_HEADER = 3
_CONFIGURED = "-- Build files have been written to"
_BYTE_COMPILE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"


@dataclass(frozen=True)
class Touched:
    compiled: tuple[str, ...]
    not_built: tuple[str, ...]  # changed, but no part of this configuration
    errors: tuple[str, ...]

    def text(self) -> str:
        left = [f"Not part of this build, so not compiled: {', '.join(self.not_built)}"] * bool(
            self.not_built
        )
        return "\n".join(
            [*self.errors, *left, f"{len(self.compiled)} files compiled, {len(self.errors)} failed"]
        )


class _Unit(msgspec.Struct, frozen=True):
    command: str
    file: str
    output: str


class _Configured(Exception):
    pass


def compile_touched(project: Project, fork: Fork, request: Request) -> Touched:
    check_request(project, request)
    target = resolve_target(project, request)
    # A folder of its own, so that it neither waits for a build nor disturbs one.
    workspace = Workspace.of(target)
    workspace = replace(workspace, folder=workspace.folder.with_name(f"{workspace.folder.name}-touched"))
    with workspace.held():
        commit = source_commit(fork, target)
        cache = workspace.folder / f"touched-{key_of(commit, target.settings, target.toolchain.key)}.json"
        if cache.exists():
            return msgspec.json.decode(cache.read_bytes(), type=Touched)
        workspace.prepare(fork.repo, commit, fork.require_commit())
        touched = _Compiler(fork, workspace, backend_for(workspace)).compile_changes()
        if not touched.errors:
            write_atomically(cache, msgspec.json.encode(touched))
        return touched


@dataclass(frozen=True)
class _Compiler:
    fork: Fork
    workspace: Workspace
    backend: Backend

    def compile_changes(self) -> Touched:
        trees = hipified_base(self.fork), self.fork.hipified()
        changed = self.fork.repo.text("diff-tree", "-rz", "--name-only", "--diff-filter=d", *trees).split(
            "\0"
        )
        units = self._configure_and_generate()
        reached = {
            path: self._units_for(path, units) for path in changed if path.endswith(_SOURCES + _HEADERS)
        }
        jobs: dict[str, Command] = {
            path: [self.workspace.target.toolchain.python, "-c", _BYTE_COMPILE, self.workspace.tree / path]
            for path in changed
            if path.endswith(".py")
        }
        for path in sorted({unit for found in reached.values() for unit in found}):
            (self.workspace.build_folder / units[path].output).parent.mkdir(parents=True, exist_ok=True)
            jobs[path] = ["sh", "-c", units[path].command]
        with workers(choose_jobs(self.workspace.target.profile)) as pool:
            errors = list(filter(None, pool.map(self._compile, jobs, jobs.values())))
        covered = {neutral_path(path) for path, found in reached.items() if found}
        left = (path for path in reached if neutral_path(path) not in covered)
        return Touched(tuple(jobs), tuple(left), tuple(errors))

    def _configure_and_generate(self) -> dict[str, _Unit]:
        """The command for each source file, by its path in the tree."""
        workspace = self.workspace
        say(f"Configuring and running the code generators (log: {workspace.log})")
        if not (workspace.build_folder / "build.ninja").exists():
            # PEP 517 has no hook that only configures, so the build is stopped at that point.
            with suppress(_Configured):
                self._require([*self.backend.command, workspace.folder / "unused"], workspace.tree)
        self._require(["ninja", "build.ninja"])
        listing = workspace.folder / "commands.json"
        self._require(["sh", "-c", 'ninja -t compdb > "$0"', listing])
        steps = msgspec.convert(json.loads(listing.read_bytes()), list[_Unit])
        if generated := [
            step.output for step in steps if step.command and step.output.endswith((".h", ".cpp"))
        ]:
            self._require(["ninja", *generated])
        return {
            self._source_of(step): step
            for step in reversed(steps)
            if step.output.endswith(".o") and step.file.endswith(_SOURCES)
        }

    def _source_of(self, unit: _Unit) -> str:
        path = os.path.relpath(self.workspace.build_folder / unit.file, self.workspace.tree)
        return re.sub(r"^build/(.*\.cpp)\.DEFAULT\.cpp$", r"\1", path)  # a CPU kernel's copy

    def _units_for(self, path: str, units: Mapping[str, _Unit]) -> list[str]:
        """Itself, or the smallest files that include it, through other headers if need be."""
        level, seen = [path], {path}
        while level:
            if found := [each for each in level if each in units]:
                by_size = sorted(found, key=lambda each: (self.workspace.tree / each).stat().st_size)
                return by_size[:_USERS_OF_A_HEADER]
            level = [each for each in self._includers(level) if each not in seen]
            seen.update(level)
        return []

    def _includers(self, paths: Iterable[str]) -> list[str]:
        endings = ["/".join(Path(path).parts[-2:]) for path in paths]
        spellings = [f"{ending}{mark}" for ending in endings for mark in '>"']
        spellings += [f'"{Path(ending).name}"' for ending in endings]
        commit, kinds = self.fork.hipified(), [f"*{suffix}" for suffix in _SOURCES + _HEADERS]
        patterns = "\n".join(spellings).encode(errors="surrogateescape")
        found = self.fork.repo.attempt("grep", "-lzF", "-f", "-", commit, "--", *kinds, stdin=patterns)
        return [name.partition(":")[2] for name in os.fsdecode(found.stdout).split("\0") if name]

    def _compile(self, path: str, command: Command) -> str:
        say(f"Compiling {path}")
        watcher, finished = self._execute(command, self.workspace.build_folder)
        if not finished.code:
            return ""
        watcher.error_file = watcher.error_file or path
        return explain_failure(
            self.fork, self.workspace, watcher, finished, f"{path} does not compile"
        ).problem

    def _require(self, command: Command, cwd: Path | None = None) -> None:
        watcher, finished = self._execute(
            command, cwd or self.workspace.build_folder, until_configured=bool(cwd)
        )
        if finished.code:
            raise explain_failure(self.fork, self.workspace, watcher, finished)

    def _execute(
        self, command: Command, cwd: Path, until_configured: bool = False
    ) -> tuple[BuildWatcher, Finished]:
        watcher = BuildWatcher(lambda _: None)

        def read(line: str) -> None:
            watcher.read(line)
            if until_configured and line.startswith(_CONFIGURED):
                raise _Configured

        return watcher, self.workspace.run(command, cwd, self.backend.env, read)
