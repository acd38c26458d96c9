"""Landing a line's series on its new base, with every automatic step and what a person has decided."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from pipeline.fork.selection import choose_series, patch_name
from pipeline.fork.series import Fork
from pipeline.maintain.forks import Forks
from pipeline.patching.changes import Change
from pipeline.patching.landing import (
    Landed,
    Landing,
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

    @property
    def _repo(self) -> Repository:
        return self.forks.base(self.line_name).repo

    def replay(self) -> ReplayedSeries:
        bases: dict[str, str] = {}
        parents: dict[str, str] = {}

        def lander(onto: str, changes: Sequence[Change]) -> Landing:
            self._record(changes)
            landing, parent = self._land_layer(onto, changes, self._old_commits()), onto
            for landed in landing.patches:
                bases[landed.name], parents[landed.name] = onto, parent
                parent = landed.commit or parent
            return landing

        return ReplayedSeries(self.forks.make(self.line_name, lander), bases, parents)

    def _record(self, changes: Sequence[Change]) -> None:
        draft = self.forks.draft
        for change in changes:
            resolved = self.by_hand.get(change.name)
            if resolved and (parent := self._repo.find(f"{resolved}^")):
                file = record_resolution(self._repo, draft.folder / RESOLUTIONS, change, parent, resolved)
                draft.put(file.relative_to(draft.folder).as_posix(), file.read_bytes())

    def _old_commits(self) -> dict[str, str]:
        """The old fork's commits for the files that the line goes on using."""
        if self.old_fork is None:
            return {}
        line = self.forks.draft.lines[self.line_name]
        series = choose_series(self.forks.draft.as_project(), line.torch, line.source.kind)
        files = {choice.file for choice in series}
        names = {choice.name for choice in self.old_fork.series if choice.file in files}
        return {
            landed.name: landed.commit
            for landed in self.old_fork.patches
            if landed.commit and patch_name(landed.name) in names
        }

    def _land_layer(self, onto: str, changes: Sequence[Change], old_commits: Mapping[str, str]) -> Landing:
        """A file that was last written for an older base lacks its blobs. The old fork's commit has them."""
        lacking = {c.name for c in changes if c.name in old_commits and not self._has_blobs(c)}
        if lacking:
            trial = land(self._repo, onto, changes, strict=True, keep_going=True, explain=False)
            lacking -= {landed.name for landed in trial.patches if landed.portable}
        exact = [
            replace(change_from_commit(self._repo, old_commits[c.name]), name=c.name)
            if c.name in lacking
            else c
            for c in changes
        ]
        landing = self._land_in_runs(onto, exact)
        patches = (
            replace(each, portable=False) if each.name in lacking else each for each in landing.patches
        )
        return replace(landing, patches=tuple(patches))

    def _has_blobs(self, change: Change) -> bool:
        edited = (file for file in change.files if file.old_path and file.hunks and file.old_mode != "160000")
        return all(file.old_blob and self._repo.read(file.old_blob) is not None for file in edited)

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
                resolutions = self.forks.draft.folder / RESOLUTIONS
                landing = land(self._repo, tip, run, resolutions=resolutions, keep_going=self.keep_going)
                patches += landing.patches
                tip, stopped = landing.last_good, stopped or landing.commit is None
        return Landing(onto, None if stopped else tip, tip, tuple(patches))

    def _decision(self, change: Change, parent: str) -> Landed | None:
        if change.name in self.skipped:
            return Landed(change.name, Status.SKIPPED, reason="left out with --skip")
        resolved = self.by_hand.get(change.name)
        if not resolved or self._repo.find(f"{resolved}^") != parent:
            return None  # an earlier patch has changed since; the recorded resolution may still fit
        done = change_from_commit(self._repo, resolved)
        if not done.files:
            return Landed(change.name, Status.UPSTREAMED, Step.RECORDED, f"{BY_HAND}, in upstream's favour")
        done = replace(done, name=change.name, message=change.message, author=change.author)
        (landed,) = land(self._repo, parent, [done], strict=True).patches
        if landed.commit is None:
            return None
        return replace(landed, status=Status.RESOLVED, step=Step.RECORDED, reason=BY_HAND, portable=False)
