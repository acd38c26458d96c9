"""The commits behind a conflict, or behind a patch that upstream already has."""

import re
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pipeline.patching.landing.attempt import Attempt
from pipeline.patching.landing.files import FileResult
from pipeline.patching.landing.model import Landed, UpstreamCommit
from pipeline.patching.merge.diff import split_lines
from pipeline.support.git import TOOL_IDENTITY, Repository

_SECONDS_FOR_A_LANDING = 3
_LINES_SEARCHED = 8
_CAUSES_NAMED = 3


class History:
    """Names no commit rather than keep the user waiting."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._seconds_left: float = _SECONDS_FOR_A_LANDING
        self.own: dict[str, str] = {}  # the commits found that are patches of a fork, with their subjects

    def behind(self, attempt: Attempt, tip: str, since: str | None) -> tuple[UpstreamCommit, ...]:
        """The commits up to `tip`, and after `since`, that stop the attempt or make it needless."""
        revisions = [tip, *([f"^{since}"] if since and self._repo.read(since) is not None else [])]
        troubled = [result for result in attempt.results if result.stopped or result.doubts]
        if not troubled:
            lines = [line for result in attempt.results for line in _changed_lines(result)]
            return tuple(self._touching(revisions, [result.job.path for result in attempt.results], lines, 1))
        paths = [
            path for result in troubled for path in (result.job.path, result.job.change.old_path) if path
        ]
        lines = [line for result in troubled if result.job.ours for line in result.disputed_lines]
        return tuple(self._touching(revisions, paths, lines, _CAUSES_NAMED if lines else 1))

    def _touching(
        self, revisions: Sequence[str], paths: Sequence[str], lines: Iterable[bytes], most: int
    ) -> list[UpstreamCommit]:
        if self._seconds_left <= 0 or not paths:
            return []
        started = time.monotonic()
        telling = sorted(
            {line.strip() for line in lines if re.search(rb"\w\w", line)}, key=lambda s: (-len(s), s)
        )
        pattern = "|".join(map(_as_pattern, telling[:_LINES_SEARCHED]))
        # A commit without parents is an import or a shallow clone's edge, and seems to add every line.
        options = [f"-{most}", "--min-parents=1", "--no-merges", "--no-textconv", "--format=%H%x00%ce%x00%s"]
        options += [f"-G{pattern}"] if pattern else []
        places = [f":(literal){path}" for path in paths]
        try:
            listed = self._repo.attempt(
                "log", *options, *revisions, "--", *places, timeout=self._seconds_left
            ).stdout
        except subprocess.TimeoutExpired:
            listed = b""
        self._seconds_left -= time.monotonic() - started
        rows = [row.decode(errors="replace").split("\0") for row in listed.split(b"\n") if row]
        self.own |= {
            commit: subject for commit, committer, subject in rows if committer == TOOL_IDENTITY.email
        }
        return [UpstreamCommit(commit, subject) for commit, _, subject in rows]


def with_causes(
    landed: Landed, commits: Sequence[UpstreamCommit], own: Mapping[str, str], needed: Sequence[str]
) -> Landed:
    """`own` names the commits that are our patches, and `needed` the patches that it builds on in vain."""
    landed = replace(landed, upstream_commits=tuple(commit for commit in commits if commit.id not in own))
    causes = [
        f"the earlier patch {own[commit.id]} changed these lines" for commit in commits if commit.id in own
    ]
    causes += [f"it builds on {name}, which did not land" for name in needed]
    if not causes:
        return landed

    def reworded(reason: str) -> str:
        neutral = re.sub(r", so (it|the patch) is probably superseded", "", reason)
        return "; ".join([re.sub(r"(?<![\w/.])upstream(?![\w/.])", "the series so far", neutral), *causes])

    conflicts = tuple(replace(each, reason=reworded(each.reason)) for each in landed.conflicts)
    return replace(
        landed,
        reason=reworded(landed.reason),
        conflicts=conflicts,
        suggestion=landed.suggestion if landed.is_suggested else "",
    )


def _changed_lines(result: FileResult) -> set[bytes]:
    if result.job.change.hunks:
        return {line for hunk in result.job.change.hunks for line in (*hunk.added, *hunk.removed)}
    old, new = result.job.versions or (b"", b"")
    return set(split_lines(old)) ^ set(split_lines(new))


def _as_pattern(line: bytes) -> str:
    """An extended regular expression, in which any byte stands for a special or non-ASCII one."""
    return re.sub(rb"[^\w =,;:<>/-]", b".", line[:200]).decode()
