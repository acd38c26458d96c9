"""The shortest list of earlier commits after which a pick lands.

Some answer is found quickly by following the conflicting lines back. What time is left goes into trying
every shorter list, so the answer is the best so far whenever the time runs out.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pipeline.maintain.commits import Commit, read_commit
from pipeline.maintain.pick.selection import picked_change
from pipeline.maintain.pick.suspects import MissingHistory, OutOfTime, Suspects
from pipeline.patching.changes import Change
from pipeline.patching.land.results import Landing
from pipeline.patching.resolve.series import try_to_land
from pipeline.support.git import Repository

Chosen = frozenset[str]

_SINGLES_TRIED_FIRST = 6


@dataclass(frozen=True)
class Prerequisites:
    commits: tuple[Commit, ...]  # oldest first; empty where no list was found
    changes: tuple[Change, ...]  # those and the picks, in the order they land
    exhaustive: bool  # the search ended before its time did: no shorter list exists, or none at all


def find_prerequisites(
    repo: Repository, target: str, picks: Sequence[Change], present: Collection[str], seconds: float
) -> Prerequisites:
    """`present` holds the commits that the target has already picked."""
    search = _Search(repo, target, picks, present, time.monotonic() + seconds)
    try:
        search.follow_the_lines()
        search.drop_the_needless()
        search.try_every_shorter_list()
        exhaustive = True
    except OutOfTime:
        exhaustive = search.best is not None and len(search.best) == 1
    if not search.best:
        return Prerequisites((), (), exhaustive)
    changes = search.in_order(search.best)
    commits = [search.commit(change.commit) for change in changes if change.commit in search.best]
    return Prerequisites(tuple(commits), tuple(changes), exhaustive)


class _Search:
    def __init__(
        self,
        repo: Repository,
        target: str,
        picks: Sequence[Change],
        present: Collection[str],
        deadline: float,
    ) -> None:
        self.best: Chosen | None = None
        self._repo = repo
        self._target = target
        self._picks = picks
        tips = [str(pick.commit) for pick in picks]
        self._excluded = {*present, *tips}
        self._history = MissingHistory(repo, target, tips, deadline)
        self._commits: dict[str, Commit] = {}
        self._changes: dict[str, Change] = {}
        self._blocks: dict[Chosen, tuple[Change, set[str]] | None] = {}

    def follow_the_lines(self) -> None:
        chosen: Chosen = frozenset()
        for suspect in self._next_suspects(chosen)[:_SINGLES_TRIED_FIRST]:
            if self._works(frozenset([suspect])):
                return
        while suspects := self._next_suspects(chosen):
            chosen |= {suspects[0]}
            if self._works(chosen):
                return

    def drop_the_needless(self) -> None:
        """Newest first, since an older commit may be there only for the sake of a newer one."""
        for commit in sorted(self.best or (), key=self._position, reverse=True):
            if self.best and len(self.best) > 1:
                self._works(self.best - {commit})

    def try_every_shorter_list(self) -> None:
        """Breadth first. A list that stops can only be mended by a commit to the files where it stops."""
        level: list[Chosen] = [frozenset()]
        while level and (self.best is None or len(level[0]) + 1 < len(self.best)):
            longer: dict[Chosen, None] = {}
            for chosen in level:
                for suspect in self._next_suspects(chosen):
                    if self._works(chosen | {suspect}):
                        return
                    longer[chosen | {suspect}] = None
            level = list(longer)

    def in_order(self, chosen: Chosen) -> list[Change]:
        """The picks keep the order they were given in; each chosen commit precedes the first later pick."""
        waiting = sorted(chosen, key=self._position)
        ordered = []
        for pick in self._picks:
            while waiting and self._position(waiting[0]) < self._position(str(pick.commit)):
                ordered.append(self._change(waiting.pop(0)))
            ordered.append(pick)
        return ordered

    def commit(self, name: str) -> Commit:
        if name not in self._commits:
            self._commits[name] = read_commit(self._repo, name)
        return self._commits[name]

    def _works(self, chosen: Chosen) -> bool:
        if self._block(chosen):
            return False
        self.best = chosen
        return True

    def _block(self, chosen: Chosen) -> tuple[Change, set[str]] | None:
        """The change at which this list stops, and in which files."""
        self._history.seconds_left()
        if chosen not in self._blocks:
            changes = self.in_order(chosen)
            self._blocks[chosen] = _stop(changes, try_to_land(self._repo, self._target, changes))
        return self._blocks[chosen]

    def _next_suspects(self, chosen: Chosen) -> list[str]:
        found = Suspects((), ())
        if block := self._block(chosen):
            change, paths = block
            commit = self.commit(str(change.commit))
            if commit.parents:
                found = self._history.suspects(commit.id, commit.parents[0], paths)
        return [
            name for name in (*found.near, *found.far) if name not in chosen and name not in self._excluded
        ]

    def _position(self, commit: str) -> int:
        return self._history.position.get(commit, -1)

    def _change(self, name: str) -> Change:
        if name not in self._changes:
            self._changes[name] = picked_change(self._repo, self.commit(name))
        return self._changes[name]


def _stop(changes: Sequence[Change], landing: Landing) -> tuple[Change, set[str]] | None:
    for change, landed in zip(changes, landing.patches, strict=False):
        if landed.status == "conflict":
            touched = {path for file in change.files for path in (file.old_path, file.new_path) if path}
            paths = {conflict.path for conflict in landed.conflicts}
            # Where a file has another name on the target, its history is under the change's own names.
            return change, paths if paths and paths <= touched else paths | touched
    return None
