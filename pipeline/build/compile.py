"""Running PyTorch's own build, and explaining its failures."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pipeline.build.backend import backend_for
from pipeline.build.costs import Forecast
from pipeline.build.packaging.built import unpack_in_place
from pipeline.build.timing import recorded_steps
from pipeline.build.tools import CacheCounters
from pipeline.build.watch import BuildWatcher, Progress
from pipeline.build.workspace import Workspace, source_commit
from pipeline.fork.series import Fork, patches_touching
from pipeline.project.fork_yaml import Profile
from pipeline.support import machine
from pipeline.support.console import duration, say, status_line, warn
from pipeline.support.errors import Failed, MachineLacks
from pipeline.support.files import write_atomically
from pipeline.support.process import Finished, disk_full


class CompilerKilled(Failed):
    pass


@dataclass(frozen=True)
class Compiled:
    wheel: Path  # a folder; the package stage makes the wheel that is kept
    seconds: float  # in PyTorch's build during this run


def memory_per_job(profile: Profile) -> int:
    """With a margin: most files need under 1 GB, but a few kernels need several times that."""
    return (3 if profile.optimise else 2) * machine.GB


def choose_jobs(profile: Profile) -> int:
    return max(1, min(machine.cores(), machine.free_memory() // memory_per_job(profile)))


def compile_wheel(
    fork: Fork,
    workspace: Workspace,
    jobs: int | None = None,
    on_configured: Callable[[], None] = lambda: None,
) -> Compiled:
    """The caller holds the workspace. What `on_configured` raises stops the build at its first object."""
    commit = source_commit(fork, workspace.target)
    if wheel := workspace.built_wheel(commit):
        say("Nothing has changed since the last compile")
        return Compiled(wheel, 0)
    started = time.monotonic()
    workspace.prepare(fork.repo, commit, fork.require_commit())
    draft = workspace.folder / "wheel.draft"
    shutil.rmtree(draft, ignore_errors=True)
    _build_with_retries(fork, workspace, draft, jobs or _remembered_limit(workspace), on_configured)
    if (wheel := next(draft.glob("*.whl"))).is_file():
        unpack_in_place(wheel)
    wheel = workspace.keep_built(wheel, commit)
    seconds = time.monotonic() - started
    say(f"Compiled in {duration(seconds)}")
    return Compiled(wheel, seconds)


def _remembered_limit(workspace: Workspace) -> int:
    """The kernel may have killed the last run along with its compiler; do not walk into that again."""
    limit, jobs = workspace.folder / "job-limit", choose_jobs(workspace.target.profile)
    return min(jobs, int(limit.read_text())) if limit.exists() else jobs


def _build_with_retries(
    fork: Fork, workspace: Workspace, output: Path, jobs: int, on_configured: Callable[[], None]
) -> None:
    backend = backend_for(workspace)
    while True:
        say(f"Compiling {workspace.target.name} with {jobs} jobs (log: {workspace.log})")
        forecast = Forecast(workspace.costs(), (step.name for step in recorded_steps(workspace.build_folder)))
        counters = CacheCounters(workspace.folder)
        with status_line() as show:
            progress = Progress(show, forecast, partial(counters.count, "_cache_hit"))
            watcher = BuildWatcher(progress.step, on_configured)
            env = (
                backend.env | counters.env | {"MAX_JOBS": str(jobs), "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs)}
            )
            finished = workspace.run([*backend.command, output], workspace.tree, env, watcher.read)
        if finished.code == 0:
            (workspace.folder / "job-limit").unlink(missing_ok=True)
            return
        if watcher.disk_full:
            raise disk_full()
        if not watcher.out_of_memory:
            raise explain_failure(fork, workspace, watcher, finished)
        jobs = fewer_jobs(jobs)
        write_atomically(workspace.folder / "job-limit", str(jobs))


def fewer_jobs(jobs: int) -> int:
    """For the next attempt, after a compiler was killed."""
    if jobs == 1:
        raise MachineLacks(
            "A compiler was killed, most likely for lack of memory, although it ran alone.",
            "Free some memory or add swap, then run the same command: it goes on from there.",
        )
    warn("a compiler was killed, most likely for lack of memory; going on with fewer jobs")
    return jobs // 2


def explain_failure(
    fork: Fork,
    workspace: Workspace,
    watcher: BuildWatcher,
    finished: Finished,
    heading: str = "The build failed",
) -> Failed:
    lines = [f"{heading}:", *(watcher.first_error or [finished.tail])]
    if watcher.error_file:
        # A compiler names it from the build folder, and CMake from the top.
        start = workspace.build_folder if watcher.error_file.startswith("../") else workspace.tree
        file = os.path.relpath(start / watcher.error_file, workspace.tree)
        if patches := patches_touching(fork, file):
            lines.append(f"{file} is changed by {', '.join(patches)}.")
        elif (workspace.tree / file).is_file():
            lines.append(f"No patch changes {file}.")
    if watcher.download_failed and not workspace.target.line.network:
        lines.append(
            "A download failed. With `network: true`, a line's build gets the network and your proxy."
        )
    next_step = (
        f"The full log is {workspace.log}. Mend the cause and run the same command: it goes on from there."
    )
    kind = CompilerKilled if watcher.out_of_memory else Failed
    return kind("\n".join(lines).replace(f"{workspace.tree}/", ""), next_step)
