"""The earlier commits that a target lacks and that could explain a conflict."""

import re
import subprocess
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.support.git import Repository

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? ", re.MULTILINE)


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Suspects:
    near: tuple[str, ...]  # changed the lines that the commit changes, or the next ones; newest first
    far: tuple[str, ...]  # changed other parts of those files


class MissingHistory:
    """The commits that lead to `tips` and are not in `target`. Every look-up ends at the deadline."""

    def __init__(self, repo: Repository, target: str, tips: Sequence[str], deadline: float) -> None:
        self._repo = repo
        self._target = target
        self._tips = tips
        self._deadline = deadline
        self._known: dict[tuple[str, frozenset[str]], Suspects] = {}

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    @cached_property
    def position(self) -> dict[str, int]:
        """Ancestors come first."""
        commits = self._git("rev-list", "--topo-order", "--reverse", *self._tips, f"^{self._target}").split()
        return {commit: number for number, commit in enumerate(commits)}

    def suspects(self, commit: str, parent: str, paths: Collection[str]) -> Suspects:
        key = commit, frozenset(paths)
        if key not in self._known:
            self._known[key] = self._look_up(commit, parent, sorted(paths))
        return self._known[key]

    def _look_up(self, commit: str, parent: str, paths: Sequence[str]) -> Suspects:
        before = [parent, f"^{self._target}"]
        touching = self._git("rev-list", "--no-merges", *before, "--", *map(_literal, paths)).split()
        if len(touching) < 2:
            return Suspects(tuple(touching), ())
        ranges = [option for path in paths for option in self._line_ranges(commit, parent, path)]
        traced = self._git("log", "--no-merges", "-s", "--format=%H", *ranges, *before) if ranges else ""
        near = traced.split()
        return Suspects(tuple(near), tuple(other for other in touching if other not in near))

    def _line_ranges(self, commit: str, parent: str, path: str) -> list[str]:
        diff = self._git("diff-tree", "-U1", parent, commit, "--", _literal(path))
        spans = [(int(start), int(count or 1)) for start, count in _HUNK.findall(diff)]
        return [f"-L{start},+{count}:{path}" for start, count in spans if count]

    def _git(self, *arguments: str) -> str:
        try:
            done = self._repo.attempt(*arguments, timeout=self.seconds_left())
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        # Git cannot trace the lines of a submodule or of a file that a partial clone lacks: no suspects.
        return "" if done.returncode else done.stdout.decode(errors="replace")


def _literal(path: str) -> str:
    return f":(literal){path}"
