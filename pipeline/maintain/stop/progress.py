"""`work/rebase.json`: the rebase or import that has stopped, and what a person has decided in it so far."""

import json
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from pipeline.maintain.rebase.target import Move
from pipeline.maintain.stop.choosing import NO_WISHES, Chooser, Chosen, Wishes
from pipeline.maintain.worktree import WORK, work_folder
from pipeline.patching.changes import Change
from pipeline.patching.land.results import Step
from pipeline.project.document import Section
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput
from pipeline.support.files import key_of, write_json
from pipeline.support.git import Identity


class Stop(Section, frozen=True):
    name: str
    parent: str
    left: dict[str, str]  # each conflicted path, with a digest of what was written there
    index: str = ""  # a digest of git's index as it was laid out
    is_suggestion: bool = False  # the files hold a likely result, so they need no edit
    unsound: tuple[str, ...] = ()  # files that the patch itself leaves unreadable for us


class Progress(Section, frozen=True, kw_only=True):
    format: Literal[1]
    skipped: tuple[str, ...] = ()
    reasons: dict[str, str] = msgspec.field(default_factory=dict)  # for some of the skipped ones
    by_hand: dict[str, str] = msgspec.field(default_factory=dict)  # a commit on the one it conflicted on
    stopped_on: dict[str, dict[str, str]] = msgspec.field(default_factory=dict)  # each one's `digests` then
    stop: Stop | None = None
    wishes: Wishes = NO_WISHES
    chosen: dict[str, Chosen] = msgspec.field(default_factory=dict)
    answered: tuple[str, ...] = ()  # the stops that a person has decided, in order

    def after(self, chooser: Chooser) -> Self:
        """With what a run has chosen, so that the next does not ask again."""
        named = (name for name, each in chooser.chosen.items() if each.step == Step.RECORDED)
        wishes = replace(self.wishes, take=chooser.wishes.take)
        answered = tuple(dict.fromkeys((*self.answered, *named)))
        return replace(self, wishes=wishes, chosen=chooser.chosen, answered=answered)


class Rebasing(Progress, frozen=True, kw_only=True):
    move: Move

    @property
    def line(self) -> str:
        return self.move.line


class Incoming(Section, frozen=True):
    """A patch file, a mailbox or a folder of patches."""

    path: str
    under: str = ""  # the submodule or folder that its paths start from
    after_hipify: bool = False


class Importing(Progress, frozen=True, kw_only=True):
    set: str
    line: str | None  # None: the patches are for every line
    committer: Identity  # with its date, so that each run makes the same commits
    repo: str = ""  # the repository of `picked` and `onto`
    onto: str = ""  # a commit to land on, instead of the line's fork
    files: tuple[Incoming, ...] = ()
    strip: int | None = None
    strict: bool = False
    picked: tuple[Change, ...] = ()
    origins: dict[str, str] = msgspec.field(default_factory=dict)
    storing: dict[str, str] = msgspec.field(
        default_factory=dict
    )  # the new files' hashes, once all have landed


def digests(change: Change) -> dict[str, str]:
    """One for each file of a change, to notice that its patch file was edited."""
    return {file.path: key_of(file.edits) for file in change.files}


def exists(project: Project) -> bool:
    return _file(project).exists()


def load(project: Project) -> Rebasing | Importing:
    if not exists(project):
        raise BadInput(
            "No rebase or import is in progress.", "Start one, such as `torchfork rebase --onto REF`."
        )
    try:
        data = json.loads(_file(project).read_bytes())
        return msgspec.convert(data, Rebasing) if "move" in data else msgspec.convert(data, Importing)
    except (ValueError, TypeError, msgspec.MsgspecError) as error:
        raise BadInput(
            f"{_file(project)} cannot be read: {error}.", "Run `torchfork rebase --abort` and start again."
        ) from error


def save(project: Project, progress: Progress) -> None:
    work_folder(project)
    write_json(_file(project), msgspec.to_builtins(progress))


def delete(project: Project) -> None:
    _file(project).unlink(missing_ok=True)


def _file(project: Project) -> Path:
    return project.root / WORK / "rebase.json"
