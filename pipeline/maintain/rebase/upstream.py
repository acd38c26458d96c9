"""The upstream commits behind a rebase's conflict. A base comes without them, so they are fetched late."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pipeline.fork.source import Base
from pipeline.maintain.upstream_copy import find_upstream_copy
from pipeline.patching.changes import Change
from pipeline.patching.land.history import History
from pipeline.patching.land.results import PatchResult, UpstreamCommit
from pipeline.support.console import say, warn
from pipeline.support.errors import TorchforkError
from pipeline.support.files import key_of, locked
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.remote import Remote, is_local

# A release is tagged some weeks after its branch left the trunk, where the next release went on.
_SECONDS_BEFORE_THE_OLD_BASE = 120 * 24 * 3600


class UpstreamHistory:
    def __init__(self, old: Base | None, new: Base, may_download: bool) -> None:
        self._old, self._new, self._may_download = old, new, may_download

    def behind(self, result: PatchResult) -> tuple[UpstreamCommit, ...]:
        return self._history.behind(result, self._new.commit, self._since) if self._history else ()

    def find(self, shared: Repository, change: Change, origins: Sequence[str]) -> UpstreamCommit | None:
        """The commit of the new base that is this change."""
        if not self._history:
            return None
        return find_upstream_copy(self._history, self._new.commit, self._since, change, origins, shared)

    @property
    def _since(self) -> str | None:
        return self._old.commit if self._old else None

    @cached_property
    def _history(self) -> History | None:
        return History(self.repo) if self.repo else None

    @cached_property
    def repo(self) -> Repository | None:
        location = self._new.location
        try:
            if location and is_local(location):
                return Repository.open(Path(location))
            if location and self._may_download and self._old and self._old.location:
                return self._downloaded(location, self._old)
        except TorchforkError as error:
            warn(f"The upstream commits behind the conflict are not known: {error.problem}")
        return None

    def _downloaded(self, location: str, old: Base) -> Repository:
        """Into a repository of its own, so that the bases stay as shallow as they are on other machines."""
        made = int(old.repo.text("log", "-1", "--format=%ct", old.commit))
        done = f"refs/history/{key_of(old.commit, self._new.commit)}"
        with locked(home("locks", "history"), "upstream's history"):
            repo = Repository.create(home("repos", "history.git"))
            if not repo.find(done):
                remote = Remote(repo, location)
                say(f"Fetching the history of {self._new.commit[:12]} from {remote}, to explain the conflict")
                since = f"@{max(0, made - _SECONDS_BEFORE_THE_OLD_BASE)} +0000"
                remote.fetch_refs(self._new.commit, shallow_since=since)
                if old.location == location and not repo.find(old.commit):
                    remote.fetch_refs(old.commit, shallow_since=since)
                repo.set_ref(done, self._new.commit)
        return repo
