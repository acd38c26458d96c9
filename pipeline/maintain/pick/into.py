"""`pick --into`: keep a pick as patches of a set."""

from dataclasses import replace

from pipeline.fork.series import make_fork
from pipeline.maintain.forks import up_to_set
from pipeline.maintain.pick.backport import Backport, PickOptions, backport
from pipeline.maintain.pick.histories import joint_repository
from pipeline.maintain.pick.selection import Selection
from pipeline.maintain.pick.targets import PickBranch
from pipeline.patching.changes import Change
from pipeline.patching.land.results import Landing, Status
from pipeline.project.loading import Project
from pipeline.support.git import Repository


def pick_for_set(
    project: Project, set_name: str, line: str, source: Repository, selection: Selection, options: PickOptions
) -> tuple[Repository, Backport]:
    """Pick onto the line's fork as it is at the end of the set, which is where the patches will land."""
    whole = make_fork(project, line)
    repo = joint_repository(whole.repo, source)
    picked = backport(repo, selection, PickBranch(line, whole.require_commit()), options)
    names = list(project.sets)
    if set_name not in names[:-1] or picked.landing.commit == picked.landing.base:
        return repo, picked
    part = make_fork(up_to_set(project, set_name), line)
    return repo, backport(repo, selection, PickBranch(line, part.require_commit()), options)


def changes_to_import(picked: Backport) -> tuple[Change, ...]:
    pairs = zip(picked.changes, picked.landing.patches, strict=True)
    return tuple(change for change, landed in pairs if landed.status != Status.UPSTREAMED or landed.choice)


def origins_of(selection: Selection, picked: Backport) -> dict[str, str]:
    own = {commit.id for commit in selection.commits}
    address = selection.pull.url if selection.pull else ""
    return {
        change.name: address if address and change.commit in own else str(change.commit)
        for change in picked.changes
    }


def as_imported(picked: Backport, landing: Landing) -> Backport:
    """The import may stop where the pick did not, since it also runs the set's checks."""
    imported = {landed.name: landed for landed in landing.patches}
    patches = tuple(imported.get(landed.name, landed) for landed in picked.landing.patches)
    return replace(picked, landing=replace(landing, patches=patches))
