"""Picking a selection onto one target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pipeline.maintain.pick.history import Commit, earlier_picks, find_revert
from pipeline.maintain.pick.prerequisites import Prerequisites, find_prerequisites
from pipeline.maintain.pick.selection import Selection, picked_change
from pipeline.maintain.pick.targets import PickBranch
from pipeline.patching.changes import Change
from pipeline.patching.landing import Landed, Landing, Status, UpstreamCommit, files_between, land
from pipeline.support.git import Identity, Repository

SEARCH_SECONDS = 3


@dataclass(frozen=True)
class PickOptions:
    committer: Identity
    with_prerequisites: bool = False
    search_seconds: float = SEARCH_SECONDS
    accept_suggestions: bool = False


@dataclass(frozen=True)
class Backport:
    target: PickBranch
    landing: Landing
    changes: tuple[Change, ...]  # one for each of the landing's patches
    prerequisites: Prerequisites | None = None  # None where no search was made
    warnings: tuple[str, ...] = ()

    @property
    def has_new_commits(self) -> bool:
        return self.landing.commit not in (None, self.landing.base)


def backport(repo: Repository, selection: Selection, target: PickBranch, options: PickOptions) -> Backport:
    changes = tuple(picked_change(repo, commit, selection.mainline) for commit in selection.commits)
    copies = earlier_picks(repo, target.commit, [commit.id for commit in selection.commits])
    recorded = _recorded(repo, selection.commits, copies, target.commit)
    undone = _undone(repo, target.commit, [change for change in changes if change.commit in recorded])
    present = {commit: copy for commit, copy in recorded.items() if commit not in undone}
    landing = _land_absent(repo, target.commit, changes, present, options)
    found = None
    if landing.commit is None and options.search_seconds > 0:
        absent = [change for change in changes if change.commit not in present]
        found = find_prerequisites(repo, target.commit, absent, copies, options.search_seconds)
        if found.commits and options.with_prerequisites:
            changes = (*(change for change in changes if change.commit in present), *found.changes)
            landing = _land_absent(repo, target.commit, changes, present, options)
    warnings = [f"{target.name} once had {recorded[commit]}, but no longer does." for commit in undone]
    return Backport(target, landing, changes, found, tuple(warnings))


def _recorded(
    repo: Repository, commits: Sequence[Commit], copies: Mapping[str, Commit], target: str
) -> dict[str, Commit]:
    """The commits that the target's history holds, as themselves or as copies, and has not reverted."""
    held = {}
    for commit in commits:
        copy = copies.get(commit.id) or (commit if repo.is_ancestor(commit.id, target) else None)
        if copy and not find_revert(repo, copy, target):
            held[commit.id] = copy
    return held


def _undone(repo: Repository, target: str, recorded: Sequence[Change]) -> list[str]:
    """Those that the target took out without saying so: they apply as they did the first time.

    A conflict means instead that the target adapted its copy, or has since built on it.
    """
    if not recorded:
        return []
    again = land(repo, target, recorded, explain=False)
    if any(landed.status not in (Status.APPLIED, Status.UPSTREAMED) for landed in again.patches):
        return []
    if repo.resolve(again.last_good, "tree") == repo.resolve(target, "tree"):
        return []
    return [
        str(change.commit) for change, landed in zip(recorded, again.patches, strict=True) if landed.commit
    ]


def _land_absent(
    repo: Repository,
    onto: str,
    changes: Sequence[Change],
    present: Mapping[str, Commit],
    options: PickOptions,
) -> Landing:
    absent = [change for change in changes if change.commit not in present]
    landing = _as_squashed(repo, onto, absent) or land(
        repo, onto, absent, accept_suggestions=options.accept_suggestions, committer=options.committer
    )
    others = iter(landing.patches)
    patches = [
        _upstreamed(change, present[str(change.commit)]) if change.commit in present else next(others)
        for change in changes
    ]
    return replace(landing, patches=tuple(patches))


def _as_squashed(repo: Repository, onto: str, changes: Sequence[Change]) -> Landing | None:
    """A range whose sum the target has adds nothing, although its commits, one by one, might."""
    if len(changes) < 2 or not changes[0].base or any(b.base != a.commit for a, b in pairwise(changes)):
        return None
    files = files_between(repo, changes[0].base, str(changes[-1].commit))
    landing = land(repo, onto, [replace(changes[-1], files=files, base=changes[0].base)], explain=False)
    if not files or landing.patches[0].status != Status.UPSTREAMED:
        return None
    reason = "the target has what these commits do together"
    return replace(
        landing, patches=tuple(replace(landing.patches[0], name=c.name, reason=reason) for c in changes)
    )


def _upstreamed(change: Change, copy: Commit) -> Landed:
    return Landed(
        change.name,
        Status.UPSTREAMED,
        reason="the target's history has it",
        upstream_commits=(UpstreamCommit(copy.id, copy.subject),),
    )
