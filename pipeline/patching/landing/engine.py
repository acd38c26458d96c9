"""Landing a list of changes on a commit, in the object database."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pipeline.patching.changes import Change
from pipeline.patching.landing.attempt import Attempt, Lander
from pipeline.patching.landing.earlier import EarlierChanges
from pipeline.patching.landing.history import History, with_causes
from pipeline.patching.landing.model import NOT_REACHED, Landed, Landing, Status, UpstreamCommit
from pipeline.patching.landing.paths import check_paths
from pipeline.patching.landing.resolutions import replay
from pipeline.patching.landing.tree import GITLINK, File, Tree
from pipeline.patching.landing.verdict import verdict
from pipeline.support.fast_import import FastImport, fast_import
from pipeline.support.git import TOOL_IDENTITY, Identity, Repository

_COMMITTED = (Status.APPLIED, Status.RESOLVED)


class Series(NamedTuple):
    """What a caller knows who lands a series in several parts, on a base without history."""

    upstreamed: Sequence[Change] = ()  # of the earlier parts
    absent: Sequence[Change] = ()
    upstream_commits: Callable[[Attempt], tuple[UpstreamCommit, ...]] | None = None


class _Tried(NamedTuple):
    change: Change
    attempt: Attempt
    landed: Landed
    needed: list[str]


_ALONE = Series()


def land(
    repo: Repository,
    onto: str,
    changes: Sequence[Change],
    *,
    strict: bool = False,
    accept_suggestions: bool = False,
    resolutions: Path | None = None,
    committer: Identity = TOOL_IDENTITY,
    keep_going: bool = False,
    explain: bool = True,
    series: Series = _ALONE,
) -> Landing:
    """Commit each change on top of the last. No ref, index or work tree is touched.

    `keep_going` passes over a conflict, for previews. `explain` looks up the commits behind a conflict or
    an upstreamed patch.
    """
    tree = Tree(repo, repo.resolve(onto))
    lander = Lander(tree, strict)
    earlier = EarlierChanges(lander.originals, list(series.upstreamed), list(series.absent))
    tried: list[_Tried] = []
    with fast_import(repo, tree.commit) as writer:
        for change in changes:
            check_paths(change)
            attempt = resolutions and replay(resolutions, lander, change)
            attempt = attempt or earlier.with_doubt_of_revert(change, lander.attempt(change))
            landed = verdict(change, attempt, strict, accept_suggestions)
            tried.append(_Tried(change, attempt, landed, earlier.needed_by(attempt)))
            if landed.status in _COMMITTED:
                _commit(writer, change, attempt.files, committer)
                tree.update(attempt.files)
            elif landed.status == Status.UPSTREAMED:
                earlier.upstreamed.append(change)
            elif keep_going:
                earlier.absent.append(change)
            else:
                break
        commits = writer.finish()
    patches = _reported(History(repo) if explain else None, tree.commit, tried, commits, series)
    patches += [Landed(c.name, Status.SKIPPED, reason=NOT_REACHED) for c in changes[len(tried) :]]
    last_good = commits[-1] if commits else tree.commit
    stopped = any(patch.status == Status.CONFLICT for patch in patches)
    return Landing(tree.commit, None if stopped else last_good, last_good, tuple(patches))


def _reported(
    history: History | None, tip: str, tried: list[_Tried], commits: list[str], series: Series
) -> list[Landed]:
    """Each change with its commit, or with the commits that explain why it has none."""
    patches, ids, names = [], iter(commits), dict[str, str]()
    for change, attempt, landed, needed in tried:
        if landed.status in _COMMITTED:
            tip = next(ids)
            names[tip], landed = change.name, replace(landed, commit=tip)
        elif history:
            found = history.behind(attempt, tip, change.base)
            own = history.own | names
            if (
                landed.status == Status.CONFLICT
                and own.keys() >= {each.id for each in found}
                and series.upstream_commits
            ):
                found += series.upstream_commits(attempt)
            landed = with_causes(landed, found, own, needed)
        patches.append(landed)
    return patches


def _commit(
    writer: FastImport, change: Change, files: Mapping[str, File | None], committer: Identity
) -> None:
    def stored(file: File) -> str:
        return file.content.decode() if file.mode == GITLINK else writer.blob(file.content)

    entries = {path: (file.mode, stored(file)) if file else None for path, file in files.items()}
    message = change.message.replace(b"\0", b"").rstrip(b"\n") or os.fsencode(change.name)
    writer.commit(message + b"\n", entries, change.author or TOOL_IDENTITY, committer)
