"""Landing a line's series on its new base, with every automatic step and what a person has decided."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from pipeline.fork.selection import choose_series, patch_name
from pipeline.fork.series import Fork
from pipeline.maintain.forks import Forks
from pipeline.maintain.upstream_history import UpstreamHistory
from pipeline.patching.changes import Change
from pipeline.patching.landing import (
    Landed,
    Landing,
    Series,
    Status,
    Step,
    change_from_commit,
    land,
    record_resolution,
)
from pipeline.project.loading import RESOLUTIONS
from pipeline.support.git import Repository

BY_HAND = "resolved by hand"


@dataclass(frozen=True)
class ReplayedSeries:
    fork: Fork
    bases: Mapping[str, str]  # the commit under the first patch of each change's layer
    parents: Mapping[str, str]  # the commit that each change was tried on


@dataclass(frozen=True)
class SeriesReplay:
    forks: Forks
    line_name: str
    old_fork: Fork | None
    skipped: Collection[str]
    by_hand: Mapping[str, str]  # a commit for each change, whose parent is the one it conflicted on
    keep_going: bool
    accept_suggestions: bool
    history: UpstreamHistory

    @property
    def _repo(self) -> Repository:
        return self.forks.base(self.line_name).repo

    def replay(self) -> ReplayedSeries:
        bases: dict[str, str] = {}
        parents: dict[str, str] = {}

        def lander(onto: str, changes: Sequence[Change]) -> Landing:
            self._record(changes)
            landing, parent = self._land_layer(onto, changes), onto
            for landed in landing.patches:
                bases[landed.name], parents[landed.name] = onto, parent
                parent = landed.commit or parent
            return landing

        return ReplayedSeries(self.forks.make(self.line_name, lander), bases, parents)

    def _record(self, changes: Sequence[Change]) -> None:
        draft = self.forks.draft
        for change in changes:
            resolved = self.by_hand.get(change.name)
            parent = self._repo.find(f"{resolved}^") if resolved else None
            if (
                not resolved
                or not parent
                or self._repo.find(parent, "tree") == self._repo.find(resolved, "tree")
            ):
                continue
            if file := record_resolution(self._repo, draft.folder / RESOLUTIONS, change, parent, resolved):
                draft.put(file.relative_to(draft.folder).as_posix(), file.read_bytes())

    def _in_old_fork(self) -> dict[str, Landed]:
        """How the files that the line goes on using applied to its old base."""
        if self.old_fork is None:
            return {}
        line = self.forks.draft.lines[self.line_name]
        series = choose_series(self.forks.draft.as_project(), line.torch, line.source.kind)
        files = {choice.file for choice in series}
        names = {choice.name for choice in self.old_fork.series if choice.file in files}
        return {
            landed.name: landed
            for landed in self.old_fork.patches
            if landed.status == Status.APPLIED and patch_name(landed.name) in names
        }

    def _land_layer(self, onto: str, changes: Sequence[Change]) -> Landing:
        """Each patch merges from the old fork, which every machine has, whatever base its file names."""
        old = self._in_old_fork()
        commits = {
            c.name: change_from_commit(self._repo, str(old[c.name].commit)) for c in changes if c.name in old
        }
        base = next((commit.base for commit in commits.values()), None)
        landing = self._land_in_runs(
            onto, [_as_committed(c, commits[c.name], base) if c.name in old else c for c in changes]
        )
        patches = (
            replace(each, portable=False) if each.name in old and not old[each.name].portable else each
            for each in landing.patches
        )
        return replace(landing, patches=tuple(patches))

    def _land_in_runs(self, onto: str, changes: list[Change]) -> Landing:
        """The engine lands each run of changes between those that a person has decided."""
        patches: list[Landed] = []
        tip, stopped = onto, False
        decided = {*self.skipped, *self.by_hand}
        for _, group in groupby(changes, lambda change: change.name if change.name in decided else ""):
            run = list(group)
            if stopped and not self.keep_going:
                patches += [Landed(c.name, Status.SKIPPED, reason="an earlier patch stopped") for c in run]
            elif landed := self._decision(run[0], tip):
                patches.append(landed)
                tip = landed.commit or tip
            else:
                landing = self._land_run(tip, run, self._series(onto, changes, patches))
                patches += landing.patches
                tip, stopped = landing.last_good, stopped or landing.commit is None
        return Landing(onto, None if stopped else tip, tip, tuple(patches))

    def _land_run(self, onto: str, run: list[Change], series: Series) -> Landing:
        return land(
            self._repo,
            onto,
            run,
            accept_suggestions=self.accept_suggestions,
            resolutions=self.forks.draft.folder / RESOLUTIONS,
            keep_going=self.keep_going,
            series=series,
        )

    def _series(self, onto: str, changes: list[Change], done: list[Landed]) -> Series:
        uncommitted = [
            (change, landed) for change, landed in zip(changes, done, strict=False) if not landed.commit
        ]
        return Series(
            [change for change, landed in uncommitted if landed.status == Status.UPSTREAMED],
            [change for change, landed in uncommitted if landed.status != Status.UPSTREAMED],
            self.history.behind if onto == self.forks.base(self.line_name).commit else None,
        )

    def _decision(self, change: Change, parent: str) -> Landed | None:
        if change.name in self.skipped:
            return Landed(change.name, Status.SKIPPED, reason="left out with --skip")
        resolved = self.by_hand.get(change.name)
        if not resolved or self._repo.find(f"{resolved}^") != parent:
            return None  # an earlier patch has changed since; the recorded resolution may still fit
        done = change_from_commit(self._repo, resolved)
        if not done.files:
            return Landed(
                change.name, Status.SKIPPED, reason=f"{BY_HAND} in upstream's favour, so it is left out"
            )
        done = replace(done, name=change.name, message=change.message, author=change.author)
        (landed,) = land(self._repo, parent, [done], strict=True).patches
        if landed.commit is None:
            return None
        return replace(landed, status=Status.RESOLVED, step=Step.RECORDED, reason=BY_HAND, portable=False)


def _as_committed(change: Change, commit: Change, base: str | None) -> Change:
    """The commit's blobs with the file's hunks, which show whether the file still lands as it is."""
    hunks = {file.new_path: file.hunks for file in change.files if file.new_path}
    files = tuple(replace(file, hunks=hunks.get(file.new_path or "", ())) for file in commit.files)
    return replace(change, files=files, base=base, commit=commit.commit)
