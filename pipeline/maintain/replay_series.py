"""Landing a line's series on its new base, starting from its old fork."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pipeline.fork.selection import choose_series, patch_name
from pipeline.fork.series import Fork
from pipeline.maintain import decided
from pipeline.maintain.forks import Forks
from pipeline.maintain.progress import Progress
from pipeline.maintain.upstream_history import UpstreamHistory
from pipeline.patching.changes import Change
from pipeline.patching.landing import Landed, Landing, Status, change_from_commit
from pipeline.project.loading import RESOLUTIONS
from pipeline.support.git import Repository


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
    progress: Progress
    keep_going: bool
    history: UpstreamHistory

    @property
    def _repo(self) -> Repository:
        return self.forks.base(self.line_name).repo

    def replay(self) -> ReplayedSeries:
        bases: dict[str, str] = {}
        parents: dict[str, str] = {}

        def lander(onto: str, changes: Sequence[Change]) -> Landing:
            landing = self._land_layer(onto, changes)
            bases.update((change.name, onto) for change in changes)
            parents.update(decided.parents(landing))
            return landing

        return ReplayedSeries(self.forks.make(self.line_name, lander), bases, parents)

    def _lander(self, onto: str) -> decided.DecidedLander:
        is_top = onto == self.forks.base(self.line_name).commit
        return decided.DecidedLander(
            self._repo,
            self.progress,
            self.forks.draft.folder / RESOLUTIONS,
            self.keep_going,
            upstream_commits=self.history.behind if is_top else None,
        )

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
        draft, lander, old = self.forks.draft, self._lander(onto), self._in_old_fork()
        for file in lander.record(changes):
            draft.put(file.relative_to(draft.folder).as_posix(), file.read_bytes())
        commits = {
            c.name: change_from_commit(self._repo, str(old[c.name].commit)) for c in changes if c.name in old
        }
        base = next((commit.base for commit in commits.values()), None)
        landing = lander.land(
            onto, changes, lambda c: _as_committed(c, commits[c.name], base) if c.name in old else c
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
