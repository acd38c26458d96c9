"""The parts of GitHub's replies and events that we read. Other fields are ignored."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

# Ids reach git's command line, so nothing else may pass for one.
CommitId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?\Z")]


class User(Struct, frozen=True):
    login: str
    type: str = "User"


class Label(Struct, frozen=True):
    name: str


class RepositoryInfo(Struct, frozen=True):
    full_name: str
    default_branch: str


class Branch(Struct, frozen=True):
    ref: str
    sha: CommitId
    repo: RepositoryInfo | None  # None once a contributor has deleted their fork


class PullSummary(Struct, frozen=True):
    number: int
    html_url: str
    state: str
    title: str
    body: str | None
    head: Branch
    base: Branch
    user: User | None
    labels: tuple[Label, ...]
    draft: bool = False


class Pull(PullSummary, frozen=True, kw_only=True):
    merged: bool
    merge_commit_sha: CommitId | None  # until it is merged, only a trial merge
    mergeable: bool | None  # None while GitHub is working it out
    commits: int
    changed_files: int


class Authorship(Struct, frozen=True):
    date: datetime | None = None


class CommitText(Struct, frozen=True):
    message: str
    author: Authorship | None


class PullCommit(Struct, frozen=True):
    sha: CommitId
    commit: CommitText


class PullFile(Struct, frozen=True):
    filename: str
    previous_filename: str | None = None


class Review(Struct, frozen=True):
    user: User | None
    state: str
    commit_id: str | None


class Comment(Struct, frozen=True):
    id: int
    user: User | None
    body: str | None = None


class Issue(Struct, frozen=True):
    number: int
    user: User | None = None
    body: str | None = None


class IssueEvent(Struct, frozen=True):
    event: str = ""
    actor: User | None = None
    commit_id: CommitId | None = None
    label: Label | None = None


class CheckRun(Struct, frozen=True):
    id: int
    name: str
    status: str
    conclusion: str | None


class CommitStatus(Struct, frozen=True):
    context: str
    state: str


class Permission(Struct, frozen=True):
    permission: str


class Membership(Struct, frozen=True):
    state: str


class Protection(Struct, frozen=True):
    protected: bool


class Merge(Struct, frozen=True):
    sha: str
    merged: bool


class Clonable(Struct, frozen=True):
    clone_url: str


class Release(Struct, frozen=True):
    id: int
    tag_name: str
    html_url: str
    upload_url: str
    draft: bool
    prerelease: bool
    body: str | None = None


class Asset(Struct, frozen=True):
    id: int
    name: str
    state: str
    size: int
    digest: str | None = None
