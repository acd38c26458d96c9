"""What a build would fetch and compile, found without downloading or touching its folder."""

from collections.abc import Collection
from dataclasses import dataclass

from pipeline.build.compile import choose_jobs
from pipeline.build.costs import cost_name, shipped_costs
from pipeline.build.request import Request, resolve_target
from pipeline.build.timing import recorded_steps
from pipeline.build.touched import files_reached
from pipeline.build.workspace import Workspace, source_commit
from pipeline.fork.series import Fork
from pipeline.project.loading import Project
from pipeline.support.trees import Index
from pipeline.toolchain import provider_of


@dataclass(frozen=True)
class CompilePlan:
    files: int  # at most: the compiler cache may have some
    seconds: float
    jobs: int
    why: str


def plan_compile(
    project: Project, request: Request, fork: Fork | None, jobs: int | None, accelerate: bool
) -> CompilePlan:
    """`fork` is None where its source is not fetched."""
    jobs, costs = (
        jobs or choose_jobs(project.profile(request.profile)),
        shipped_costs(len(request.archs)).seconds,
    )

    def plan(names: Collection[str], why: str) -> CompilePlan:
        seconds = [costs[name] for name in names]
        return CompilePlan(len(seconds), max([sum(seconds) / jobs, *seconds]), jobs, why)

    fresh = plan(costs, "from nothing, by the record of an optimised torch 2.6 on another machine")
    toolchain = provider_of(project, request.toolchain_name).find()
    if not (fork and toolchain and toolchain.has_python(request.python)):
        return fresh
    workspace = Workspace.of(resolve_target(project, request), accelerate)
    head = workspace.tree / ".git/HEAD"
    if not head.exists() or not fork.repo.is_ancestor(fork.base.commit, head.read_text().strip()):
        return fresh
    commit = source_commit(fork, workspace.target)
    if workspace.built_wheel(commit):
        return plan((), "nothing has changed since the last compile")
    steps = recorded_steps(workspace.build_folder)
    built = {cost_name(step.name): step.seconds for step in steps if step.name.endswith(".o")}
    costs = built if workspace.has_finished() else {**costs, **built}
    if not workspace.keeps_objects(fork.repo, commit):
        return plan(costs, "a setting, a tool, a build script or the list of files has changed")
    index = Index(fork.repo, workspace.folder / "index")
    changed = index.git("diff-index", "--cached", "--name-only", "-z", commit).split("\0")
    # An object's folder need not be its source's, and a CPU kernel has one for each instruction set.
    stems = {path.rpartition("/")[2] for level in files_reached(fork, changed) for path in level}
    stale = {name for name in built if ".".join(name.rpartition("/")[2].split(".")[:2]) in stems}
    return plan(
        stale | (costs.keys() - built.keys()), "what the kept folder lacks, or the edits since then reach"
    )
