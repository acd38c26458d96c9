"""Landing a line's series on its new base, starting from its old fork."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pipeline.fork.selection import choose_series, patch_name
from pipeline.fork.series import Fork
from pipeline.maintain.forks import Forks
from pipeline.maintain.rebase.upstream import UpstreamHistory
from pipeline.maintain.stop.checked import check_that_turns, touched_files_compile
from pipeline.maintain.stop.choosing import Chooser
from pipeline.maintain.stop.decided import Decisions
from pipeline.maintain.stop.progress import Progress
from pipeline.patching.changes import Change
from pipeline.patching.land.commits import changes_from_commits
from pipeline.patching.land.results import Landing, PatchResult, Status, Step, UpstreamCommit
from pipeline.patching.land.series import LandOptions
from pipeline.project.loading import RESOLUTIONS
from pipeline.support.git import Repository


@dataclass(frozen=True)
class ReplayedSeries:
    fork: Fork
    bases: Mapping[str, str]  # the commit under the first patch of each change's layer
    parents: Mapping[str, str]  # the commit under each patch
    chooser: Chooser
    history: UpstreamHistory


@dataclass(frozen=True)
class SeriesReplay:
    forks: Forks
    line_name: str
    old_fork: Fork | None
    progress: Progress
    keep_going: bool
    history: UpstreamHistory
    chooser: Chooser

    @property
    def _repo(self) -> Repository:
        return self.forks.base(self.line_name).repo

    def replay(self) -> ReplayedSeries:
        bases: dict[str, str] = {}
        parents: dict[str, str] = {}

        def land_layer(onto: str, changes: Sequence[Change]) -> Landing:
            landing = self._land_layer(onto, changes)
            bases.update((change.name, onto) for change in changes)
            parents.update(landing.parents)
            return landing

        return ReplayedSeries(
            self.forks.make(self.line_name, land_layer), bases, parents, self.chooser, self.history
        )

    def _decisions(self, onto: str) -> Decisions:
        """History, checks and compiling are those of the top tree."""
        draft, base = self.forks.draft, self.forks.base(self.line_name)
        options = LandOptions(draft.folder / RESOLUTIONS, keep_going=self.keep_going, choose=self.chooser)
        self.chooser.check = self.chooser.compiles = None
        if onto != base.commit:
            return Decisions(self._repo, self.progress, options)
        project, fork = (
            draft.as_project(),
            Fork(self.line_name, draft.lines[self.line_name], base, onto, (), ()),
        )
        self.chooser.check = partial(check_that_turns, project, fork)
        self.chooser.compiles = partial(touched_files_compile, project, fork)
        options = replace(options, upstream_commits=self.history.behind)
        return Decisions(self._repo, self.progress, options, self._found_upstream)

    def _found_upstream(self, change: Change) -> UpstreamCommit | None:
        """A set's one link to upstream is that of its one patch."""
        draft, set_name = self.forks.draft, change.name.partition("/")[0]
        slots, links = draft.slots[set_name], draft.as_project().sets[set_name].upstream
        origins = [slot.entry.origin for slot in slots if slot.name == patch_name(change.name)]
        is_alone = len(links) == len({slot.name for slot in slots}) == 1
        return self.history.find(self._repo, change, [*origins, *(links if is_alone else ())])

    def _in_old_fork(self) -> dict[str, PatchResult]:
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
        draft, decisions, old = self.forks.draft, self._decisions(onto), self._in_old_fork()

        def record(resolved: Mapping[str, str]) -> None:
            for file in decisions.record(draft.folder / RESOLUTIONS, changes, resolved):
                draft.put(file.relative_to(draft.folder).as_posix(), file.read_bytes())

        record(self.progress.by_hand)
        ids = {c.name: str(old[c.name].commit) for c in changes if c.name in old}
        commits = dict(zip(ids, changes_from_commits(self._repo, ids.values()), strict=True))
        base = next((commit.base for commit in commits.values()), None)
        landing = decisions.land(
            onto, changes, lambda c: _as_committed(c, commits[c.name], base) if c.name in old else c
        )
        record(
            {p.name: p.commit for p in landing.patches if p.commit and p.choice and p.step == Step.RECORDED}
        )
        patches = (
            replace(each, portable=False) if each.name in old and not old[each.name].portable else each
            for each in landing.patches
        )
        return replace(landing, patches=tuple(patches))


def _as_committed(change: Change, commit: Change, base: str | None) -> Change:
    """The commit's blobs with the file's hunks, which show whether the file still lands as it is."""
    hunks = {file.new_path: file.hunks for file in change.files if file.new_path}
    files = tuple(replace(file, hunks=hunks.get(file.new_path or "", ())) for file in commit.files)
    return replace(change, files=files, base=base, commit=commit.commit)
