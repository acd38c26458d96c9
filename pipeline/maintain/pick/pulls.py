"""From what follows --pr to a selection: through GitHub where it can be asked, else from history alone."""

import os
import re
from dataclasses import replace

from pipeline.github.client import Client
from pipeline.github.failures import Unanswered
from pipeline.github.hosted import Hosted, name_in_url
from pipeline.maintain.pick.landed import from_github, from_history
from pipeline.maintain.pick.selection import PullRequest, Selection
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository
from pipeline.support.remote import Remote, remote_urls

_REFERENCE = re.compile(
    r"(?:(?:https://[^/]+/)?(?P<repository>[^/#\s]+/[^/#\s]+)(?:#|/pull/)|#)?(?P<number>[1-9][0-9]*)(?:[/#?].*)?"
)


def github_name(repo: Repository, remote: str, given: str | None) -> str:
    """OWNER/NAME of the repository behind `remote`; empty where nothing says."""
    url = remote_urls(repo).get(remote, "")
    return given or name_in_url(url) or os.environ.get("GITHUB_REPOSITORY", "")


def select_pull(repo: Repository, reference: str, remote: str, github: str, source: str | None) -> Selection:
    """`github` is the repository behind `remote`; `source` overrides the branch that is searched."""
    parsed = _REFERENCE.fullmatch(reference)
    if not parsed:
        raise BadInput(
            f"{reference!r} is no pull request.", "Give its number, OWNER/NAME#NUMBER or its address."
        )
    pull = PullRequest(int(parsed["number"]), parsed["repository"] or github)
    urls = remote_urls(repo)
    if pull.repository.lower() != github.lower():
        named = (
            name for name, url in urls.items() if (name_in_url(url) or "").lower() == pull.repository.lower()
        )
        remote = next(named, remote)
    tip = repo.resolve(source) if source else None
    if not pull.repository or remote not in urls:
        return from_history(repo, pull, tip or trunk(repo, remote))
    hosted = Hosted(Client.from_environment(), pull.repository)
    try:
        return from_github(hosted, Remote(repo, remote), hosted.pull(pull.number), tip)
    except Unanswered as silence:
        try:
            selection = from_history(repo, pull, tip or trunk(repo, remote))
        except BadInput:
            raise silence from None
        doubt = f"GitHub did not answer, so #{pull.number} was looked up in the history already fetched."
        return replace(selection, warnings=(doubt, *selection.warnings))


def trunk(repo: Repository, remote: str) -> str:
    tracked = [f"refs/remotes/{remote}/{name}" for name in ("HEAD", "main", "master")]
    for name in (*tracked, "refs/heads/main", "refs/heads/master", "HEAD"):
        if commit := repo.find(name):
            return commit
    raise BadInput("There is no branch to search for the pull request.", "Name one with --from.")
