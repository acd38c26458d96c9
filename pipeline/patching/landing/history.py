"""The upstream commits behind a conflict, or behind a patch that upstream already has."""

import re
import subprocess
import time
from collections.abc import Iterable, Sequence

from pipeline.patching.changes import Change
from pipeline.patching.landing.attempt import Attempt
from pipeline.patching.landing.files import FileResult
from pipeline.patching.landing.model import UpstreamCommit
from pipeline.patching.merge.diff import split_lines
from pipeline.support.git import Repository

_SECONDS_FOR_A_LANDING = 5
_LINES_SEARCHED = 8
_CAUSES_NAMED = 3


class History:
    """Names no commit rather than keep the user waiting."""

    def __init__(self, repo: Repository, target: str) -> None:
        self._repo = repo
        self._target = target
        self._seconds_left: float = _SECONDS_FOR_A_LANDING

    def causes(self, change: Change, attempt: Attempt) -> tuple[UpstreamCommit, ...]:
        found: list[UpstreamCommit] = []
        for result in (result for result in attempt.results if result.stopped):
            paths = list(filter(None, (result.job.path, result.job.change.old_path)))
            if lines := _disputed_lines(result):
                found += self._touching(change, paths, lines, _CAUSES_NAMED)
            elif result.file in (None, result.job.ours):  # deleted, renamed or binary
                found += self._touching(change, paths, (), 1)
        return tuple(dict.fromkeys(found))

    def origin(self, change: Change, attempt: Attempt) -> tuple[UpstreamCommit, ...]:
        paths = [result.job.path for result in attempt.results]
        lines = [line for result in attempt.results for line in _changed_lines(result)]
        return tuple(self._touching(change, paths, lines, 1)) if paths else ()

    def _touching(
        self, change: Change, paths: Sequence[str], lines: Iterable[bytes], most: int
    ) -> list[UpstreamCommit]:
        if self._seconds_left <= 0:
            return []
        started = time.monotonic()
        telling = sorted(
            {line.strip() for line in lines if re.search(rb"\w\w", line)}, key=lambda s: (-len(s), s)
        )
        pattern = "|".join(map(_as_pattern, telling[:_LINES_SEARCHED]))
        # A commit without parents is an import or a shallow clone's edge, and seems to add every line.
        options = [f"-{most}", "--min-parents=1", "--no-merges", "--no-textconv", "--format=%H %s"]
        options += [f"-G{pattern}"] if pattern else []
        since = [f"^{base}"] if change.base and (base := self._repo.find(change.base)) else []
        places = [f":(literal){path}" for path in paths]
        try:
            listed = self._repo.attempt(
                "log", *options, self._target, *since, "--", *places, timeout=self._seconds_left
            ).stdout
        except subprocess.TimeoutExpired:
            listed = b""
        self._seconds_left -= time.monotonic() - started
        rows = (row.decode(errors="replace").partition(" ") for row in listed.split(b"\n") if row)
        return [UpstreamCommit(commit, subject) for commit, _, subject in rows]


def _disputed_lines(result: FileResult) -> set[bytes]:
    lines: set[bytes] = set()
    for clash in result.merge.clashes if result.merge and result.job.ours else ():
        upstream = result.merge.ours[clash.start : clash.end] if result.merge else ()
        lines |= set(upstream) ^ set(clash.base)
    return lines


def _changed_lines(result: FileResult) -> set[bytes]:
    if result.job.change.hunks:
        return {line for hunk in result.job.change.hunks for line in (*hunk.added, *hunk.removed)}
    old, new = result.job.versions or (b"", b"")
    return set(split_lines(old)) ^ set(split_lines(new))


def _as_pattern(line: bytes) -> str:
    """An extended regular expression, in which any byte stands for a special or non-ASCII one."""
    return re.sub(rb"[^\w =,;:<>/-]", b".", line[:200]).decode()
