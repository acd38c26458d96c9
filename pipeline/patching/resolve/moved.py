"""Following the edits that found no place to where their code has moved, in their own file or another."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import accumulate
from posixpath import basename
from typing import NamedTuple

from pipeline.patching.changes import Hunk
from pipeline.patching.land.diff import Edit, Lines, hunk_of
from pipeline.patching.land.fit import find_fits
from pipeline.patching.land.originals import Baseline
from pipeline.patching.land.results import Step
from pipeline.patching.land.tree import Tree, contents, folders_of, is_binary
from pipeline.patching.resolve.alignment import aligned, shared_definitions
from pipeline.patching.resolve.guard import guarded
from pipeline.patching.resolve.language import NAME, Language, language_of
from pipeline.patching.resolve.merge import Clash, Merge, Sides, Splice
from pipeline.patching.resolve.place import Place, place_of, scope_of
from pipeline.patching.resolve.source import Source
from pipeline.patching.resolve.threeway import adapt, merge_hunks
from pipeline.patching.work import spend


class _Home(NamedTuple):
    path: str
    merge: Merge  # with clashes where upstream also changed the moved lines

    def __str__(self) -> str:
        return f"{self.path}:{min(self.merge.starts) + 1}"


class Follower:
    """`merges` ends up with each edit that has exactly one new home made there."""

    def __init__(self, tree: Tree, baseline: Baseline | None, merges: Mapping[str, Merge]) -> None:
        self._tree = tree
        self._baseline = baseline
        self.merges = dict(merges)
        self.notes: dict[str, list[str]] = defaultdict(list)  # for each file, where its code has gone
        self.not_deleted: dict[str, list[Splice]] = defaultdict(list)  # upstream has those lines elsewhere
        self._pools: dict[tuple[Language, str], dict[str, bytes]] = {}
        self._source = cache(Source)

    def follow(self, added: set[bytes]) -> None:
        """`added` is what the patch adds to any file. Lines that it moves itself are no stray copy."""
        for path, merge in list(self.merges.items()):
            for clash in merge.clashes:
                if not self._follow(path, clash):
                    break  # the file needs another choice in any case
            for splice in vanished(merge):
                removed = set(map(bytes.strip, merge.sides.removed(splice.edit).lines)) - {b""}
                if not removed <= added and self._follow(path, splice):
                    self.not_deleted[path].append(splice)

    def _follow(self, path: str, part: Clash | Splice) -> bool:
        """Whether its code was found."""
        found = list(self._homes(path, part))
        if not (homes := [home for each in found for home in each]):
            return False
        places = ", ".join(dict.fromkeys(map(str, homes)))
        if any(len(each) > 1 for each in found):
            self.notes[path].append(f"upstream has this code in several places: {places}")
            return True
        self.notes[path].append(f"the code has moved to {places}")
        if all(found) and not any(home.merge.clashes for home in homes):
            self._move(path, part, homes)
        return True

    def _move(self, path: str, part: Clash | Splice, homes: list[_Home]) -> None:
        own = self.merges[path]
        splices, clashes = (
            (each for each in own.splices if each is not part),
            (each for each in own.clashes if each is not part),
        )
        merges = self.merges | {path: replace(own, splices=tuple(splices), clashes=tuple(clashes))}
        for home in homes:
            there = merges.get(home.path, Merge(home.merge.sides))
            if there.ours != home.merge.ours or there.joined(home.merge).overlaps:
                return
            merges[home.path] = there.joined(home.merge)
        self.merges = merges

    def _homes(self, path: str, part: Clash | Splice) -> Iterator[list[_Home]]:
        """For each edit of `part`, the places that its code has moved to."""
        sides, here = self.merges[path].sides, range(part.start - 1, part.end + 1)
        if isinstance(part, Clash) and part.hunk:
            yield self._exact_homes(path, part.hunk)
        for edit in part.edits if isinstance(part, Clash) else (part.edit,):
            own = [
                _Home(path, each) for each in _homes_in_own_file(sides, edit) if each.starts[0] not in here
            ]
            is_still_here = isinstance(part, Clash) and shared_definitions(sides, edit)
            yield (homes := own if own or is_still_here else self._other_homes(path, sides, edit))
            if not homes:
                return

    def _other_homes(self, path: str, sides: Sides, edit: Edit) -> list[_Home]:
        if not self._baseline or not sides.has_base:
            return self._exact_homes(path, hunk_of(sides.base.lines, sides.theirs.lines, [edit]))
        return [
            _Home(other, merge)
            for other, now in self._holding(path, sides.base.lines[slice(*_telling_lines(sides, edit))])
            for merge in _homes_in_other_file(
                sides, edit, now, self._source(self._baseline.read(other) or b"", now.language)
            )
        ]

    def _exact_homes(self, path: str, hunk: Hunk) -> list[_Home]:
        return [
            _Home(other, _as_moved(merge_hunks(other, now.content, [hunk])))
            for other, now in self._holding(path, [line[1:] for line in hunk.lines if line[:1] == b" "])
            if len(find_fits(now.lines, [hunk])[0]) == 1
        ]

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
                yield other, self._source(content, language_of(path))


def vanished(merge: Merge) -> list[Splice]:
    """Deletions of lines that upstream has deleted too, or else has moved."""
    return [splice for splice in merge.splices if splice.step == Step.UPSTREAM and splice.edit.deletes]


def _kind(path: str) -> tuple[Language, str]:
    language = language_of(path)
    return language, path.rpartition("/")[2].rpartition(".")[2] if language is Language.OTHER else ""


def _telling_lines(sides: Sides, edit: Edit) -> tuple[int, int]:
    """The lines that the edit's code can be found by: those that it changes, or else its two neighbours."""
    base = sides.base
    if any(map(NAME.search, sides.removed(edit).lines)):
        return edit.start, edit.end
    above, below = base.code_above(edit.start), base.code_below(edit.end)
    return edit.start if above is None else above, edit.end if below is None else below + 1


