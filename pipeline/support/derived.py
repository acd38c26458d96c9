"""Commits that a program makes of other commits, each made once."""

import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pipeline.support.errors import Failed
from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.git import Repository
from pipeline.support.trees import sync_folder, tree_of_entries

_RUNS_REMEMBERED = 4  # of one action: a base and a fork, for two lines


class Trace(NamedTuple):
    touched: list[str]  # every path that the action read or changed
    # Each source that it converted by itself, with the paths that this conversion and nothing else touched.
    apart: dict[str, list[str]]


# It works on a folder, and may leave out the conversions of the sources that it is given.
Action = Callable[[Path, Collection[str]], Trace | None]


class _Run(NamedTuple):
    before: str
    after: str
    trace: Trace | None


def derive(repo: Repository, commit: str, title: str, action: Action, *inputs: object) -> str:
    """The commit that `action` makes of a clean copy of `commit`. It runs once for a tree and `inputs`.

    Where it gives a trace, edits of other files need no new run, and edits of sources only their conversions.
    """
    before, runs = repo.resolve(commit, "tree"), repo.git_dir / "derived" / key_of(title, *inputs)
    cache = f"refs/derived/{key_of(before, title, *inputs)}"
    if not (after := repo.find(cache, "tree")):
        for file, earlier in _remembered(runs):
            if run := _carried_over(repo, earlier, before, action):
                after = _remember(run, file)
                break
        else:
            after = _remember(_run(repo, before, action), runs / f"{time.time_ns()}.json")
        repo.set_ref(cache, after)
    return repo.commit_tree(after, [commit], title)


def _run(repo: Repository, before: str, action: Action, left_out: Collection[str] = ()) -> _Run:
    # One folder serves every run, since writing a whole tree takes longer than most actions.
    place = repo.git_dir.with_suffix(".derived")
    with locked(place / "lock", ""):
        index = sync_folder(repo, before, place / "tree", place / "index", only=True)
        trace = action(place / "tree", left_out)
        index.git("add", "--all", "--force")  # upstream's .gitignore lists what hipify writes
        return _Run(before, index.tree(), trace)


def _remember(run: _Run, file: Path) -> str:
    """One that was carried over takes the earlier one's file, since the next edit will be nearer to it."""
    if run.trace:
        write_atomically(file, json.dumps(run))
        for old in sorted(file.parent.glob("*.json"))[:-_RUNS_REMEMBERED]:
            old.unlink(missing_ok=True)
    return run.after


def _remembered(runs: Path) -> Iterator[tuple[Path, _Run]]:
    for file in sorted(runs.glob("*.json"), reverse=True):
        with suppress(FileNotFoundError):  # another run has dropped it
            before, after, trace = json.loads(file.read_bytes())
            yield file, _Run(before, after, Trace(*trace))


def _carried_over(repo: Repository, run: _Run, tree: str, action: Action) -> _Run | None:
    """The earlier result with the edits that lead to `tree`, if at most their own conversions notice them."""
    if not (run.trace and repo.find(run.before, "tree") and repo.find(run.after, "tree")):
        return None
    entries, again, touched = [], {}, set(run.trace.touched)
    for path, old_mode, entry in _differences(repo, run.before, tree):
        # A file that comes or goes shows in a folder's listing, and a link leads to other files.
        if not (old_mode.startswith("100") and entry.startswith(old_mode)):
            return None
        if path in run.trace.apart:
            again[path] = run.trace.apart[path]
        elif path in touched:
            return None
        else:
            entries.append(entry)
    if again:
        try:
            part = _run(repo, tree, action, run.trace.apart.keys() - again.keys())
        except Failed:  # it may have missed what was left out
            return None
        if not part.trace or any(part.trace.apart.get(source) != again[source] for source in again):
            return None
        redone = set().union(*again.values())
        entries += (entry for path, _, entry in _differences(repo, run.after, part.after) if path in redone)
    return _Run(tree, tree_of_entries(repo, "".join(entries), added_to=run.after), run.trace)


def _differences(repo: Repository, old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """Each path, its old mode, and its new entry for `tree_of_entries`."""
    fields = repo.text("diff-tree", "-r", "-z", old, new).split("\0")
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, mode, _, blob, _ = change.removeprefix(":").split()
        yield path, old_mode, f"{mode} {blob}\t{path}\0"
