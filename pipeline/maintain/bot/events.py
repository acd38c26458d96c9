"""The file in which GitHub describes what started a workflow."""

import json
from pathlib import Path

import msgspec
from msgspec import Struct

from pipeline.github.replies import Comment, Label, RepositoryInfo
from pipeline.support.errors import BadInput
from pipeline.support.files import read_input


class Issue(Struct, frozen=True):
    number: int
    pull_request: dict[str, object] | None = None  # only where the issue is one


class EventPull(Struct, frozen=True):
    number: int
    state: str = ""


class Named(Struct, frozen=True):
    full_name: str


class WorkflowRun(Struct, frozen=True):
    event: str
    head_sha: str
    head_branch: str | None = None
    head_repository: Named | None = None


class Event(Struct, frozen=True):
    """The kinds of event have no common tag; each is known by the fields that it has."""

    action: str | None = None
    repository: RepositoryInfo | None = None
    issue: Issue | None = None
    comment: Comment | None = None
    pull_request: EventPull | None = None
    label: Label | None = None
    workflow_run: WorkflowRun | None = None
    schedule: str | None = None
    workflow: object = None  # its path where it was started by hand; an object in other events

    @property
    def is_new_pull_comment(self) -> bool:
        """An edit is not obeyed: others can edit a comment that a maintainer wrote."""
        on_a_pull = self.issue is not None and self.issue.pull_request is not None
        return on_a_pull and self.comment is not None and self.action == "created"

    @property
    def may_want_backports(self) -> bool:
        closed = self.pull_request is not None and self.pull_request.state == "closed"
        return closed and self.action in ("closed", "labeled")

    @property
    def is_timer(self) -> bool:
        return self.schedule is not None or isinstance(self.workflow, str)


def read_event(path: Path) -> Event:
    next_step = "Give the file that GitHub Actions names in GITHUB_EVENT_PATH."
    try:
        # The standard parser also takes UTF-16 and a byte order mark, as a file saved on Windows has.
        return msgspec.convert(json.loads(read_input(path, next_step)), Event)
    except (ValueError, msgspec.ValidationError) as error:
        raise BadInput(f"{path} is not a GitHub event: {error}.", next_step) from error