def _homes_in_own_file(sides: Sides, edit: Edit) -> list[Merge]:
    """The edit, made wherever its lines now are within their scope, if the base had them once there."""
    scope = _scope_at(sides.base, _telling_lines(sides, edit)[0])
    had, windows = (
        [each for each in _windows(sides, edit, source) if _scope_at(source, each.new_start) == scope]
        for source in (sides.base, sides.ours)
    )
    if not windows:
        had, windows = _windows(sides, edit, sides.base), _windows(sides, edit, sides.ours)
    return [_merged(sides, edit, each) for each in (windows if len(had) == 1 else ())]


def _homes_in_other_file(sides: Sides, edit: Edit, now: Source, before: Source) -> list[Merge]:
    """The edit, made where its code has arrived in `now` as it left its own file. `before` is the base's."""
    there = replace(sides, ours=now)
    if not shared_definitions(sides, edit) and (named := shared_definitions(there, edit)):
        has_arrived = not shared_definitions(replace(sides, ours=before), edit)
        return [_merged(there, edit, named[0])] if has_arrived else []
    has_left = len(_windows(sides, edit, sides.ours)) < len(_windows(sides, edit, sides.base))
    windows = _windows(sides, edit, now) if has_left and not _windows(sides, edit, before) else []
    return [_merged(there, edit, window) for window in windows]


def _scope_at(source: Source, line: int) -> Place:
    first = source.code_below(line)
    return () if first is None else scope_of(place_of(source, first))


def _windows(sides: Sides, edit: Edit, source: Source) -> list[Edit]:
    """Each run of lines in `source` that reads as the edit's telling lines do, however it is wrapped."""
    start, end = _telling_lines(sides, edit)
    wanted = b"".join(sides.base.keys[start:end])
    spend(len(source.keys))
    if not NAME.search(wanted) or wanted not in source.squeezed:
        return []
    offsets = [0, *accumulate(map(len, source.keys))]
    windows = []
    for match in re.finditer(re.escape(wanted), source.squeezed):
        first, last = bisect_right(offsets, match.start()) - 1, bisect_right(offsets, match.end() - 1)
        if (offsets[first], offsets[last]) == match.span():
            windows.append(Edit(start, end, first, last))
    return windows


def _merged(sides: Sides, edit: Edit, window: Edit) -> Merge:
    return _as_moved(guarded(adapt(sides, aligned(sides.base, sides.ours, window), [edit])))


def _as_moved(merge: Merge) -> Merge:
    splices = (
        each if each.step == Step.UPSTREAM else replace(each, step=Step.MOVED) for each in merge.splices
    )
    return replace(merge, splices=tuple(splices))


def _renamed_folder(tree: Tree, baseline: Baseline, folder: str) -> str | None:
    """Where most files of `folder` are now, going by their names, if the target no longer has it."""
    inside = [path.removeprefix(folder) for path in baseline.deleted if path.startswith(folder + "/")]
    names = {basename(path) for path in inside}
    added = [path for path in baseline.added if basename(path) in names]
    votes = Counter(path.removesuffix(rest) for path in added for rest in inside if path.endswith(rest))
    ranked = [*votes.most_common(2), ("", 0), ("", 0)]
    if tree.folders[folder] or 2 * ranked[0][1] <= len(inside) or ranked[0][1] == ranked[1][1]:
        return None
    return ranked[0][0]


def in_renamed_folder(tree: Tree, baseline: Baseline, path: str) -> str | None:
    for folder in folders_of(path):
        if tree.folders[folder]:
            break
        if moved := _renamed_folder(tree, baseline, folder):
            return moved + path.removeprefix(folder)
    return None
