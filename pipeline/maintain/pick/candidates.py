"""Upstream's ROCm commits that a fork lacks, and whether each would land on it."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pipeline.maintain.commits import Commit
from pipeline.patching.land.commits import change_from_commit
from pipeline.patching.resolve.series import try_to_land
from pipeline.support.console import status_line
from pipeline.support.git import Repository

LABELS = ("module: rocm", "rocm")

_SUBJECT = re.compile(
    r"rocm|miopen|rccl|aotriton|composable.kernel"
    r"|(?<![a-z])(hip(?!p)|amd(?!64)|roc(blas|fft|prim|rand|solver|sparse|thrust|tracer|tx)|gfx\d|mi[1-9]\d[05])",
    re.IGNORECASE,
)
# Words as they stand in a path, between separators or in CamelCase: hip/, LoadHIP.cmake, but not ship.py.
_PATH = re.compile(
    r"(?i:rocm|miopen|rccl|aotriton|composable_kernel|(?<![a-z])(hip(?!p)|amd(?!64)))|(?<=[a-z])HIP"
)


@dataclass(frozen=True)
class MissingCommit:
    commit: Commit
    matched: tuple[str, ...]  # of "subject", "label" and "path"
    status: str  # applied, resolved or conflict, were it picked alone
    conflicts: tuple[str, ...]
    reverted_by: str | None


def pull_number(commit: Commit) -> int | None:
    return commit.resolved_pull[1] if commit.resolved_pull else commit.subject_number


def find_candidates(
    repo: Repository,
    fork: str,
    upstream: Sequence[Commit],
    labelled: Collection[int],
    origins: Collection[str],
    own: Sequence[Commit],
) -> list[MissingCommit]:
    """`upstream` is oldest first. `origins` are the commits and pull requests that the fork's sets name.

    `own` is what the fork has and upstream's branch has not: its patches, and the release branch under it.
    """
    paths = _paths(repo, upstream)
    taken = _taken(upstream, origins, own)
    reverts = [commit for commit in upstream if re.match("revert|back out", commit.subject, re.IGNORECASE)]
    candidates: list[MissingCommit] = []
    with status_line() as show:
        for number, commit in enumerate(upstream):
            matched = _matched(commit, paths.get(commit.id, ()), labelled)
            if not matched or commit.id in taken or any(commit.id == each.reverted_by for each in candidates):
                continue
            show(f"Trying upstream's commit {number + 1} of {len(upstream)}")
            landed = try_to_land(repo, fork, [change_from_commit(repo, commit.id)]).patches[0]
            if landed.status != "upstreamed":
                later = (
                    revert for revert in reverts if revert.reverts(commit) and revert in upstream[number:]
                )
                conflicts = tuple(conflict.path for conflict in landed.conflicts)
                revert = next((revert.id for revert in later), None)
                candidates.append(MissingCommit(commit, matched, str(landed.status), conflicts, revert))
    return candidates


def _matched(commit: Commit, paths: Sequence[str], labelled: Collection[int]) -> tuple[str, ...]:
    tests = {
        "subject": _SUBJECT.search(commit.subject),
        "label": pull_number(commit) in labelled,
        "path": any(map(_PATH.search, paths)),
    }
    return tuple(name for name, holds in tests.items() if holds)


def _taken(upstream: Sequence[Commit], origins: Collection[str], own: Sequence[Commit]) -> set[str]:
    reverts = [commit for commit in own if commit.subject.startswith("Revert")]
    standing = [commit for commit in own if not any(revert.reverts(commit) for revert in reverts)]
    ids = {original for commit in standing for original in commit.picked_from}
    prefixes = tuple(found[1] for origin in origins if (found := re.search(r"\b([0-9a-f]{7,64})$", origin)))
    numbers = {int(found[1]) for origin in origins if (found := re.search(r"(?:/pull/|#)(\d+)", origin))}
    numbers |= {commit.resolved_pull[1] for commit in standing if commit.resolved_pull}
    return {
        commit.id
        for commit in upstream
        if commit.id in ids or commit.id.startswith(prefixes) or pull_number(commit) in numbers
    }


def _paths(repo: Repository, commits: Sequence[Commit]) -> dict[str, list[str]]:
    """One process for all, which reads trees only."""
    ids = "".join(f"{commit.id}\n" for commit in commits).encode()
    listing = repo.run("diff-tree", "--stdin", "-r", "-z", "--name-only", "--no-renames", stdin=ids)
    paths: dict[str, list[str]] = {commit.id: [] for commit in commits}
    current: list[str] = []
    for word in os.fsdecode(listing).split("\0")[:-1]:
        if word in paths:
            current = paths[word]
        else:
            current.append(word)
    return paths
