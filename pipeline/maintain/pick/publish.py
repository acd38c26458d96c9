"""A branch and a pull request for a result, made once and then kept up to date."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from pipeline.maintain.commits import Commit, log, read_commit
from pipeline.support.errors import BadInput
from pipeline.support.git import Identity
from pipeline.support.remote import Remote

if TYPE_CHECKING:
    from pipeline.github.hosted import Hosted

# Marks the commits that we may replace. Amending or rebasing one by hand takes the mark off.
_MARK = " via torchfork"


@dataclass(frozen=True)
class Proposal:
    branch: str
    commit: str
    base_branch: str
    base: str
    title: str
    body: str
    labels: tuple[str, ...] = ()
    draft: bool = False


@dataclass(frozen=True)
class Published:
    branch: str
    commit: str
    state: Literal["created", "updated", "unchanged"]
    title: str
    body: str
    dry_run: bool
    pull_request: str | None = None  # its address


def marked(committer: Identity) -> Identity:
    return replace(committer, name=committer.name + _MARK)


def is_marked(commit: Commit) -> bool:
    return commit.committer.endswith(_MARK)


@dataclass(frozen=True)
class Publisher:
    remote: Remote
    hosted: "Hosted | None" = None  # without it, no pull request is opened
    dry_run: bool = False

    def publish(self, proposal: Proposal) -> Published:
        published = self._push(proposal)
        if self.hosted is None or self.dry_run:
            return published
        pull = self.hosted.propose(
            proposal.branch, proposal.base_branch, proposal.title, proposal.body, proposal.draft
        )
        if missing := sorted(set(proposal.labels) - {label.name for label in pull.labels}):
            self.hosted.add_labels(pull.number, missing)
        return replace(published, pull_request=pull.html_url)

    def _push(self, proposal: Proposal) -> Published:
        if proposal.branch == proposal.base_branch:
            raise BadInput(
                f"The result would be pushed to {proposal.branch} itself.", "Give another --branch."
            )
        published = Published(
            proposal.branch, proposal.commit, "created", proposal.title, proposal.body, self.dry_run
        )
        old = self.remote.fetch_branch(proposal.branch) if proposal.branch in self.remote.branches else None
        if old and self._is_current(old, proposal):
            return replace(published, commit=old, state="unchanged")  # approvals and checks stay valid
        if old:
            self._require_ours(old, proposal)
        if not self.dry_run:
            self.remote.push(proposal.commit, f"refs/heads/{proposal.branch}", replacing=old)
        return replace(published, state="updated") if old else published

    def _is_current(self, old: str, proposal: Proposal) -> bool:
        repo = self.remote.repo
        if repo.resolve(old, "tree") != repo.resolve(proposal.commit, "tree"):
            return False
        before, after = (log(repo, tip, f"^{proposal.base}") for tip in (old, proposal.commit))
        return [commit.message for commit in before] == [commit.message for commit in after]

    def _require_ours(self, old: str, proposal: Proposal) -> None:
        repo = self.remote.repo
        commits = log(repo, old, f"^{proposal.base}") or [read_commit(repo, old)]
        if theirs := next((commit for commit in commits if not is_marked(commit)), None):
            raise BadInput(
                f"The branch {proposal.branch} holds work by {theirs.committer} that would be lost: {theirs}",
                f"Go on with that branch by hand, or delete it on {self.remote.name} and try again.",
            )
