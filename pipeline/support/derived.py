"""Commits that a program makes of other commits, each made once."""

import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.git import Repository
from pipeline.support.trees import sync_folder, tree_of_entries

_RUNS_REMEMBERED = 4  # of one action: a base and a fork, for two lines


class _Run(NamedTuple):
    before: str
    after: str
    touched: list[str]


def derive(
    repo: Repository,
    commit: str,
    title: str,
    action: Callable[[Path], Collection[str] | None],
    *inputs: object,
) -> str:
    """The commit that `action` makes of a clean copy of `commit`. It runs once for a tree and `inputs`.

    An action may answer with every path that it read or changed. Edits of other files then need no new run.
    """
    before, runs = repo.resolve(commit, "tree"), repo.git_dir / "derived" / key_of(title, *inputs)
    cache = f"refs/derived/{key_of(before, title, *inputs)}"
    if not (after := repo.find(cache, "tree")):
        carried = (_carried_over(repo, run, before) for run in _remembered(runs))
        after = next(filter(None, carried), None) or _run(repo, before, action, runs)
        repo.set_ref(cache, after)
    return repo.commit_tree(after, [commit], title)


def _run(repo: Repository, before: str, action: Callable[[Path], Collection[str] | None], runs: Path) -> str:
    # One folder serves every run, since writing a whole tree takes longer than most actions.
    place = repo.git_dir.with_suffix(".derived")
    with locked(place / "lock", ""):
        index = sync_folder(repo, before, place / "tree", place / "index", only=True)
        touched = action(place / "tree")
        index.git("add", "--all", "--force")  # upstream's .gitignore lists what hipify writes
        after = index.tree()
    if touched is not None:
        write_atomically(runs / f"{time.time_ns()}.json", json.dumps(_Run(before, after, list(touched))))
        for old in sorted(runs.glob("*.json"))[:-_RUNS_REMEMBERED]:
            old.unlink(missing_ok=True)
    return after


def _remembered(runs: Path) -> Iterator[_Run]:
    for file in runs.glob("*.json"):
        with suppress(FileNotFoundError):  # another run has dropped it
            yield _Run(*json.loads(file.read_bytes()))


def _carried_over(repo: Repository, run: _Run, tree: str) -> str | None:
    """The earlier result with the edits that lead to `tree`, if the action cannot have noticed them."""
    if not (repo.find(run.before, "tree") and repo.find(run.after, "tree")):
        return None
    fields = repo.text("diff-tree", "-r", "-z", run.before, tree).split("\0")
    entries = []
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, mode, _, blob, _ = change.removeprefix(":").split()
        # A file that comes or goes shows in a folder's listing, and a link leads to other files.
        if old_mode != mode or not mode.startswith("100") or path in run.touched:
            return None
        entries.append(f"{mode} {blob}\t{path}\0")
    return tree_of_entries(repo, "".join(entries), added_to=run.after)
