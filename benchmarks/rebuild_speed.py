"""Wall time of `torchfork build` after small changes, and in an empty folder with a warm cache.

The changes are made to a copy of the project. The stock flow starts from a fresh checkout, so it pays for a
whole build each time: that is the compile benchmark's estimate, spread over all cores without a gap.
"""

import difflib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import yaml
from cold import cold_cost
from options import build_options, chosen_target, target_parser

from pipeline.build.tools import cache_folder
from pipeline.build.workspace import Workspace
from pipeline.fork.series import Fork
from pipeline.project.loading import Project
from pipeline.project.yamltext import YamlText
from pipeline.support import machine
from pipeline.support.folders import home

SET = "benchmark"


@dataclass(frozen=True)
class Trial:
    """A copy of the project, with a set of its own that lands last."""

    project: Project
    fork: Fork
    workspace: Workspace
    root: Path

    def change(self, additions: dict[str, str], revision: int = 0) -> None:
        """Add these lines to the ends of these files, in place of any earlier change."""
        config = YamlText((self.project.root / "fork.yaml").read_bytes(), "fork.yaml")
        if revision:
            config.set(("lines", self.fork.line_name), "revision", revision)
        if additions:
            config.set((), "sets", [*self.project.sets, SET])
            folder = self.root / "patches" / SET
            folder.mkdir(exist_ok=True)
            (folder / "change.patch").write_text("".join(map(self._diff, additions, additions.values())))
            listing = {"format": 1, "version": 1, "purpose": "Timing.", "patches": [{"file": "change.patch"}]}
            (folder / "set.yaml").write_text(yaml.safe_dump(listing))
        (self.root / "fork.yaml").write_bytes(config.encode())

    def build(self, title: str, home_folder: Path | None = None) -> dict[str, int]:
        """Print what it took, and give the checksum of each file in the wheel."""
        home_folder = home_folder or home()
        folder = home_folder / self.workspace.build_folder.relative_to(home())
        objects, cached = objects_in(folder), self._cache_counters()
        env = {**os.environ, "TORCHFORK_HOME": str(home_folder), "CCACHE_DIR": str(cache_folder())}
        command = [sys.executable, "-m", "pipeline", "build", "--json", *build_options(self.workspace.target)]
        started = time.perf_counter()
        ran = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if ran.returncode:
            sys.exit(f"{title}: the build failed.\n{ran.stderr}{ran.stdout}")
        [result] = json.loads(ran.stdout)["results"]
        written, used = len(objects_in(folder) - objects), self._cache_counters() - cached
        print(f"{title}: {seconds:.0f} s, {result['compile_seconds']} of them in PyTorch's build")
        hits, misses = used["direct_cache_hit"], used["cache_miss"]
        print(f"  sha256 {result['sha256'][:12]}, objects: {written}, cache hits: {hits}, misses: {misses}")
        if cold := cold_cost(self.workspace.target):
            used_up = seconds * machine.cores()
            print(
                f"  {used_up / cold.stock:.3f} of stock, {used_up / cold.accelerated:.3f} of our cold build"
            )
        return checksums(result["wheel"])

    def _diff(self, path: str, addition: str) -> str:
        old = self.fork.repo.read(f"{self.fork.require_commit()}:{path}")
        lines = (old or b"").decode().splitlines(keepends=True)
        before = "/dev/null" if old is None else f"a/{path}"
        return "".join(difflib.unified_diff(lines, [*lines, f"{addition}\n"], before, f"b/{path}"))

    def _cache_counters(self) -> Counter[str]:
        command = ["ccache", "--dir", str(cache_folder()), "--print-stats"]
        listing = self.workspace.target.toolchain.run(command, writable=[cache_folder()]).output
        return Counter({name: int(count) for name, count in re.findall(r"(\w+)\t(\d+)", listing)})


def checksums(wheel: str) -> dict[str, int]:
    with zipfile.ZipFile(wheel) as archive:
        return {member.filename: member.CRC for member in archive.infolist()}


def objects_in(folder: Path) -> set[tuple[Path, int]]:
    return {(file, file.stat().st_mtime_ns) for file in folder.rglob("*.o")}


def home_elsewhere(path: Path) -> Path:
    """A home folder that shares this one's toolchains and sources, and has built nothing."""
    path.mkdir(parents=True)
    for folder in home().glob("*"):
        if folder.name not in ("builds", "results", "tmp"):
            (path / folder.name).symlink_to(folder)
    return path


def print_differences(first: dict[str, int], other: dict[str, int]) -> None:
    names = sorted({name for name, _ in first.items() ^ other.items()})
    print(f"  of {len(first)} files, {len(names)} differ", *names[:20], sep="\n    ")


def run(trial: Trial, kernel: str, new_source: str) -> None:
    name = f"benchmark_{secrets.token_hex(4)}"  # so that no cache knows the change
    trial.change({})
    first = trial.build("to start with")
    trial.build("nothing changed")

    # Once in a new folder, FindHIP makes CMake configure again.
    additions = {kernel: f"__attribute__((global)) void first_{name}() {{}}"}
    trial.change(additions)
    trial.build("a first patch")

    additions["torch/__init__.py"] = f"_{name} = 1"
    trial.change(additions)
    trial.build("a Python patch")

    additions[kernel] = f"__attribute__((global)) void {name}() {{}}"
    trial.change(additions)
    patched = trial.build("one kernel's patch")
    for kept in ("packaged", "relinked", "wheel"):
        shutil.rmtree(trial.workspace.folder / kept)
    (trial.workspace.folder / "hashes.json").unlink()
    print_differences(patched, trial.build("the same, gathered and packed from nothing"))

    additions |= {new_source: f"int {name};", "torch/benchmark_addition.py": "value = 1"}
    trial.change(additions, trial.fork.line.revision + 1)
    trial.build("a new version, with two new files")

    trial.change({})
    print_differences(first, trial.build("those patches removed"))

    elsewhere = home_elsewhere(trial.root.with_name("home"))
    print_differences(first, trial.build("an empty folder elsewhere, with a warm cache", elsewhere))


def main() -> None:
    parser = target_parser(__doc__)
    parser.add_argument("--kernel", default="aten/src/ATen/native/cuda/FusedSgdKernel.cu")
    parser.add_argument(
        "--new-source", default="c10/core/BenchmarkAddition.cpp", help="where a glob finds it"
    )
    arguments, project = parser.parse_args(), Project.current()
    fork, target = chosen_target(arguments)
    if not cold_cost(target):
        print("Run the compile benchmark first to see each time as a share of a whole build.")
    home("tmp").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home("tmp")) as scratch:
        root = Path(scratch, "project")
        shutil.copytree(project.root, root, ignore=shutil.ignore_patterns(".*", "dist"))
        run(Trial(project, fork, Workspace.of(target), root), arguments.kernel, arguments.new_source)


if __name__ == "__main__":
    main()
