"""Picking a selection onto one target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from msgspec import structs

from pipeline.maintain.commits import Commit, find_revert, held_commits
from pipeline.maintain.pick.prerequisites import Prerequisites, find_prerequisites
from pipeline.maintain.pick.selection import Selection, picked_change
from pipeline.maintain.pick.targets import PickBranch
from pipeline.maintain.stop.choosing import NO_WISHES, Chooser, Wishes
from pipeline.maintain.upstream_copy import land_with_history
from pipeline.patching.changes import Change
from pipeline.patching.land.commits import files_between
from pipeline.patching.land.results import Choice, Landing, PatchResult, Status, Step, UpstreamCommit
from pipeline.patching.land.series import LandOptions
from pipeline.patching.resolve.choices import MOST_CHOICES
from pipeline.patching.resolve.series import try_to_land
from pipeline.support.console import abbreviated_list
from pipeline.support.git import Identity, Repository

SEARCH_SECONDS = 3
WITH_PREREQUISITES = "with-prerequisites"  # a choice of several commits


@dataclass(frozen=True)
class PickOptions:
    committer: Identity
    with_prerequisites: bool = False
    search_seconds: float = SEARCH_SECONDS
    wishes: Wishes = NO_WISHES


@dataclass(frozen=True)
class Backport:
    target: PickBranch
    landing: Landing
    changes: tuple[Change, ...]  # one for each of the landing's patches
    prerequisites: Prerequisites | None = None  # None where no search was made
    warnings: tuple[str, ...] = ()
    has_prerequisites: bool = False  # they were picked too

    @property
    def has_new_commits(self) -> bool:
        return self.landing.commit not in (None, self.landing.base)


def backport(repo: Repository, selection: Selection, target: PickBranch, options: PickOptions) -> Backport:
    changes = tuple(picked_change(repo, commit, selection.mainline) for commit in selection.commits)
    copies = held_commits(repo, target.commit, selection.commits)
    recorded = _recorded(repo, selection.commits, copies, target.commit)
    undone = _undone(repo, target.commit, [change for change in changes if change.commit in recorded])
    present = {commit: copy for commit, copy in recorded.items() if commit not in undone}
    wants_them = options.with_prerequisites or WITH_PREREQUISITES in options.wishes.take
    wishes = (
        structs.replace(options.wishes, take=())
        if WITH_PREREQUISITES in options.wishes.take
        else options.wishes
    )
    landing = _land_absent(
        repo, target.commit, changes, present, replace(options, wishes=NO_WISHES if wants_them else wishes)
    )
    found = None
    if (
        landing.commit is None
        or any(each.step == Step.SUGGESTED and wishes.take_first for each in landing.patches)
    ) and options.search_seconds > 0:
        absent = [change for change in changes if change.commit not in present]
        found = find_prerequisites(repo, target.commit, absent, copies, options.search_seconds)
    whole = (
        (*(change for change in changes if change.commit in present), *found.changes)
        if found and found.commits
        else ()
    )
    if wants_them and landing.commit is None:
        changes = whole or changes
        landing = _land_absent(repo, target.commit, changes, present, replace(options, wishes=wishes))
    elif whole and found:
        with_them = _land_absent(repo, target.commit, whole, present, replace(options, wishes=NO_WISHES))
        landing = _offering(repo, landing, with_them, found)
    warnings = [f"{target.name} once had {recorded[commit]}, but no longer does." for commit in undone]
    return Backport(target, landing, changes, found, tuple(warnings), bool(whole) and changes == whole)


def _offering(repo: Repository, landing: Landing, with_them: Landing, found: Prerequisites) -> Landing:
    """The first stop gains the choice of picking the earlier commits too, after the two best."""
    stop = next((each for each in landing.patches if each.conflicts or each.choice), None)
    if not stop or not with_them.commit:
        return landing
    description = f"first {abbreviated_list([str(commit) for commit in found.commits], 3)}"
    choice = Choice(
        WITH_PREREQUISITES,
        description,
        (),
        objection="it picks more than was asked for",
        commit=with_them.commit,
    )
    offered = replace(stop, choices=(*stop.choices[:2], choice, *stop.choices[2:])[:MOST_CHOICES])
    return replace(landing, patches=tuple(offered if each is stop else each for each in landing.patches))


def _recorded(
    repo: Repository, commits: Sequence[Commit], copies: Mapping[str, Commit], target: str
) -> dict[str, Commit]:
    """The commits that the target's history holds, as themselves or as copies, and has not reverted."""
    held = {commit.id: copies[commit.id] for commit in commits if commit.id in copies}
    return {name: copy for name, copy in held.items() if not find_revert(repo, copy, target)}


def _undone(repo: Repository, target: str, recorded: Sequence[Change]) -> list[str]:
    """Those that the target took out without saying so: they apply as they did the first time.

    A conflict means instead that the target adapted its copy, or has since built on it.
    """
    if not recorded:
        return []
    again = try_to_land(repo, target, recorded)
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
    how = LandOptions(committer=options.committer, choose=Chooser(repo, options.wishes))
    landing = _as_squashed(repo, onto, absent) or land_with_history(repo, onto, absent, how)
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
    landing = try_to_land(repo, onto, [replace(changes[-1], files=files, base=changes[0].base)])
    if not files or landing.patches[0].status != Status.UPSTREAMED:
        return None
    reason = "the target has what these commits do together"
    return replace(
        landing, patches=tuple(replace(landing.patches[0], name=c.name, reason=reason) for c in changes)
    )


def _upstreamed(change: Change, copy: Commit) -> PatchResult:
    return PatchResult(
        change.name,
        Status.UPSTREAMED,
        reason="the target's history has it",
        upstream_commits=(UpstreamCommit(copy.id, copy.subject),),
    )
