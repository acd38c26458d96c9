"""What to pick: commits and ranges, and the changes made of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.maintain.adopt.flatten import flatten
from pipeline.maintain.commits import Commit, log, merge_has_edits, read_commit
from pipeline.patching.changes import Change
from pipeline.patching.land.commits import change_from_commit
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository


@dataclass(frozen=True)
class PullRequest:
    number: int
    repository: str = ""  # OWNER/NAME, where known
    title: str = ""
    url: str = ""
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    commits: tuple[Commit, ...]  # in the order they land
    mainline: int | None = None  # the parent that a merge is compared with
    pull: PullRequest | None = None
    warnings: tuple[str, ...] = ()


def select_commits(repo: Repository, words: Sequence[str], mainline: int | None = None) -> Selection:
    chosen = {commit.id: commit for word in words for commit in _expand(repo, word)}
    for commit in chosen.values():
        if len(commit.parents) > 1 and mainline is None and not commit.stand_in:
            raise BadInput(
                f"{commit} is a merge.", "Add --mainline 1 to pick all that it brought to its first parent."
            )
    return Selection(tuple(chosen.values()), mainline)


def without_merges(repo: Repository, commits: Sequence[Commit]) -> list[Commit]:
    """Leave out merges, unless that would lose an edit made in one."""
    for commit in commits:
        if len(commit.parents) > 1 and merge_has_edits(repo, commit.id):
            raise BadInput(
                f"The merge {commit} has edits of its own, which replaying the commits around it would lose.",
                "Name the commits one by one, or squash them first.",
            )
    return [commit for commit in commits if len(commit.parents) < 2]


def picked_change(repo: Repository, commit: Commit, mainline: int | None = None) -> Change:
    if commit.stand_in:
        change = replace(change_from_commit(repo, commit.stand_in), name=str(commit), commit=commit.id)
    else:
        change = change_from_commit(repo, commit.id, mainline if len(commit.parents) > 1 else None)
    return replace(change, message=_with_origin(change.message, commit.id))


def _expand(repo: Repository, word: str) -> list[Commit]:
    start, dots, end = word.partition("..")
    if not dots or repo.find(word):
        return [read_commit(repo, repo.resolve(word))]
    if end.startswith("."):
        raise BadInput(f"{word!r} takes commits from both sides.", f"Write {start}..{end[1:]} instead.")
    older, newer = repo.resolve(start or "HEAD"), repo.resolve(end or "HEAD")
    commits = log(repo, "--topo-order", "--reverse", newer, f"^{older}")
    has_edited_merge = any(len(each.parents) > 1 and merge_has_edits(repo, each.id) for each in commits)
    if has_edited_merge and len(bases := repo.api.merge_base(older, newer, all=True)) == 1:
        origins = flatten(repo, bases[0].hexsha, newer)
        commits = [replace(read_commit(repo, origin), stand_in=new) for new, origin in origins.items()]
    else:
        commits = without_merges(repo, commits)
    if not commits:
        raise BadInput(f"The range {word} holds no commit.", "Write it as OLDER..NEWER; OLDER is left out.")
    return commits


def _with_origin(message: bytes, commit: str) -> bytes:
    """As `git cherry-pick -x`: the line joins a closing block of trailers, else starts a paragraph."""
    text = message.rstrip()
    _, has_body, last = text.rpartition(b"\n\n")
    trailer = re.compile(rb"[\w-]+: |\(cherry picked from commit ")
    joins = has_body and all(trailer.match(line) for line in last.split(b"\n"))
    gap = b"\n" if joins else b"\n\n" if text else b""
    return b"%s%s(cherry picked from commit %s)\n" % (text, gap, commit.encode())
