"""The commits behind a conflict, or behind a patch that upstream already has."""

import re
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pipeline.patching.land.results import PatchResult, UpstreamCommit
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

    def behind(self, result: PatchResult, tip: str, since: str | None) -> tuple[UpstreamCommit, ...]:
        """The commits up to `tip`, and after `since`, that stop the patch or make it needless."""
        revisions = [tip, *([f"^{since}"] if since and self._repo.read(since) is not None else [])]
        most = _CAUSES_NAMED if result.conflicts and result.clue.lines else 1
        return tuple(self._touching(revisions, result.clue.paths, result.clue.lines, most))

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
    result: PatchResult, commits: Sequence[UpstreamCommit], own: Mapping[str, str]
) -> PatchResult:
    """`own` names the commits that are our patches."""
    upstream = (*result.upstream_commits, *(commit for commit in commits if commit.id not in own))
    causes = [f"the earlier patch {own[each.id]} changed these lines" for each in commits if each.id in own]
    return blaming_the_series(replace(result, upstream_commits=tuple(dict.fromkeys(upstream))), causes)


def blaming_the_series(result: PatchResult, causes: Sequence[str]) -> PatchResult:
    def reworded(reason: str) -> str:
        return "; ".join([re.sub(r"(?<![\w/.-])upstream(?![\w/.-])", "the series so far", reason), *causes])

    conflicts = tuple(replace(each, reason=reworded(each.reason)) for each in result.conflicts)
    return replace(result, reason=reworded(result.reason), conflicts=conflicts) if causes else result


def _as_pattern(line: bytes) -> str:
    """An extended regular expression, in which any byte stands for a special or non-ASCII one."""
    return re.sub(rb"[^\w =,;:<>/-]", b".", line[:200]).decode()
