"""How a person resolved a conflict: its file, recording it, and replaying it on the same conflict."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import yaml

from pipeline.patching.changes import Change, FileChange, Hunk
from pipeline.patching.land.diff import (
    count_markers,
    edits,
    edits_in,
    hunks_of,
    occurrences,
    regions,
    split_lines,
)
from pipeline.patching.land.files import FileResult, Job, land_files
from pipeline.patching.land.fit import apply_fits, find_fits
from pipeline.patching.land.originals import Originals
from pipeline.patching.land.results import Step
from pipeline.patching.land.tree import File, Tree, check_entry, is_text
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.files import key_of, write_atomically
from pipeline.support.git import Repository

FORMAT = 1
_NO_NEWLINE = b"\\ No newline at end of file\n"


class _Stored(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Pin(_Stored, frozen=True):
    """What upstream must hold for the conflict to be the same: these lines, this object, or no such file."""

    path: str
    lines: str | None = None
    blob: str | None = None


class StoredHunk(_Stored, frozen=True):
    line: int
    diff: str


class ResolvedFile(_Stored, frozen=True):
    """A file as the person left it. Without a mode it is deleted."""

    path: str
    mode: str | None = None
    hunks: tuple[StoredHunk, ...] = ()
    content: str | None = None  # in place of hunks: the whole file


class Record(_Stored, frozen=True):
    format: int
    patch: str  # for the reader; a renamed patch still finds its record
    replaces: tuple[str, ...]  # the patch's files whose changes this record stands in for
    upstream: tuple[Pin, ...]
    result: tuple[ResolvedFile, ...]


def as_text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def stored_hunk(hunk: Hunk) -> StoredHunk:
    # A line that ends in a space would make YAML quote the whole block.
    lines = (b"\n" if line == b" \n" else line for line in hunk.lines)
    text = b"".join(line if line.endswith(b"\n") else line + b"\n" + _NO_NEWLINE for line in lines)
    return StoredHunk(hunk.old_start, as_text(text))


def loaded_hunk(stored: StoredHunk) -> Hunk:
    lines: list[bytes] = []
    for line in split_lines(as_bytes(stored.diff)):
        if line == _NO_NEWLINE and lines:
            lines[-1] = lines[-1][:-1]
        else:
            lines.append(b" \n" if line == b"\n" else line)
    return Hunk(stored.line, stored.line, tuple(lines))


def _save(folder: Path, change_key: str, record: Record) -> Path:
    plain = msgspec.to_builtins(record)
    path = folder / f"{change_key}-{key_of(plain['upstream'])[:8]}.yaml"
    write_atomically(path, yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True))
    return path


def _load(path: Path) -> Record:
    advice = "Restore the file from git, or delete it and resolve the conflict again."
    try:
        plain = yaml.safe_load(path.read_bytes())
        if isinstance(plain, dict) and plain.get("format", FORMAT) != FORMAT:
            raise BadInput(f"{path} has format {plain['format']}, not {FORMAT}.", "Upgrade torchfork.")
        record = msgspec.convert(plain, Record)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise BadInput(f"{path} is not a recorded resolution: {error}", advice) from error
    for outcome in record.result:
        check_entry(str(path), outcome.path, outcome.mode)
        for hunk in map(loaded_hunk, outcome.hunks):
            if not hunk.lines or any(line[:1] not in b" +-" for line in hunk.lines):
                raise BadInput(f"{path}: a hunk for {outcome.path} is damaged.", advice)
    return record


class _Dumper(yaml.SafeDumper):
    pass


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    style = '"' if not text.replace("\n", "").isprintable() else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def record_resolution(
    repo: Repository, folder: Path, change: Change, parent: str, resolved: str
) -> Path | None:
    """Store that `change`, which stopped on the commit `parent`, was resolved into the tree `resolved`.

    Nothing is stored where the patch gives that tree as it is.
    """
    tree, final = Tree(repo, repo.resolve(parent)), Tree(repo, repo.resolve(resolved, "tree"))
    originals = Originals(tree)
    results = land_files(originals, change)
    edited = {
        path for path in tree.entries | final.entries if tree.entries.get(path) != final.entries.get(path)
    }
    replaced = [result for result in results if result.problem or result.file != final.get(result.job.path)]
    replaces = {result.job.change.path for result in replaced}
    for result in results:
        if result.job.change.path not in replaces:
            edited -= {result.job.path, result.job.leaves}
    outcomes = [_outcome(path, tree.get(path), final.get(path)) for path in sorted(edited)]
    pins = [pin for result in replaced for pin in _pins(result, tree)]
    pins += [_whole(tree, outcome.path) for outcome in outcomes if not outcome.hunks]
    record = Record(FORMAT, change.name, tuple(sorted(replaces)), tuple(dict.fromkeys(pins)), tuple(outcomes))
    return _save(folder, _key(originals, change), record) if replaces or outcomes else None


def replay(folder: Path, originals: Originals, change: Change) -> list[FileResult] | None:
    """`change` with a recorded resolution, if it conflicts here as it did when that was recorded."""
    tree = originals.tree
    if not folder.is_dir():  # the key takes a diff
        return None
    for record in map(_load, sorted(folder.glob(f"{_key(originals, change)}-*.yaml"))):
        if not all(_holds(pin, tree) for pin in record.upstream):
            continue
        # A record for these very files always holds. Otherwise the answer must be the same whether or not
        # the repository has the patch's base.
        is_same_files = record.upstream and all(pin.blob for pin in record.upstream)
        if not is_same_files and not any(each.problem for each in land_files(Originals(tree, True), change)):
            return None
        files = {path: tree.get(path) for path in record.replaces}
        files |= {outcome.path: _replayed(outcome, tree) for outcome in record.result}
        if all(files[outcome.path] for outcome in record.result if outcome.mode):
            settled = [
                FileResult(
                    Job(FileChange(path, path), path, tree.get(path), None), file, Step.RECORDED, "", False
                )
                for path, file in files.items()
            ]
            rest = replace(change, files=tuple(f for f in change.files if f.path not in record.replaces))
            return land_files(originals, rest, settled)
    return None


def _key(originals: Originals, change: Change) -> str:
    """Names the change by its edits and the lines beside them; line numbers and its message do not count."""
    parts: list[object] = []
    for file in change.files:
        hunks = originals.hunks(change, file)
        parts += [file.old_path, file.new_path, file.new_mode != file.old_mode and file.new_mode]
        parts += [part for hunk in hunks for part in _edits_with_neighbours(hunk)] or [file.new_blob]
    return key_of(parts)


def _edits_with_neighbours(hunk: Hunk) -> Iterator[list[str]]:
    before, after = hunk.before, hunk.after
    for edit in edits_in(hunk):
        yield [as_text(line.rstrip(b"\r\n")) for line in before[max(0, edit.start - 1) : edit.end + 1]]
        yield [as_text(line.rstrip(b"\r\n")) for line in after[edit.new_start : edit.new_end]]


def _pins(result: FileResult, tree: Tree) -> list[Pin]:
    """Upstream's lines wherever both sides have changed the base's, or else its whole file."""
    job = result.job
    if not (result.problem and result.is_merged and job.versions and job.ours) or job.leaves:
        return [_whole(tree, name) for name in (job.leaves, job.path) if name]
    base, theirs, ours = map(split_lines, (*job.versions, job.ours.content))
    texts = [
        b"".join(ours[max(0, span.new_start - 1) : span.new_end + 1])
        for span, _ in regions(edits(base, ours), edits(base, theirs))
        if ours[span.new_start : span.new_end] != base[span.start : span.end]
    ]
    return [Pin(job.path, lines=as_text(text)) if text else _whole(tree, job.path) for text in texts or [b""]]


def _whole(tree: Tree, path: str) -> Pin:
    entry = tree.entries.get(path)
    return Pin(path, blob=entry.id if entry else None)


def _holds(pin: Pin, tree: Tree) -> bool:
    if pin.lines is None:
        return pin == _whole(tree, pin.path)
    file = tree.get(pin.path)
    return bool(file and occurrences(split_lines(as_bytes(pin.lines)), split_lines(file.content)))


def _outcome(path: str, old: File | None, new: File | None) -> ResolvedFile:
    if new is None:
        return ResolvedFile(path)
    if count_markers(new.content) > (count_markers(old.content) if old else 0):
        raise Conflict(f"{path} still has conflict markers.", "Resolve them, then try again.")
    if old and is_text(old) and is_text(new):
        old_lines, new_lines = split_lines(old.content), split_lines(new.content)
        changes = edits(old_lines, new_lines)
        for context in (2, 5, 20) if changes else ():
            hunks = hunks_of(old_lines, new_lines, changes, context)
            is_unique = all(len(occurrences(hunk.before, old_lines)) == 1 for hunk in hunks)
            if is_unique and _applied(old, hunks) == new.content:
                return ResolvedFile(path, new.mode, tuple(map(stored_hunk, hunks)))
    return ResolvedFile(path, new.mode, content=as_text(new.content))


def _applied(file: File, hunks: tuple[Hunk, ...]) -> bytes | None:
    fits = find_fits(lines := split_lines(file.content), hunks)
    return None if any(fit.done for each in fits for fit in each) else apply_fits(lines, hunks, fits)


def _replayed(outcome: ResolvedFile, tree: Tree) -> File | None:
    if outcome.content is not None:
        content: bytes | None = as_bytes(outcome.content)
    else:
        ours = tree.get(outcome.path)
        content = _applied(ours, tuple(map(loaded_hunk, outcome.hunks))) if ours else None
    return None if content is None or outcome.mode is None else File(outcome.mode, content)


_Dumper.add_representer(str, _represent_text)
