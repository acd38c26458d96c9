"""Landing a list of changes on a commit, in the object database."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.patching.changes import Change
from pipeline.patching.landing.attempt import Lander
from pipeline.patching.landing.history import History
from pipeline.patching.landing.model import Landed, Landing, Status
from pipeline.patching.landing.paths import check_paths
from pipeline.patching.landing.resolutions import replay
from pipeline.patching.landing.tree import GITLINK, File, Tree
from pipeline.patching.landing.verdict import verdict
from pipeline.support.fast_import import FastImport, fast_import
from pipeline.support.git import TOOL_IDENTITY, Identity, Repository

_COMMITTED = (Status.APPLIED, Status.RESOLVED)


def land(
    repo: Repository,
    onto: str,
    changes: Sequence[Change],
    *,
    strict: bool = False,
    resolutions: Path | None = None,
    committer: Identity = TOOL_IDENTITY,
    keep_going: bool = False,
    explain: bool = True,
) -> Landing:
    """Commit each change on top of the last. No ref, index or work tree is touched.

    `keep_going` passes over a conflict, for previews. `explain` looks up the upstream commits behind a
    conflict or an upstreamed patch.
    """
    tree = Tree(repo, repo.resolve(onto))
    lander = Lander(tree, strict)
    history = History(repo, tree.commit)
    patches: list[Landed] = []
    stopped = False
    with fast_import(repo, tree.commit) as writer:
        for change in changes:
            if stopped and not keep_going:
                patches.append(Landed(change.name, Status.SKIPPED, reason="an earlier patch stopped"))
                continue
            check_paths(change)
            attempt = (resolutions and replay(resolutions, lander, change)) or lander.attempt(change)
            landed = verdict(change, attempt)
            if explain and landed.status not in _COMMITTED:
                behind = history.causes if attempt.stopped else history.origin
                landed = replace(landed, upstream_commits=behind(change, attempt))
            patches.append(landed)
            stopped |= attempt.stopped
            if patches[-1].status in _COMMITTED:
                _commit(writer, change, attempt.files, committer)
                tree.update(attempt.files)
        commits = writer.finish()
    ids = iter(commits)
    patches = [replace(patch, commit=next(ids)) if patch.status in _COMMITTED else patch for patch in patches]
    last_good = commits[-1] if commits else tree.commit
    return Landing(tree.commit, None if stopped else last_good, last_good, tuple(patches))


def _commit(
    writer: FastImport, change: Change, files: Mapping[str, File | None], committer: Identity
) -> None:
    def stored(file: File) -> str:
        return file.content.decode() if file.mode == GITLINK else writer.blob(file.content)

    entries = {path: (file.mode, stored(file)) if file else None for path, file in files.items()}
    message = change.message.replace(b"\0", b"").rstrip(b"\n") or os.fsencode(change.name)
    writer.commit(message + b"\n", entries, change.author or TOOL_IDENTITY, committer)
