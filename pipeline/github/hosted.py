"""What we ask of one repository on GitHub."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

import msgspec

from pipeline.github import replies
from pipeline.github.client import Client, not_github
from pipeline.github.failures import Refused
from pipeline.support.errors import BadInput

T = TypeVar("T")

_NAME = r"[A-Za-z0-9][\w-]*/(?!\.\.?$)[\w.-]+"
_LONGEST_TITLE = 256


def name_in_url(url: str) -> str | None:
    """OWNER/NAME from a remote's https, ssh or scp-like address; None for a folder."""
    found = re.fullmatch(rf"(?:(?:https?|ssh|git)://[^/]+/|[^/:]+:/?)({_NAME})", url.rstrip("/"), re.ASCII)
    return found[1].removesuffix(".git") if found else None


@dataclass(frozen=True)
class Hosted:
    client: Client
    name: str  # OWNER/NAME

    def __post_init__(self) -> None:
        if not re.fullmatch(_NAME, self.name, re.ASCII):
            raise BadInput(f"{self.name!r} does not name a GitHub repository.", "Write it as OWNER/NAME.")

    def path(self, *parts: str | int) -> str:
        return "/".join([f"/repos/{self.name}", *(quote(str(part), safe="") for part in parts)])

    def pull(self, number: int) -> replies.Pull:
        return self.get(replies.Pull, self.path("pulls", number))

    def commits(self, number: int) -> list[replies.PullCommit]:
        return self.get_all(replies.PullCommit, self.path("pulls", number, "commits"))

    def files(self, number: int) -> list[replies.PullFile]:
        return self.get_all(replies.PullFile, self.path("pulls", number, "files"))

    def reviews(self, number: int) -> list[replies.Review]:
        return self.get_all(replies.Review, self.path("pulls", number, "reviews"))

    def events(self, number: int) -> list[replies.IssueEvent]:
        return self.get_all(replies.IssueEvent, self.path("issues", number, "events"))

    def comments(self, number: int) -> list[replies.Comment]:
        return self.get_all(replies.Comment, self.path("issues", number, "comments"))

    def check_runs(self, commit: str) -> list[replies.CheckRun]:
        return self.get_all(replies.CheckRun, self.path("commits", commit, "check-runs"), key="check_runs")

    def statuses(self, commit: str) -> list[replies.CommitStatus]:
        return self.get_all(replies.CommitStatus, self.path("commits", commit, "status"), key="statuses")

    def closed_with_label(self, label: str, since: str) -> set[int]:
        """The numbers of the closed issues and pull requests with `label` that changed after `since`."""
        filters = {"state": "closed", "labels": label, "since": since}
        return {issue.number for issue in self.get_all(replies.Issue, self.path("issues"), filters)}

    def issues(self) -> Iterator[replies.Issue]:
        """Open and closed, the last changed first. Pages are fetched as they are needed."""
        listed = self.client.pages(self.path("issues"), {"state": "all", "sort": "updated"})
        return (convert(each, replies.Issue) for each in listed if "pull_request" not in each)

    def open_issue(self, title: str, body: str) -> replies.Issue:
        return self.write(replies.Issue, "POST", self.path("issues"), {"title": title, "body": body})

    def edit_issue(self, number: int, body: str, state: str) -> replies.Issue:
        return self.write(replies.Issue, "PATCH", self.path("issues", number), {"body": body, "state": state})

    def is_protected(self, branch: str) -> bool:
        return self.get(replies.Protection, self.path("branches", branch)).protected

    def can_write(self, login: str) -> bool:
        found = self._get_if_any(replies.Permission, self.path("collaborators", login, "permission"))
        return found is not None and found.permission in ("admin", "write")  # "maintain" reads as "write"

    def is_in_team(self, team: str, login: str) -> bool:
        """`team` is ORGANISATION/TEAM."""
        organisation, slug, member = (quote(part, safe="") for part in (*team.split("/"), login))
        found = self._get_if_any(
            replies.Membership, f"/orgs/{organisation}/teams/{slug}/memberships/{member}"
        )
        return found is not None and found.state == "active"

    def own_login(self) -> str | None:
        """Whose token this is; None for a workflow's or an app's, which may not ask."""
        try:
            return self.get(replies.User, "/user").login
        except Refused as refusal:
            if refusal.status != 403:
                raise
            return None

    def find_open_pull(self, head: str, base: str) -> replies.PullSummary | None:
        return next((pull for pull in self.open_pulls_from(self.name, head) if pull.base.ref == base), None)

    def open_pulls_from(self, repository: str, branch: str) -> list[replies.PullSummary]:
        filters = {"state": "open", "head": f"{repository.split('/')[0]}:{branch}"}
        listed = self.get_all(replies.PullSummary, self.path("pulls"), filters)
        return [pull for pull in listed if pull.head.ref == branch]

    def propose(
        self, head: str, base: str, title: str, body: str, draft: bool = False
    ) -> replies.PullSummary:
        """Open a pull request from the branch `head`, or bring the open one up to date."""
        text = {"title": title[:_LONGEST_TITLE], "body": body}
        pull = self.find_open_pull(head, base) or self._open_pull(head, base, {**text, "draft": draft})
        if (pull.title, pull.body) == (text["title"], body):
            return pull
        return self.write(replies.PullSummary, "PATCH", self.path("pulls", pull.number), text)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        path = self.path("issues", number, "labels")
        # Adding a label twice changes nothing, so there is no need to look before a retry.
        self.client.create_once(
            lambda: None, lambda: self.client.request("POST", path, json={"labels": labels})
        )

    def add_comment(self, number: int, body: str) -> replies.Comment:
        return self.write(replies.Comment, "POST", self.path("issues", number, "comments"), {"body": body})

    def edit_comment(self, comment: int, body: str) -> replies.Comment:
        return self.write(replies.Comment, "PATCH", self.path("issues", "comments", comment), {"body": body})

    def merge(self, number: int, head: str, method: str) -> str:
        """Merge, and return the new commit. GitHub refuses if the pull request's head is no longer `head`."""
        wanted = {"sha": head, "merge_method": method}
        try:
            return self.write(replies.Merge, "PUT", self.path("pulls", number, "merge"), wanted).sha
        except Refused:
            pull = self.pull(number)  # a retry is refused when the first attempt's reply was lost
            if pull.merged and pull.head.sha == head and pull.merge_commit_sha:
                return pull.merge_commit_sha
            raise

    def _open_pull(self, head: str, base: str, text: Mapping[str, object]) -> replies.PullSummary:
        wanted = {**text, "head": head, "base": base}
        try:
            return self.client.create_once(
                lambda: self.find_open_pull(head, base),
                lambda: self.write(replies.PullSummary, "POST", self.path("pulls"), wanted),
            )
        except Refused as refusal:
            if refusal.status == 422 and (opened_meanwhile := self.find_open_pull(head, base)):
                return opened_meanwhile
            raise

    def get(self, model: type[T], path: str) -> T:
        return convert(self.client.request("GET", path), model)

    def _get_if_any(self, model: type[T], path: str) -> T | None:
        try:
            return self.get(model, path)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def get_all(
        self, model: type[T], path: str, filters: Mapping[str, str] | None = None, key: str = ""
    ) -> list[T]:
        return [convert(item, model) for item in self.client.pages(path, filters, key)]

    def write(self, model: type[T], method: str, path: str, content: Mapping[str, object]) -> T:
        return convert(self.client.request(method, path, json=content), model)


def convert(reply: object, model: type[T]) -> T:
    try:
        return msgspec.convert(reply, model)
    except msgspec.ValidationError as error:
        raise not_github(str(error)) from error
