"""Recording how a person resolved a conflict, and replaying that on the same conflict."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.patching.changes import Change, FileChange, Hunk
from pipeline.patching.landing import records
from pipeline.patching.landing.attempt import Attempt, Lander
from pipeline.patching.landing.files import FileResult, Job, is_text
from pipeline.patching.landing.records import Outcome, Pin, Record, as_bytes, as_text
from pipeline.patching.landing.tree import File, Tree
from pipeline.patching.merge.context import by_context
from pipeline.patching.merge.diff import edits, occurrences, split_lines
from pipeline.patching.merge.hunks import edits_in, hunks_of
from pipeline.patching.merge.result import Step, count_markers
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.source import Source
from pipeline.support.errors import Conflict
from pipeline.support.files import key_of
from pipeline.support.git import Repository


def record_resolution(
    repo: Repository, folder: Path, change: Change, parent: str, resolved: str
) -> Path | None:
    """Store that `change`, which stopped on the commit `parent`, was resolved into the tree `resolved`.

    Nothing is stored where the patch gives that tree as it is.
    """
    tree, final = Tree(repo, repo.resolve(parent)), Tree(repo, repo.resolve(resolved, "tree"))
    lander = Lander(tree, strict=True)
    attempt = lander.attempt(change)
    edited = {
        path for path in tree.entries | final.entries if tree.entries.get(path) != final.entries.get(path)
    }
    replaced = [
        result for result in attempt.results if result.stopped or result.file != final.get(result.job.path)
    ]
    replaces = {_name(result.job.change) for result in replaced}
    for result in attempt.results:
        if _name(result.job.change) not in replaces:
            edited -= {result.job.path, result.job.leaves}
    outcomes = [_outcome(path, tree.get(path), final.get(path)) for path in sorted(edited)]
    pins = [pin for result in replaced for pin in _pins(result, tree)]
    pins += [_whole(tree, outcome.path) for outcome in outcomes if not outcome.hunks]
    record = Record(
        records.FORMAT, change.name, tuple(sorted(replaces)), tuple(dict.fromkeys(pins)), tuple(outcomes)
    )
    return records.save(folder, _key(lander, change), record) if replaces or outcomes else None


def replay(folder: Path, lander: Lander, change: Change) -> Attempt | None:
    """`change` with a recorded resolution, if it conflicts here as it did when that was recorded."""
    tree = lander.tree
    for record in records.load_all(folder, _key(lander, change)):
        if not all(_holds(pin, tree) for pin in record.upstream):
            continue
        # A record for these very files always holds. Otherwise a strict landing must decide alike whether
        # or not the repository has the patch's base.
        is_same_files = record.upstream and all(pin.blob for pin in record.upstream)
        if not is_same_files and not Lander(tree, strict=True, blind=lander.strict).attempt(change).stopped:
            return None
        results = [_replayed(outcome, lander, change) for outcome in record.result]
        if all(results):
            rest = replace(change, files=tuple(f for f in change.files if _name(f) not in record.replaces))
            dropped = [
                _result(lander, change, path, tree.get(path))
                for path in record.replaces
                if all(outcome.path != path for outcome in record.result)
            ]
            return lander.attempt(rest, settled=[*dropped, *filter(None, results)])
    return None


def _name(file: FileChange) -> str:
    return file.new_path or file.old_path or ""


def _key(lander: Lander, change: Change) -> str:
    """Names the change by its edits and the lines beside them; line numbers and its message do not count."""
    parts: list[object] = []
    for file in change.files:
        hunks = lander.originals.hunks(change, file)
        parts += [file.old_path, file.new_path, file.new_mode != file.old_mode and file.new_mode]
        parts += [part for hunk in hunks for part in _edits_with_neighbours(hunk)] or [file.new_blob]
    return key_of(parts)


def _edits_with_neighbours(hunk: Hunk) -> Iterator[list[str]]:
    before, after = hunk.before, hunk.after
    for edit in edits_in(hunk):
        yield [as_text(line.rstrip(b"\r\n")) for line in before[max(0, edit.start - 1) : edit.end + 1]]
        yield [as_text(line.rstrip(b"\r\n")) for line in after[edit.new_start : edit.new_end]]


def _pins(result: FileResult, tree: Tree) -> list[Pin]:
    path, merge = result.job.path, result.merge
    if not merge or result.problem or path not in tree or result.job.leaves:
        return [_whole(tree, name) for name in (result.job.leaves, path) if name]
    if any(conflict.hunk for conflict in merge.conflicts):
        return [_whole(tree, path)]
    # An edit that upstream already had is not among the result's hunks, so upstream must still have it.
    spans = [(part.start, part.end) for part in merge.conflicts]
    spans += [(splice.start, splice.end) for splice in merge.splices if splice.step == Step.UPSTREAM]
    texts = [b"".join(merge.ours[max(0, start - 1) : end + 1]) for start, end in spans]
    return [Pin(path, lines=as_text(text)) if text else _whole(tree, path) for text in texts]


def _whole(tree: Tree, path: str) -> Pin:
    entry = tree.entries.get(path)
    return Pin(path, blob=entry.id if entry else None)


def _holds(pin: Pin, tree: Tree) -> bool:
    if pin.lines is None:
        return pin == _whole(tree, pin.path)
    file = tree.get(pin.path)
    return bool(file and occurrences(split_lines(as_bytes(pin.lines)), split_lines(file.content)))


def _outcome(path: str, old: File | None, new: File | None) -> Outcome:
    if new is None:
        return Outcome(path)
    if count_markers(new.content) > (count_markers(old.content) if old else 0):
        raise Conflict(f"{path} still has conflict markers.", "Resolve them, then try again.")
    if old and is_text(old) and is_text(new):
        old_lines, new_lines = split_lines(old.content), split_lines(new.content)
        changes = edits(old_lines, new_lines)
        for context in (2, 5, 20) if changes else ():
            hunks = hunks_of(old_lines, new_lines, changes, context)
            is_unique = all(len(occurrences(hunk.before, old_lines)) == 1 for hunk in hunks)
            if is_unique and _applied(old, hunks) == new.content:
                return Outcome(path, new.mode, tuple(map(records.stored_hunk, hunks)))
    return Outcome(path, new.mode, content=as_text(new.content))


def _applied(file: File, hunks: tuple[Hunk, ...]) -> bytes | None:
    return by_context(Source(file.content, Language.OTHER), hunks, redo=False)


def _replayed(outcome: Outcome, lander: Lander, change: Change) -> FileResult | None:
    if outcome.mode is None:
        return _result(lander, change, outcome.path, None)
    ours = lander.tree.get(outcome.path)
    if outcome.content is not None:
        content: bytes | None = as_bytes(outcome.content)
    else:
        content = _applied(ours, tuple(map(records.loaded_hunk, outcome.hunks))) if ours else None
    return None if content is None else _result(lander, change, outcome.path, File(outcome.mode, content))


def _result(lander: Lander, change: Change, path: str, file: File | None) -> FileResult:
    ours = lander.tree.get(path)
    original = next((each for each in change.files if _name(each) == path), None)
    versions = lander.originals.versions(change, original, ours) if original else None
    job = Job(original or FileChange(path, path), path, ours, versions)
    return FileResult(job, file, Step.RECORDED, portable=False)
