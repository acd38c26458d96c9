"""Replay real backports, and count for each step how often it gives what the maintainers committed.

usage: backports.py CLONES [CASES.tsv]

CLONES holds a clone of each repository that the cases name, as OWNER+NAME or OWNER+NAME/repo.
A `conflict` case stops `git cherry-pick`, and a `clean` one does not. A result is right if it equals the
maintainers' tree, white space aside; Python must also keep its structure.
"""

import ast
import csv
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from pipeline.patching.landing import change_from_commit, files_between, land
from pipeline.support.git import Repository


def borrowing(clones: Path, name: str, scratch: Path) -> Repository:
    """An empty repository that reads the clone's objects."""
    clone = clones / name.replace("/", "+")
    source = Repository.open(clone / "repo" if (clone / "repo").is_dir() else clone)
    repo = Repository.create(scratch / clone.name)
    (repo.git_dir / "objects/info/alternates").write_text(f"{source.git_dir / 'objects'}\n")
    return repo


def without_layout(path: str, content: bytes | None) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(content)) if content and path.endswith(".py") else iter(())
    except (SyntaxError, ValueError):
        nodes = iter(())
    return content and b"".join(content.split()), [type(node).__name__ for node in nodes]


def replay(repo: Repository, case: dict[str, str]) -> tuple[str, str]:
    """The boldest step that the case needs, and how it ends."""
    change = change_from_commit(repo, case["original"])
    landing = land(repo, case["onto"], [change], accept_suggestions=True, explain=False)
    if landing.commit is None:
        return "markers", "stopped"
    is_right = all(
        file.old_path == file.new_path
        and len(
            {
                repr(without_layout(str(file.new_path), repo.read(str(blob))))
                for blob in (file.old_blob, file.new_blob)
            }
        )
        == 1
        and file.new_mode != "160000"
        for file in files_between(repo, case["backport"], landing.commit)
    )
    return str(landing.patches[0].step), "right" if is_right else "wrong"


def main(clones: str, cases_file: str = str(Path(__file__).with_suffix(".tsv"))) -> None:
    with open(cases_file, newline="") as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    counts: Counter[tuple[str, str, str]] = Counter()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        repos = {
            name: borrowing(Path(clones), name, Path(scratch)) for name in {case["repo"] for case in cases}
        }
        for case in cases:
            started = time.process_time()
            step, outcome = replay(repos[case["repo"]], case)
            slowest = max(slowest, time.process_time() - started)
            counts[case["kind"], step, outcome] += 1
    print(f"{'case':10}{'step':11}{'right':>6}{'wrong':>6}{'stopped':>8}")
    for kind, step in sorted({key[:2] for key in counts}):
        right, wrong, stopped = (counts[kind, step, outcome] for outcome in ("right", "wrong", "stopped"))
        print(f"{kind:10}{step:11}{right:6}{wrong:6}{stopped:8}")
    print(f"The slowest case took {slowest:.1f} s of torchfork's own CPU time.")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
