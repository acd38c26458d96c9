"""The commits behind a conflict, or behind a patch that upstream already has."""

import os
import re
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from pipeline.patching.land.results import PatchResult, UpstreamCommit
from pipeline.support.git import TOOL_IDENTITY, Repository

_SECONDS_FOR_A_LANDING = 3
_LINES_SEARCHED = 8
_CAUSES_NAMED = 3
_MOST_RECENT = 300
_HEADER = re.compile(rb"\n\0(\w+)\0([^\0]*)\0([^\0]*)\0([^\0]*)\0")
_CHANGED_LINE = re.compile(rb"^[+-].*", re.MULTILINE)
# A repository's own settings must not change what these print.
_PLAIN_DIFF = ("-p", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-prefix", "--no-notes")


class PastCommit(NamedTuple):
    id: str
    committer_email: str
    subject: str
    message: str
    diffs: Sequence[bytes]  # of each file that was asked for and that it changes; each starts with the path


def changed_lines(diff: bytes) -> list[bytes]:
    """Of one file, each with its + or -."""
    return _CHANGED_LINE.findall(diff.partition(b"\n@@")[2])


def diffs_in(output: bytes) -> list[bytes]:
    return (b"\n" + output).split(b"\ndiff --git ")[1:]


class History:
    """Names no commit rather than keep the user waiting."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self._seconds_left: float = _SECONDS_FOR_A_LANDING
        self._recent: tuple[list[str], list[PastCommit]] = [], []  # the last answer, with its revisions
        self.own: dict[str, str] = {}  # the commits found that are patches of a fork, with their subjects

    def recent(self, tip: str, since: str | None, paths: Sequence[str]) -> list[PastCommit]:
        """The newest commits up to `tip`, and after `since`, that change those files."""
        revisions = self._revisions(tip, since)
        self._recent = revisions, self._log([f"-{_MOST_RECENT}", *revisions], paths)
        return self._recent[1]

    def behind(self, result: PatchResult, tip: str, since: str | None) -> tuple[UpstreamCommit, ...]:
        """The commits up to `tip`, and after `since`, that stop the patch or make it needless."""
        revisions, paths = self._revisions(tip, since), result.clue.paths
        most = _CAUSES_NAMED if result.conflicts and result.clue.lines else 1
        pattern = _pattern_for(result.clue.lines)
        at_hand = self._recent[1] if self._recent[0] == revisions else []
        found = list(islice((each for each in at_hand if _changes(each, paths, pattern)), most))
        if not found and paths and self._seconds_left > 0:
            started, search = time.monotonic(), [f"-G{pattern}"] if pattern else []
            found = self._log([f"-{most}", *search, *revisions], paths, self._seconds_left)
            self._seconds_left -= time.monotonic() - started
        self.own |= {each.id: each.subject for each in found if each.committer_email == TOOL_IDENTITY.email}
        return tuple(UpstreamCommit(each.id, each.subject) for each in found)

    def _revisions(self, tip: str, since: str | None) -> list[str]:
        return [tip, *([f"^{since}"] if since and self.repo.read(since) is not None else [])]

    def _log(
        self, choice: Sequence[str], paths: Sequence[str], seconds: float | None = None
    ) -> list[PastCommit]:
        # A commit without parents is an import or a shallow clone's edge, and seems to add every line.
        options = ["--min-parents=1", "--no-merges", *_PLAIN_DIFF, "--format=%x00%H%x00%ce%x00%s%x00%B%x00"]
        places = [f":(literal){path}" for path in paths]
        try:
            output = self.repo.attempt("log", *options, *choice, "--", *places, timeout=seconds).stdout
        except subprocess.TimeoutExpired:
            return []
        fields = iter(_HEADER.split(b"\n" + output)[1:])
        return [
            PastCommit(*(text.decode(errors="replace") for text in header), diffs=diffs_in(diffs))  # type: ignore[misc]
            for *header, diffs in zip(*[fields] * 5, strict=True)
        ]


def _changes(commit: PastCommit, paths: Iterable[str], pattern: str) -> bool:
    """As `git log -G` decides."""
    starts = tuple(b"%s %s\n" % ((os.fsencode(path),) * 2) for path in paths)
    diffs = [diff for diff in commit.diffs if diff.startswith(starts)]
    return any(not pattern or re.search(pattern.encode(), b"\n".join(changed_lines(diff))) for diff in diffs)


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


def _pattern_for(lines: Iterable[bytes]) -> str:
    """An extended regular expression for the longest. Any byte stands for a special or non-ASCII one."""
    telling = sorted(
        {line.strip() for line in lines if re.search(rb"\w\w", line)}, key=lambda s: (-len(s), s)
    )
    return "|".join(
        re.sub(rb"[^\w =,;:<>/-]", b".", line[:200]).decode() for line in telling[:_LINES_SEARCHED]
    )
