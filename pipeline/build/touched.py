"""Compiling only what a series changes: minutes instead of a whole build."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from pipeline.build.backend import backend_for
from pipeline.build.compile import choose_jobs
from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.units import SOURCES, Units
from pipeline.build.workspace import Workspace, source_commit
from pipeline.checks.trees import hipified_base
from pipeline.fork.hipify import neutral_path
from pipeline.fork.series import Fork, patches_touching
from pipeline.project.loading import Project
from pipeline.support.console import say
from pipeline.support.files import key_of, write_atomically
from pipeline.support.process import Command, workers

_CODE = (*SOURCES, ".h", ".hpp", ".cuh")
_USERS_OF_A_HEADER = 3
_BYTE_COMPILE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"


@dataclass(frozen=True)
class Touched:
    compiled: tuple[str, ...]
    not_built: tuple[str, ...]  # changed, but no part of this configuration
    errors: tuple[str, ...]

    def text(self) -> str:
        left = [f"Not part of this build, so not compiled: {path}" for path in self.not_built]
        return "\n".join(
            [*self.errors, *left, f"{len(self.compiled)} files compiled, {len(self.errors)} failed"]
        )


def compile_touched(project: Project, fork: Fork, request: Request) -> Touched:
    check_request(project, request)
    target = resolve_target(project, request)
    workspace = Workspace.of(target).aside("touched")
    with workspace.held():
        commit = source_commit(fork, target)
        cache = workspace.folder / f"touched-{key_of(commit, workspace.inputs_key)}.json"
        if cache.exists():
            return msgspec.json.decode(cache.read_bytes(), type=Touched)
        workspace.prepare(fork.repo, commit, fork.require_commit())
        touched = _compile_changes(Units(fork, workspace, backend_for(workspace)))
        if not touched.errors:
            write_atomically(cache, msgspec.json.encode(touched))
        return touched


def _compile_changes(units: Units) -> Touched:
    fork, workspace = units.fork, units.workspace
    trees = hipified_base(fork), fork.hipified()
    changed = changed_paths(fork, "--diff-filter=d", *trees)
    commands = {units.source_of(unit): unit.command for unit in reversed(units.prepare())}
    reached = {path: _sources_for(path, units, commands) for path in changed if path.endswith(_CODE)}
    jobs: dict[str, Command] = {
        path: [workspace.target.toolchain.python, "-c", _BYTE_COMPILE, workspace.tree / path]
        for path in changed
        if path.endswith(".py")
    }
    for path in sorted({source for found in reached.values() for source in found}):
        jobs[path] = ["sh", "-c", commands[path]]
    with workers(choose_jobs(workspace.target.profile)) as pool:
        errors = tuple(filter(None, pool.map(partial(_error_of, units, reached), jobs, jobs.values())))
    covered = {neutral_path(path) for path, found in reached.items() if found}
    return Touched(tuple(jobs), tuple(path for path in reached if neutral_path(path) not in covered), errors)


def changed_paths(fork: Fork, *arguments: str) -> list[str]:
    return fork.repo.text("diff-tree", "-r", "-z", "--name-only", *arguments).split("\0")[:-1]


def _sources_for(path: str, units: Units, built: Collection[str]) -> list[str]:
    """Itself, or the smallest files that include it, through other headers if need be."""
    for level in files_reached(units.fork, [path]):
        if found := [each for each in level if each in built]:
            found.sort(key=lambda each: (units.workspace.tree / each).stat().st_size)
            return found[:_USERS_OF_A_HEADER]
    return []


def files_reached(fork: Fork, paths: Iterable[str]) -> Iterator[list[str]]:
    """Those of `paths` that are code, then the files that include them, and so on."""
    level = [path for path in paths if path.endswith(_CODE)]
    seen = set(level)
    while level:
        yield level
        level = [each for each in _includers(fork, level) if each not in seen]
        seen.update(level)


def _includers(fork: Fork, paths: Iterable[str]) -> list[str]:
    endings = ["/".join(Path(path).parts[-2:]) for path in paths]
    spellings = [f"{ending}{mark}" for ending in endings for mark in '>"']
    spellings += [f'"{Path(ending).name}"' for ending in endings]
    patterns, kinds = os.fsencode("\n".join(spellings)), [f"*{suffix}" for suffix in _CODE]
    found = fork.repo.attempt("grep", "-lzF", "-f", "-", fork.hipified(), "--", *kinds, stdin=patterns)
    return [name.partition(":")[2] for name in os.fsdecode(found.stdout).split("\0") if name]


def _error_of(units: Units, reached: Mapping[str, Sequence[str]], path: str, command: Command) -> str:
    say(f"Compiling {path}")
    if not (error := units.error_of(command, path)):
        return ""
    headers = [changed for changed, sources in reached.items() if path in sources and changed != path]
    blame = (
        f"It includes {each}, changed by {', '.join(patches_touching(units.fork, each))}." for each in headers
    )
    return "\n".join([error, *blame])
