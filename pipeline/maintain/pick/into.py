"""`pick --into`: keep a pick as patches of a set."""

import shlex

from pipeline.fork.series import make_fork
from pipeline.maintain.pick.backport import Backport, PickOptions, backport
from pipeline.maintain.pick.run import cherry_pick_command
from pipeline.maintain.pick.selection import Selection
from pipeline.maintain.pick.targets import PickBranch
from pipeline.maintain.pick.workbench import workbench
from pipeline.maintain.store import Stored, end_of_set, store
from pipeline.project.loading import Project
from pipeline.support.git import Repository


def pick_for_set(
    project: Project, set_name: str, line: str, source: Repository, selection: Selection, options: PickOptions
) -> tuple[Repository, Backport]:
    """Pick onto the line's fork as it is at the end of the set, which is where the patches will land."""
    whole = make_fork(project, line)
    repo = workbench(whole.repo, source)
    picked = backport(repo, selection, PickBranch(line, whole.require_commit()), options)
    names = list(project.sets)
    if set_name not in names[:-1] or picked.landing.commit == picked.landing.base:
        return repo, picked
    part = end_of_set(project, set_name, line)
    return repo, backport(repo, selection, PickBranch(line, part.require_commit()), options)


def keep(
    project: Project,
    set_name: str,
    line: str | None,
    repo: Repository,
    selection: Selection,
    picked: Backport,
) -> Stored:
    own = {commit.id for commit in selection.commits}
    address = selection.pull.url if selection.pull else ""
    origins = {
        change.name: address if address and change.commit in own else str(change.commit)
        for change in picked.changes
    }
    return store(project, set_name, repo, picked.landing, line=line, origins=origins)


def by_hand_in_line(line: str, source: Repository, selection: Selection, picked: Backport) -> str:
    steps = [
        shlex.join(["torchfork", "edit", "--line", line]) + "    # then, in the folder that it names:",
        shlex.join(["git", "fetch", str(source.git_dir), *(commit.id for commit in selection.commits)]),
        shlex.join(cherry_pick_command(selection, picked)),
        shlex.join(["torchfork", "export", "--line", line]) + "    # back in the project's folder",
    ]
    return "\n".join(steps)
