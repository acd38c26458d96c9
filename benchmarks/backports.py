"""Replay real backports, and count how often what lands, or a choice, is what the maintainers committed.

usage: backports.py CLONES [CASES.tsv]

CLONES holds a clone of each repository that the cases name, as OWNER+NAME or OWNER+NAME/repo.
A `conflict` case stops `git cherry-pick`, and a `clean` one does not. A result is right if it equals the
maintainers' tree, white space aside; Python must also keep its structure. It makes no search for
prerequisites.
"""

import ast
import csv
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from pipeline.patching.land.commits import change_from_commit, files_between
from pipeline.patching.land.series import UNEXPLAINED
from pipeline.patching.resolve.series import land_or_resolve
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


def is_right(repo: Repository, backport: str, commit: str) -> bool:
    return all(
        file.old_path == file.new_path
        and file.new_mode != "160000"
        and without_layout(file.path, repo.read(str(file.old_blob)))
        == without_layout(file.path, repo.read(str(file.new_blob)))
        for file in files_between(repo, backport, commit)
    )


def replay(repo: Repository, case: dict[str, str]) -> str:
    landing = land_or_resolve(repo, case["onto"], [change_from_commit(repo, case["original"])], UNEXPLAINED)
    if landing.commit:
        return "landed rightly" if is_right(repo, case["backport"], landing.commit) else "landed wrongly"
    for rank, choice in enumerate(landing.patches[0].choices):
        if is_right(repo, case["backport"], choice.commit):
            return "a later choice is right" if rank else "the first choice is right"
    return "no choice is right"


def main(clones: str, cases_file: str = str(Path(__file__).with_suffix(".tsv"))) -> None:
    with open(cases_file, newline="") as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    counts: Counter[tuple[str, str]] = Counter()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        repos = {
            name: borrowing(Path(clones), name, Path(scratch)) for name in {case["repo"] for case in cases}
        }
        for case in cases:
            started = time.process_time()
            outcome = replay(repos[case["repo"]], case)
            slowest = max(slowest, time.process_time() - started)
            counts[case["kind"], outcome] += 1
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{kind:10}{outcome:28}{count:5}")
    print(f"The slowest case took {slowest:.1f} s of torchfork's own CPU time.")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
