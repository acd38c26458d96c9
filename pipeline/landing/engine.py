"""Landing a list of changes on a commit, in the object database."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.changes import Change
from pipeline.git import TOOL_IDENTITY, Identity, Repository
from pipeline.landing.attempt import Lander
from pipeline.landing.history import History
from pipeline.landing.model import Landed, Landing, Status
from pipeline.landing.paths import check_paths
from pipeline.landing.resolutions import replay
from pipeline.landing.tree import Tree
from pipeline.landing.verdict import verdict
from pipeline.landing.writer import CommitWriter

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
    with tempfile.TemporaryFile() as spool:
        writer = CommitWriter(repo, tree.commit, committer, spool)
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
                writer.add(change, attempt.files)
                tree.update(attempt.files)
        commits = writer.finish()
    ids = iter(commits)
    patches = [replace(patch, commit=next(ids)) if patch.status in _COMMITTED else patch for patch in patches]
    last_good = commits[-1] if commits else tree.commit
    return Landing(tree.commit, None if stopped else last_good, last_good, tuple(patches))
