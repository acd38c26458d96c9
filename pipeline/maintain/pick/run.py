"""One selection, many targets. What goes wrong with one target is its result, and the next one goes on."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.maintain.pick.backport import Backport, PickOptions, backport
from pipeline.maintain.pick.publish import Proposal, Published, Publisher, marked
from pipeline.maintain.pick.selection import Selection
from pipeline.maintain.pick.targets import PickBranch, local_target, remote_target
from pipeline.support.branches import check_branch, move_branch
from pipeline.support.errors import BadInput, Conflict, TorchforkError
from pipeline.support.git import Repository

# A backport belongs under the same heading of the release notes as its original.
_CARRIED_LABELS = ("release notes:", "topic:")


@dataclass(frozen=True)
class Destination:
    remote: str = "origin"
    branch: str = ""  # may hold {target}; names the pushed branch where there is a publisher
    publisher: Publisher | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class TargetResult:
    name: str
    backport: Backport | None = None
    branch: str | None = None  # the local branch that was moved
    published: Published | None = None
    error: TorchforkError | None = None

    @property
    def exit_code(self) -> int:
        if self.error:
            return self.error.exit_code
        return 0 if self.backport and self.backport.landing.commit else Conflict.exit_code


def pick_onto(
    repo: Repository, selection: Selection, targets: Sequence[str], options: PickOptions, to: Destination
) -> list[TargetResult]:
    names = list(dict.fromkeys(targets))
    if to.branch and len(names) > 1 and "{target}" not in to.branch:
        raise BadInput("One branch cannot hold the results of several targets.", "Put {target} in its name.")
    if to.publisher:
        options = replace(options, committer=marked(options.committer))
    return [_pick_one(repo, selection, name, options, to) for name in names]


def by_hand(selection: Selection, result: Backport, remote: str) -> str:
    """The git commands that leave this conflict in a work tree."""
    branch = default_branch(selection, result.target)
    steps = [
        *([["git", "fetch", remote]] if remote else []),
        ["git", "switch", "--create", branch, result.target.commit],
        _cherry_pick_command(selection, result),
    ]
    return "\n".join(map(shlex.join, steps))


def _cherry_pick_command(selection: Selection, result: Backport) -> list[str]:
    merges = any(len(commit.parents) > 1 and not commit.stand_in for commit in selection.commits)
    stand_ins = {commit.id: commit.stand_in or commit.id for commit in selection.commits}
    landed = zip(result.changes, result.landing.patches, strict=True)
    commits = [str(change.commit) for change, patch in landed if patch.status != "upstreamed"]
    return [
        "git",
        "cherry-pick",
        "-x",
        *(["--mainline", str(selection.mainline)] if merges else []),
        *(stand_ins.get(commit, commit) for commit in commits),
    ]


def default_branch(selection: Selection, target: PickBranch) -> str:
    what = f"pr-{selection.pull.number}" if selection.pull else selection.commits[-1].id[:12]
    return f"backport/{what}/" + re.sub("[~^:]", "-", target.name)  # a local target may be any revision


def _pick_one(
    repo: Repository, selection: Selection, name: str, options: PickOptions, to: Destination
) -> TargetResult:
    result = TargetResult(name)
    try:
        target = (
            remote_target(to.publisher.remote, name) if to.publisher else local_target(repo, name, to.remote)
        )
        branch = to.branch.replace("{target}", target.name)
        if branch:
            check_branch(repo, branch)
        picked = backport(repo, selection, target, options)
        result = TargetResult(target.name, picked)
        if to.publisher and picked.has_new_commits:
            proposal = _proposal(selection, picked, branch or default_branch(selection, target))
            return replace(result, published=to.publisher.publish(proposal))
        if branch and picked.landing.commit and not (to.publisher or to.dry_run):
            move_branch(repo, branch, picked.landing.commit)
            return replace(result, branch=branch)
    except TorchforkError as error:
        return replace(result, error=error)
    return result


def _proposal(selection: Selection, picked: Backport, branch: str) -> Proposal:
    from pipeline.github.markdown import render

    pull, target = selection.pull, picked.target
    more = f" and {len(selection.commits) - 1} more" if len(selection.commits) > 1 else ""
    title = pull.title if pull and pull.title else selection.commits[0].subject + more
    return Proposal(
        branch,
        str(picked.landing.commit),
        target.name,
        target.commit,
        f"[{target.name}] {title}",
        render("backport", selection=selection, backport=picked),
        tuple(label for label in (pull.labels if pull else ()) if label.startswith(_CARRIED_LABELS)),
        picked.landing.is_guessed,
    )
