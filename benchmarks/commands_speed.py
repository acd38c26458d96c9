"""CPU time and memory of a large `rebase` and a large `triage`, beside those of another commit."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import yaml
from apply_speed import commit_each

from pipeline.support.git import TOOL_IDENTITY, Repository

HERE = Path(__file__).parent.parent
FILES, PATCHES, TESTS, TESTS_IN_A_REPORT = 20_000, 500, 200_000, 500
TURNS = 3


def source_file(number: int) -> tuple[str, bytes]:
    text = "".join(f"int f{number}_{n}(int x) {{\n  return x + {n};\n}}\n\n" for n in range(25))
    return f"src/d{number % 200}/f{number}.cpp", text.encode()


def prepare_rebase(folder: Path) -> list[str]:
    """Upstream edits every patched file, and the context of every fifth patch."""
    repo, files = Repository.create(folder / "upstream"), dict(map(source_file, range(FILES)))
    empty = repo.text("hash-object", "-w", "-t", "tree", os.devnull)
    root = f"tree {empty}\nauthor {TOOL_IDENTITY}\ncommitter {TOOL_IDENTITY}\n\nStart\n".encode()
    start = repo.run("hash-object", "-w", "-t", "commit", "--stdin", stdin=root).decode().strip()
    old, patched = commit_each(repo, "old", start, [files]), list(files)[:: FILES // PATCHES]
    patches = [{name: files[name].replace(b"x + 12;", b"x - 12;")} for name in patched]
    edits = {
        name: files[name]
        .replace(b"x + 3;", b"3 + x;")
        .replace(b"_13(int", b"_13(int" if n % 5 else b"_13(long")
        for n, name in enumerate(patched)
    }
    repo.run("tag", "v2.3.0", old)
    repo.run("tag", "v2.4.0", commit_each(repo, "new", old, [edits]))
    tip, series = commit_each(repo, "fork", old, patches), folder / "patches/edits"
    repo.run("format-patch", "--full-index", "-o", series, f"{old}..{tip}")
    listing = [{"file": file.name} for file in sorted(series.iterdir())]
    (series / "set.yaml").write_text(
        yaml.safe_dump({"format": 1, "version": 1, "purpose": "Timing.", "patches": listing})
    )
    line = {"torch": "2.3.0", "source": {"git": str(repo.git_dir), "ref": "v2.3.0"}}
    (folder / "fork.yaml").write_text(
        yaml.safe_dump({"format": 1, "sets": ["edits"], "lines": {"main": line}})
    )
    return ["rebase", "--onto", "v2.4.0"]


def prepare_triage(folder: Path) -> list[str]:
    """A fifth of the tests are skipped, and one in 200 fails on both sides."""
    trace = "  File test_ops.py, line 100, in test\n    self.assertEqual(found, wanted)\n" * 10
    outcomes = [
        "",
        '<skipped message="needs CUDA"/>',
        f'<failure message="AssertionError: 1">{trace}</failure>',
    ]
    for side in ("base", "fork"):
        chance = random.Random(1)
        for n in range(TESTS // TESTS_IN_A_REPORT):
            cases = (
                f'<testcase classname="TestOps{n}" name="test_operator_{k}_cuda_float32" time="0.01" '
                f'file="test_{n}.py">{outcome}</testcase>'
                for k, outcome in enumerate(chance.choices(outcomes, [159, 40, 1], k=TESTS_IN_A_REPORT))
            )
            (folder / side / f"test_{n}").mkdir(parents=True)
            (folder / side / f"test_{n}/report.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
    return ["triage", "--base", "base", "--fork", "fork"]


def measure(code: Path, words: list[str], folder: Path) -> tuple[float, float]:
    """CPU seconds with those of its children, and peak memory in MB. The home folder starts empty."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "project"), ignore=shutil.ignore_patterns("upstream"))
        env = {**os.environ, "PYTHONPATH": str(code), "TORCHFORK_HOME": f"{scratch}/home"}
        command = [sys.executable, "-m", "pipeline", *words]
        child = subprocess.Popen(command, cwd=copy, env=env, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"torchfork {words[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    jobs: dict[str, Callable[[Path], list[str]]] = {"rebase": prepare_rebase, "triage": prepare_triage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", required=True, metavar="COMMIT")
    parser.add_argument("--only", choices=jobs)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        other = Path(scratch, "other")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", HERE, other], check=True)
        subprocess.run(["git", "-C", other, "checkout", "--quiet", arguments.beside], check=True)
        for name in [arguments.only] if arguments.only else jobs:
            (folder := Path(scratch, name)).mkdir()
            words = jobs[name](folder)
            turns = [[*measure(other, words, folder), *measure(HERE, words, folder)] for _ in range(TURNS)]
            theirs, their_mb, ours, our_mb = map(median, zip(*turns, strict=True))
            print(
                f"{name}: {ours:.1f} CPU-seconds and {our_mb:.0f} MB, against {theirs:.1f} and {their_mb:.0f}"
            )
            print(f"  {ours / theirs:.2f} of the time, and {our_mb / their_mb:.2f} of the memory")


if __name__ == "__main__":
    main()
