"""Which commits a pull request became.

PyTorch's bot pushes a commit and closes the pull request, so GitHub does not know it as merged, and a
ghstack pull request that GitHub does call merged went into a scratch branch.
"""

import re
from collections.abc import Sequence

from pipeline.github.hosted import Hosted
from pipeline.github.replies import Pull, PullCommit
from pipeline.maintain.commits import Commit, find_revert, log, merge_has_edits, read_commit
from pipeline.maintain.pick.selection import PullRequest, Selection
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository
from pipeline.support.remote import Remote


class NotLanded(BadInput):
    pass


def from_history(repo: Repository, pull: PullRequest, tip: str) -> Selection:
    """By commit messages alone."""
    landed = _by_message(repo, pull, tip)
    if landed is None:
        raise NotLanded(
            f"No commit up to {tip[:12]} says that it is pull request #{pull.number}.",
            "Fetch the branch it landed on and name that with --from, or name the commits themselves.",
        )
    return _selection(repo, pull, [landed], tip)


def from_github(hosted: Hosted, remote: Remote, pull: Pull, tip: str | None = None) -> Selection:
    """`tip` stands in for the branch that it landed on."""
    repo = remote.repo
    labels = tuple(label.name for label in pull.labels)
    named = PullRequest(pull.number, hosted.name, pull.title, pull.html_url, labels)
    stacked = re.fullmatch(r"gh/[^/]+/\d+/base", pull.base.ref)
    trunk = pull.base.repo.default_branch if pull.base.repo else pull.base.ref
    tip = tip or remote.fetch_branch(
        trunk if stacked or pull.base.ref not in remote.branches else pull.base.ref
    )
    if pull.merged and pull.merge_commit_sha and not stacked:
        last = read_commit(repo, remote.fetch(pull.merge_commit_sha))
        rebased = _rebased(repo, last, hosted.commits(pull.number)) if pull.commits > 1 else [last]
        return _selection(repo, named, rebased, tip)
    if landed := _by_message(repo, named, tip):
        return _selection(repo, named, [landed], tip)
    closings = [event.commit_id for event in hosted.events(pull.number) if event.event == "closed"]
    if pull.state == "closed" and closings and closings[-1] and repo.is_ancestor(closings[-1], tip):
        closer = read_commit(repo, closings[-1])
        doubt = f"#{pull.number} was closed by {closer}; check that this commit is its change."
        return _selection(repo, named, [closer], tip, doubt)
    raise NotLanded(
        f"Pull request #{pull.number} has not landed: it is {pull.state}, and no commit names it.",
        "Land it first, or name the commits themselves.",
    )


def _by_message(repo: Repository, pull: PullRequest, tip: str) -> Commit | None:
    """The newest commit, since a change that is reverted and landed again keeps its number."""
    mentions = log(repo, "--extended-regexp", f"--grep=(#|/pull/){pull.number}([^0-9]|$)", tip)
    for commit in mentions:
        repository, number = commit.resolved_pull or ("", 0)
        if number == pull.number and pull.repository.lower() in ("", repository.lower()):
            return commit
    for commit in mentions:
        by_subject = commit.subject_number == pull.number and not commit.resolved_pull
        if by_subject or commit.subject.startswith(f"Merge pull request #{pull.number} "):
            return commit
    return None


def _rebased(repo: Repository, last: Commit, originals: Sequence[PullCommit]) -> list[Commit]:
    """The run of copies that ends at `last`. A squash or a merge is no copy, and stands alone."""
    wanted = {
        (original.commit.message.strip(), int(original.commit.author.date.timestamp()))
        for original in originals
        if original.commit.author and original.commit.author.date
    }
    copies: list[Commit] = []
    for commit in log(repo, "--first-parent", f"--max-count={len(originals)}", last.id):
        if len(commit.parents) > 1 or (commit.message.strip(), commit.authored) not in wanted:
            break
        copies.insert(0, commit)
    return copies or [last]


def _selection(
    repo: Repository, pull: PullRequest, landed: Sequence[Commit], tip: str, *doubts: str
) -> Selection:
    commits = _merged_commits(repo, landed[0]) if len(landed[0].parents) > 1 else landed
    reverts = {
        revert.id: revert for commit in {*landed, *commits} if (revert := find_revert(repo, commit, tip))
    }
    warnings = [f"#{pull.number} was later reverted by {revert}." for _, revert in sorted(reverts.items())]
    return Selection(tuple(commits), 1, pull, (*doubts, *warnings))


def _merged_commits(repo: Repository, merge: Commit) -> list[Commit]:
    """A merged branch's own commits keep their authors, but only a straight one can be replayed."""
    branch = log(repo, "--topo-order", "--reverse", *merge.parents[1:], f"^{merge.parents[0]}")
    straight = branch and all(len(commit.parents) == 1 for commit in branch)
    return branch if straight and not merge_has_edits(repo, merge.id) else [merge]
