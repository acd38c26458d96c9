"""The kernels of two forks before any wheel: the HIP files that a change reaches, compiled on each side."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from pipeline.build.backend import backend_for
from pipeline.build.compile import choose_jobs
from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.target import BuildTarget, choose_archs
from pipeline.build.touched import changed_paths, files_reached
from pipeline.build.units import Unit, Units
from pipeline.build.workspace import Workspace, source_commit
from pipeline.fork.series import Fork
from pipeline.project.loading import Project
from pipeline.support.console import abbreviated_list, say
from pipeline.support.folders import scratch_folder
from pipeline.support.process import workers
from pipeline.wheel.gpu_archs import PROCESSOR
from pipeline.wheel.kernels import Comparison, compare

MOST_FILES = 8

_HIP = (".hip", ".cu")


def compare_compiled(
    old: tuple[Project, Fork],
    new: tuple[Project, Fork],
    toolchain: str | None,
    archs: Sequence[str],
    most: int,
    stack: ExitStack,
) -> Comparison:
    """Its objects last as long as `stack`."""
    trees, repo = (old[1].hipified(), new[1].hipified()), new[1].repo
    changed = changed_paths(new[1], *trees)
    levels = (level for _, fork in (new, old) for level in files_reached(fork, changed))
    reached = list(dict.fromkeys(path for level in levels for path in level if path.endswith(_HIP)))
    unfollowed = "Only edits of sources and headers are followed, and not those of generators or settings."
    if not reached:
        return replace(compare(list, list), notes=(f"The change reaches no HIP file. {unfollowed}",))
    diff = repo.text("diff-tree", "-r", "-p", "-U0", *trees, "--", "*.h", "*.hpp", "*.cuh", "*.hip")
    targets = [_target(*side, toolchain, archs, diff) for side in (old, new)]
    common = tuple(arch for arch in targets[1].archs if archs or all(_knows(each, arch) for each in targets))
    ranked, chosen = _likeliest_first(new[1], reached, changed, diff), []
    folder = stack.enter_context(scratch_folder("kernels"))
    built: set[str] = set()
    for name, (_, fork), target in (("new", new, targets[1]), ("old", old, targets[0])):
        workspace = Workspace.of(replace(target, archs=common)).aside("touched")
        with workspace.held():
            workspace.prepare(repo, source_commit(fork, workspace.target), fork.require_commit())
            units = Units(fork, workspace, backend_for(workspace))
            by_source = {units.source_of(unit): unit for unit in units.prepare()}
            built |= by_source.keys()
            if name == "new":  # a deleted file is no part of this side, and may be one of the other
                chosen = [p for p in ranked if p in built or not (workspace.tree / p).exists()][:most]
            jobs = [by_source[path] for path in chosen if path in by_source]
            with workers(choose_jobs(target.profile)) as pool:
                list(pool.map(partial(_compile, units, folder / name), jobs))
    found = compare(partial(_objects, folder / "old"), partial(_objects, folder / "new"))
    compiled, rest = [p for p in chosen if p in built], [p for p in ranked if p in built and p not in chosen]
    notes = [f"Compiled for {', '.join(common)}: {', '.join(map(os.path.basename, compiled)) or 'nothing'}."]
    if rest:
        names = abbreviated_list(list(map(os.path.basename, rest)))
        notes.append(f"{len(rest)} more HIP files may be reached, beyond --max-files {most}: {names}.")
    return replace(found, notes=(*notes, unfollowed, *found.notes))


def _target(
    project: Project, fork: Fork, toolchain: str | None, archs: Sequence[str], diff: str
) -> BuildTarget:
    """By default for each GPU that the project builds for, or that the changed lines name."""
    request = Request(
        fork.line_name, fork.line, choose_archs(archs or fork.line.archs or ["gfx90a"]), toolchain
    )
    check_request(project, request)
    target = resolve_target(project, request)
    own = [*fork.line.archs, *(arch for each in project.config.matrix.archs for arch in each)]
    named = re.findall(rf"__({PROCESSOR})__", diff)
    return target if archs else replace(target, archs=tuple(sorted({*choose_archs(own), *named})))


def _knows(target: BuildTarget, arch: str) -> bool:
    """Old code names GPUs that compilers have dropped."""
    probe = [f"--offload-arch={arch}", "-nogpuinc", "-fsyntax-only", "-x", "hip", os.devnull]
    return not target.toolchain.run([target.toolchain.hipcc, *probe], check=False).code


def _likeliest_first(fork: Fork, reached: Sequence[str], changed: Collection[str], diff: str) -> list[str]:
    """The changed files, then those that call the changed functions, and then the nearest."""
    names, tree = set(re.findall(r"(\w+)\(", diff)), fork.hipified()
    texts = {path: os.fsdecode(fork.repo.read(f"{tree}:{path}") or b"") for path in reached}
    called = {path: names.intersection(re.findall(r"(\w+)[(<]", text)) for path, text in texts.items()}
    callers = Counter(name for each in called.values() for name in each)
    return sorted(
        reached,
        key=lambda p: (p not in changed, min(map(callers.__getitem__, called[p]), default=len(reached))),
    )


def _compile(units: Units, folder: Path, unit: Unit) -> None:
    source = units.source_of(unit)
    say(f"Compiling {source}, the {folder.name} side")
    units.run(["sh", "-c", unit.command], source)
    (folder / source).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(units.workspace.build_folder / unit.output, folder / source)


def _objects(folder: Path) -> Iterator[tuple[str, IO[bytes]]]:
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            yield str(path.relative_to(folder)), file
