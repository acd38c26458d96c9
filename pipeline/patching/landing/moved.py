"""Looking through the tree for the code that a change's stopped edits were meant for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pipeline.patching.changes import FileChange, Hunk
from pipeline.patching.landing.baseline import Baseline, contents
from pipeline.patching.landing.files import FileResult, Job
from pipeline.patching.landing.tree import Tree
from pipeline.patching.merge.alignment import shared_definitions
from pipeline.patching.merge.binary import is_binary
from pipeline.patching.merge.context import by_context
from pipeline.patching.merge.diff import Edit, Lines
from pipeline.patching.merge.file import merge_hunks
from pipeline.patching.merge.hunks import hunk_of
from pipeline.patching.merge.moves import homes_in_other_file, homes_in_own_file, telling_lines
from pipeline.patching.merge.result import Conflict, Merge, Splice, Step
from pipeline.patching.merge.sides import Sides
from pipeline.patching.structure.language import NAME, Language, language_of
from pipeline.patching.structure.source import Source
from pipeline.patching.work import spend


class _Home(NamedTuple):
    path: str
    merge: Merge  # with conflicts where upstream also changed the moved lines

    def __str__(self) -> str:
        return f"{self.path}:{min(self.merge.starts) + 1}"


class Follower:
    """Follows the edits of one change. With `strict` it only says where they could go."""

    def __init__(
        self, tree: Tree, baseline: Baseline | None, results: list[FileResult], strict: bool
    ) -> None:
        self._tree = tree
        self._baseline = baseline
        self._strict = strict
        self.results = list(results)
        self._pools: dict[tuple[Language, str], dict[str, bytes]] = {}
        self._sources: dict[bytes, Source] = {}

    def follow(self) -> None:
        # The patch may itself move lines, and their new place is then no stray copy.
        added = {line.strip() for result in self.results for line in result.added_lines}
        for number, result in enumerate(list(self.results)):
            merge = result.merge
            if not merge or result.job.change.old_path is None:
                continue
            for conflict in merge.conflicts:
                if not conflict.refused and not self._follow(number, conflict):
                    break  # the file needs a person in any case
            for splice in vanished(merge):
                if (
                    merge.sides
                    and not {line.strip() for line in merge.sides.removed(splice.edit).lines} <= added
                ):
                    self._follow(number, splice)

    def _follow(self, number: int, part: Conflict | Splice) -> bool:
        """Whether its code was found."""
        result = self.results[number]
        found = list(self._homes(result, part))
        homes = [home for each in found for home in each]
        if not homes:
            return False
        places = ", ".join(dict.fromkeys(map(str, homes)))
        if any(len(each) > 1 for each in found):
            reason = f"upstream has this code in several places: {places}"
        elif stop := next((conflict for home in homes for conflict in home.merge.conflicts), None):
            reason = f"the code moved to {places}, where {stop.reason}"
        elif all(found) and self._move(number, part, homes):
            return True
        else:
            reason = f"the code seems to have moved to {places}"
        told = part if isinstance(part, Conflict) else Conflict(part.start, part.start, [], [], "")
        told = replace(told, reason=reason, advice=f"Make the edit at {places}, if it is still needed.")
        self.results[number] = _replaced(result, part, told)
        return True

    def _move(self, number: int, part: Conflict | Splice, homes: list[_Home]) -> bool:
        if self._strict and any(home.merge.steps != {Step.UPSTREAM} for home in homes):
            return False
        results = list(self.results)
        results[number] = _replaced(results[number], part, None)
        for home in homes:
            index = next((i for i in reversed(range(len(results))) if results[i].job.path == home.path), None)
            if index is None:
                file = self._tree.get(home.path)
                job = Job(FileChange(results[number].job.path, home.path), home.path, file, None)
                results.append(
                    FileResult(job, file, Step.THREE_WAY, Merge(home.merge.ours, sides=home.merge.sides))
                )
                index = -1
            merge = results[index].merge
            if not merge or merge.ours != home.merge.ours or merge.joined(home.merge).overlaps:
                return False
            results[index] = results[index].with_merge(merge.joined(home.merge))
        self.results = results
        return True

    def _homes(self, result: FileResult, part: Conflict | Splice) -> Iterator[list[_Home]]:
        """For each edit of `part`, the places that its code has moved to."""
        path, sides = result.job.path, result.merge and result.merge.sides
        if isinstance(part, Conflict) and part.hunk:
            yield self._exact_homes(path, part.hunk)
        elif sides:
            here = range(part.start - 1, part.end + 1)
            for edit in part.edits if isinstance(part, Conflict) else (part.edit,):
                own = [
                    _Home(path, merge)
                    for merge in homes_in_own_file(sides, edit)
                    if merge.starts[0] not in here
                ]
                is_still_here = isinstance(part, Conflict) and shared_definitions(sides, edit)
                homes = own if own or is_still_here else self._other_homes(path, sides, edit)
                yield homes
                if not homes:
                    return

    def _other_homes(self, path: str, sides: Sides, edit: Edit) -> list[_Home]:
        if not self._baseline or not sides.has_base:
            return self._exact_homes(path, hunk_of(sides.base.lines, sides.theirs.lines, [edit]))
        return [
            _Home(other, merge)
            for other, now in self._holding(path, sides.base.lines[slice(*telling_lines(sides, edit))])
            for merge in homes_in_other_file(
                sides, edit, now, self._source(self._baseline.read(other) or b"", path)
            )
        ]

    def _exact_homes(self, path: str, hunk: Hunk) -> list[_Home]:
        """Without the base, a look-alike that was always there cannot be told from code that has moved."""
        homes = []
        for other, now in self._holding(path, [line[1:] for line in hunk.lines if line[:1] == b" "]):
            if by_context(now, [hunk]) is not None:
                merge, doubt = (
                    merge_hunks(other, now.content, [hunk]),
                    f"only its context shows that the code came from {path}",
                )
                splices = (
                    replace(s, step=s.step if s.step == Step.UPSTREAM else Step.MOVED, doubt=doubt)
                    for s in merge.splices
                )
                homes.append(_Home(other, replace(merge, splices=tuple(splices))))
        return homes

    def _holding(self, path: str, lines: Lines) -> Iterator[tuple[str, Source]]:
        """The other files of its kind that have changed, and hold every name in `lines`."""
        kind = _kind(path)
        if kind not in self._pools:
            paths = self._baseline.changed if self._baseline else self._tree.entries
            files = contents(self._tree, (name for name in paths if _kind(name) == kind))
            self._pools[kind] = {name: content for name, content in files if not is_binary(content)}
        names = sorted(set(NAME.findall(b"".join(lines))), key=lambda name: (-len(name), name))
        for other, content in self._pools[kind].items() if names else ():
            spend(len(content) // 200)
            if other != path and all(name in content for name in names):
                spend(len(content) // 4)
                yield other, self._source(content, path)

    def _source(self, content: bytes, path: str) -> Source:
        if content not in self._sources:
            self._sources[content] = Source(content, language_of(path))
        return self._sources[content]


def vanished(merge: Merge) -> list[Splice]:
    """Deletions of lines that upstream has deleted too, or else has moved."""
    return [splice for splice in merge.splices if splice.step == Step.UPSTREAM and splice.edit.deletes]


def _replaced(result: FileResult, old: Conflict | Splice, new: Conflict | None) -> FileResult:
    merge = result.merge or Merge([])
    splices = tuple(splice for splice in merge.splices if splice is not old)
    conflicts = (*(conflict for conflict in merge.conflicts if conflict is not old), *filter(None, [new]))
    changed = result.with_merge(replace(merge, splices=splices, conflicts=conflicts))
    return changed if conflicts else replace(changed, problem="", step=Step.THREE_WAY)


def _kind(path: str) -> tuple[Language, str]:
    language = language_of(path)
    return language, path.rpartition("/")[2].rpartition(".")[2] if language is Language.OTHER else ""
