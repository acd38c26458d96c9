"""Looking through the tree for the code that a change's stopped edits were meant for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pipeline.patching.changes import FileChange, Hunk
from pipeline.patching.landing.baseline import Baseline, contents
from pipeline.patching.landing.files import FileResult, Job
from pipeline.patching.landing.tree import Tree
from pipeline.patching.merge.binary import is_binary
from pipeline.patching.merge.diff import split_lines
from pipeline.patching.merge.language import Language, language_of
from pipeline.patching.merge.locate import Fragment
from pipeline.patching.merge.moves import Candidate, Home, find_homes
from pipeline.patching.merge.result import Clash, Merge, Step
from pipeline.patching.merge.text import WORD, Text

_MOST_FILES_COMPARED = 8
_MOST_EDITS_FOLLOWED = 60  # a change with more stopped edits is a rewrite


class Follower:
    """Follows the edits of one change. With `strict` it only says where they could go."""

    def __init__(
        self, tree: Tree, baseline: Baseline | None, results: list[FileResult], strict: bool
    ) -> None:
        self._tree = tree
        self._baseline = baseline
        self._strict = strict
        self._results = list(results)
        self._pools: dict[tuple[Language, str], dict[str, bytes]] = {}
        self._texts: dict[bytes, Text] = {}

    def follow(self) -> list[FileResult]:
        self._reopen_deletions()
        strays = [(number, clash) for number, result in enumerate(self._results) for clash in _strays(result)]
        if sum(len(clash.hunks) for _, clash in strays) <= _MOST_EDITS_FOLLOWED:
            for number, clash in strays:
                self._follow_clash(number, clash)
        return self._results

    def _reopen_deletions(self) -> None:
        """Lines that are gone from their place count as deleted only if upstream has not moved them."""
        merges = {number: result.merge for number, result in enumerate(self._results) if result.merge}
        vanished = [(number, clash) for number, merge in merges.items() for clash in merge.vanished]
        # The patch may itself move lines, and their new place is then no stray copy.
        added = {line.strip() for result in self._results for line in _lines_added(result)}
        for number, clash in vanished[:_MOST_EDITS_FOLLOWED]:
            result, (hunk,) = self._results[number], clash.hunks
            removed = {line.strip() for line in hunk.removed if WORD.search(line)}
            if not result.merge or not removed or 2 * len(removed & added) >= len(removed):
                continue
            homes = find_homes(hunk, list(self._candidates(result, clash, hunk)))
            if any(removed <= {line.strip() for line in home.merge.ours} for home in homes):
                self._results[number] = result.with_merge(result.merge.joined(Merge([], (), (clash,))))

    def _follow_clash(self, number: int, clash: Clash) -> None:
        result = self._results[number]
        found = [find_homes(hunk, list(self._candidates(result, clash, hunk))) for hunk in clash.hunks]
        homes = [home for each in found for home in each]
        if not homes:
            return
        places = ", ".join(dict.fromkeys(f"{home.path}:{home.line + 1}" for home in homes))
        if any(len(each) > 1 for each in found):
            problem = f"upstream has this code in several places: {places}"
        elif any(home.merge.clashes for home in homes):
            problem = f"the code moved to {places}, where " + next(
                c.reason for h in homes for c in h.merge.clashes
            )
        elif all(found) and self._move(number, clash, homes):
            return
        else:
            problem = f"the code seems to have moved to {places}"
        told = replace(clash, reason=problem, suggestion=f"Make the edit at {places}, if it is still needed.")
        self._results[number] = _with_clash(result, clash, told)

    def _move(self, number: int, clash: Clash, homes: list[Home]) -> bool:
        if self._strict and any(home.merge.steps != {Step.UPSTREAM} for home in homes):
            return False
        results = list(self._results)
        results[number] = _with_clash(results[number], clash, None)
        for home in homes:
            index = next((i for i in reversed(range(len(results))) if results[i].job.path == home.path), None)
            if index is None:
                file = self._tree.get(home.path)
                job = Job(FileChange(results[number].job.path, home.path), home.path, file, None)
                results.append(FileResult(job, file, Step.UPSTREAM, Merge(home.merge.ours)))
                index = -1
            merge = results[index].merge
            if not merge or merge.ours != home.merge.ours or merge.joined(home.merge).overlaps:
                return False
            results[index] = results[index].with_merge(merge.joined(home.merge))
        self._results = results
        return True

    def _candidates(self, result: FileResult, clash: Clash, hunk: Hunk) -> Iterator[Candidate]:
        job, baseline = result.job, self._baseline
        language = language_of(job.path)
        if job.ours:
            origin = range(clash.start - 1, clash.end + 1) if clash.located else range(0)
            before = self._text(job.versions[0], language) if job.versions else None
            yield Candidate(job.path, self._text(job.ours.content, language), before, origin)
        pool = self._pool(job.path)
        for path in _likeliest(Fragment.of(hunk, language), pool, besides=job.path):
            old = baseline.read(path) if baseline else None
            known = baseline and (old is not None or not baseline.guessed)
            yield Candidate(
                path, self._text(pool[path], language), self._text(old or b"", language) if known else None
            )

    def _pool(self, path: str) -> dict[str, bytes]:
        """The files that code from `path` could have moved to."""
        kind = _kind(path)
        if kind not in self._pools:
            paths = self._baseline.changed if self._baseline else self._tree.entries
            files = contents(self._tree, (name for name in paths if _kind(name) == kind))
            self._pools[kind] = {name: content for name, content in files if not is_binary(content)}
        return self._pools[kind]

    def _text(self, content: bytes, language: Language) -> Text:
        if content not in self._texts:
            self._texts[content] = Text(split_lines(content), language)
        return self._texts[content]


def _strays(result: FileResult) -> list[Clash]:
    if not result.merge or result.job.change.old_path is None:
        return []
    return [clash for clash in result.merge.clashes if clash.hunks]


def _lines_added(result: FileResult) -> set[bytes]:
    if result.job.versions:
        old, new = (Counter(split_lines(version)) for version in result.job.versions)
        moved = (line for splice in result.merge.splices for line in splice.added) if result.merge else ()
        return {*(new - old), *moved}
    return {line for hunk in result.job.change.hunks for line in hunk.added}


def _with_clash(result: FileResult, old: Clash, new: Clash | None) -> FileResult:
    merge = result.merge or Merge([])
    clashes = tuple(filter(None, (new if clash is old else clash for clash in merge.clashes)))
    changed = result.with_merge(replace(merge, clashes=clashes))
    return changed if clashes else replace(changed, problem="", step=Step.UPSTREAM)


def _kind(path: str) -> tuple[Language, str]:
    language = language_of(path)
    return language, path.rpartition("/")[2].rpartition(".")[2] if language is Language.OTHER else ""


def _likeliest(fragment: Fragment, pool: dict[str, bytes], besides: str) -> list[str]:
    """The files that hold most of the words in and right beside the edit."""
    lines = [line for line in fragment.text.lines[: fragment.start] if WORD.search(line)][-2:]
    lines += fragment.text.lines[fragment.start : fragment.end]
    lines += [line for line in fragment.text.lines[fragment.end :] if WORD.search(line)][:2]
    near, every = (
        sorted(set(WORD.findall(b"".join(side))), key=lambda word: (-len(word), word))
        for side in (lines, fragment.text.lines)
    )
    hits = {
        path: sum(len(word) for word in near[:8] if word in content)
        for path, content in pool.items()
        if path != besides
    }
    enough = max(1, sum(map(len, near[:8])) // 3)
    likely = sorted((path for path in hits if hits[path] >= enough), key=lambda path: -hits[path])[:200]
    likely.sort(
        key=lambda path: -hits[path] - sum(len(word) for word in every[:40] if word in pool[path]) / 2
    )
    return likely[:_MOST_FILES_COMPARED]
