"""Compiling one share of a target's files into the compiler cache, for a later build to gather."""

import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.build.backend import backend_for
from pipeline.build.compile import CompilerKilled, choose_jobs, fewer_jobs
from pipeline.build.costs import Costs
from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.tools import REMOTE_CACHE, CacheCounters, cache_folder, has_ccache
from pipeline.build.units import Unit, Units
from pipeline.build.workspace import Workspace, source_commit
from pipeline.fork.series import make_fork
from pipeline.project.loading import Project
from pipeline.support.console import duration, say, status_line, warn
from pipeline.support.errors import Failed, MachineLacks
from pipeline.support.process import workers
from pipeline.support.shards import Shard


@dataclass(frozen=True)
class CompiledShard:
    target: str
    shard: Shard
    files: int
    all_files: int
    seconds: float
    cache: str
    errors: tuple[str, ...]
    seconds_by_file: dict[str, float]

    def text(self) -> str:
        done = f"{self.files - len(self.errors)} of {self.all_files} files in {duration(self.seconds)}"
        return "\n".join([*self.errors, "Shard {}/{}".format(*self.shard) + f": {done}, into {self.cache}"])


def compile_shard(project: Project, request: Request, shard: Shard, jobs: int | None) -> CompiledShard:
    started = time.monotonic()
    check_request(project, request)
    fork = make_fork(project, request.line_name, request.line, request.unpatched)
    commit, target = fork.require_commit(), resolve_target(project, request)
    if not has_ccache(target.toolchain):
        raise MachineLacks(
            f"A shard leaves its work in ccache, and toolchain {target.toolchain.name} has no recent one.",
            "Install ccache there, or build without --shard.",
        )
    workspace = Workspace.of(target).aside("shard-{}-of-{}".format(*shard))
    with workspace.held():
        workspace.prepare(fork.repo, source_commit(fork, target), commit)
        counters = CacheCounters(workspace.folder)
        # Otherwise the server never gets what this machine has compiled before.
        env = counters.env | {"CCACHE_RESHARE": "1"}
        units = Units(fork, workspace, backend_for(workspace)).with_env(env)
        every = sorted(units.prepare(), key=lambda unit: unit.output)
        share = [every[at] for at in shares([unit.output for unit in every], workspace.costs(), shard)]
        errors, seconds = _compile(units, share, jobs or choose_jobs(target.profile))
        cache = _cache_reached(counters)
        if not errors:  # a runner gets another shard each time, and their folders would fill its disk
            shutil.rmtree(workspace.folder)
    return CompiledShard(
        target.name, shard, len(share), len(every), time.monotonic() - started, cache, errors, seconds
    )


def shares(outputs: Sequence[str], costs: Costs, shard: Shard) -> list[int]:
    """The positions of a shard's files, the longest first. The list is cut into runs of equal cost, and
    every machine makes the same cuts without asking the others."""
    (number, count), seconds = shard, list(map(costs.of, outputs))
    total, before, chosen = sum(seconds), 0.0, []
    for at, cost in enumerate(seconds):
        if int((before + cost / 2) * count / total) == number - 1:
            chosen.append(at)
        before += cost
    return sorted(chosen, key=lambda at: -seconds[at])


def _compile(units: Units, share: Sequence[Unit], jobs: int) -> tuple[tuple[str, ...], dict[str, float]]:
    """The errors, and each object's seconds."""
    say(f"Compiling {len(share)} files with {jobs} jobs")
    errors: list[str] = []
    seconds: dict[str, float] = {}

    def compile_one(unit: Unit) -> None:
        started = time.monotonic()
        try:
            units.run(["sh", "-c", unit.command], units.source_of(unit))
        except CompilerKilled:
            return
        except Failed as error:
            errors.append(error.problem)
        seconds[unit.output] = round(time.monotonic() - started, 1)

    waiting = share
    while True:
        with workers(jobs) as pool, status_line() as show:
            for _ in pool.map(compile_one, waiting):
                show(f"  {len(seconds)} of {len(share)} files")
        if not (waiting := [unit for unit in waiting if unit.output not in seconds]):
            return tuple(sorted(errors)), seconds
        jobs = fewer_jobs(jobs)


def _cache_reached(counters: CacheCounters) -> str:
    remote = os.environ.get(REMOTE_CACHE, "")
    if remote and any(map(counters.count, ("remote_storage_error", "remote_storage_timeout"))):
        warn("the cache server failed, so other machines will compile some of these files again")
        remote = ""
    return remote.partition("|")[0] or str(cache_folder())
