"""The longest shard plus the last build, beside a build from nothing on one machine.

The runs take turns on this machine, each with an empty build folder and an empty local cache. Only the
server, which must start empty, joins them. Finished runs are remembered, so the same command goes on after a
break.
"""

import filecmp
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any

from object_code import compare
from options import build_options, chosen_target, target_parser
from rebuild_speed import checksums, home_elsewhere, print_differences

from pipeline.build.costs import Costs, shipped_costs
from pipeline.build.shard import shares
from pipeline.build.tools import REMOTE_CACHE
from pipeline.support import machine
from pipeline.support.files import key_of, write_json
from pipeline.support.folders import home
from pipeline.toolchain import Toolchain

Run = dict[str, Any]


@contextmanager
def own_server(folder: Path) -> Iterator[str]:
    """On loopback. What it holds is kept in `folder`, for the run after a break."""
    if not shutil.which("redis-server"):
        sys.exit("There is no redis-server. Install it, or name a cache server.")
    folder.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--appendonly", "yes"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not any("Ready to accept connections" in line for line in server.stdout or ()):
                sys.exit("redis-server did not start. Name a cache server.")
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.terminate()


def timed_build(folder: Path, title: str, options: list[str], server: str) -> Run:
    """What it printed, its seconds, and the checksum of each file in its wheel. Its build folder is kept."""
    record, its_home = folder / f"{key_of(title)}.json", folder / "machine"
    if not record.exists():
        shutil.rmtree(its_home, ignore_errors=True)
        home_elsewhere(its_home)
        env = {"TORCHFORK_HOME": str(its_home), "CCACHE_DIR": str(its_home / "cache"), REMOTE_CACHE: server}
        command = [sys.executable, "-m", "pipeline", "build", "--json", *options]
        started = time.perf_counter()
        ran = subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - started
        if ran.returncode:
            sys.exit(f"{title} failed.\n{ran.stdout}")
        [printed] = json.loads(ran.stdout)["results"]
        files = checksums(printed["wheel"]) if "wheel" in printed else {}
        shutil.rmtree(kept := folder / title, ignore_errors=True)
        (its_home / "builds").rename(kept)
        write_json(record, printed | {"seconds": seconds, "files": files})
    result: Run = json.loads(record.read_bytes())
    print(f"{title}: {result['seconds']:.0f} s")
    return result


def longest_share(seconds: dict[str, float], costs: Costs, count: int, jobs: int) -> float:
    """The files are shared out by `costs`, and take `seconds`."""
    outputs, longest = sorted(seconds), 0.0
    for number in range(1, count + 1):
        busy_until = [0.0] * jobs
        for at in shares(outputs, costs, (number, count)):
            busy_until[busy_until.index(min(busy_until))] += seconds[outputs[at]]
        longest = max(longest, *busy_until)
    return longest


def print_model(shards: list[Run], last: float, alone: float | None, costs: Costs) -> None:
    jobs, seconds = machine.cores(), {file: t for run in shards for file, t in run["seconds_by_file"].items()}
    start = fmean(run["seconds"] - longest_share(run["seconds_by_file"], costs, 1, jobs) for run in shards)
    estimate = start + sum(seconds.values()) / jobs
    slowest = max(seconds, key=seconds.__getitem__)
    print(f"a shard's start: {start:.0f} s; the longest file: {Path(slowest).name}, {seconds[slowest]:.0f} s")
    print(f"one machine, estimated from the files' times: {estimate:.0f} s")
    alone = alone or estimate
    measured = max(run["seconds"] for run in shards) + last
    print(f"{len(shards)} shards take {measured:.0f} s, {measured / alone:.2f} of one machine's time")
    for count in (len(shards), 32, 128):
        modelled = start + longest_share(seconds, costs, count, jobs) + last
        print(f"  the model for {count}: {modelled:.0f} s, {modelled / alone:.2f}")


def print_code_differences(toolchain: Toolchain, alone: Path, gathered: Path) -> None:
    """Objects name their build folder, which each shard has its own of. So bytes may differ, but no code."""
    objects = {file.relative_to(folder) for folder in (alone, gathered) for file in folder.rglob("*.o")}
    same, differing, lacking = filecmp.cmpfiles(alone, gathered, sorted(objects), shallow=False)
    print(f"  of {len(objects)} objects, {len(same)} have the same bytes; only in one build: {len(lacking)}")
    verdicts: Counter[str] = Counter()
    for name in differing:
        verdicts += (found := compare(toolchain, alone / name, gathered / name))
        if set(found) - {"same"}:
            print(f"    {name}: {dict(found)}")
    print(f"  the functions of the other {len(differing)}: {dict(verdicts)}")


def main() -> None:
    parser = target_parser(__doc__)
    parser.add_argument("server", nargs="?", help="an empty cache server (default: start redis-server)")
    parser.add_argument("--shards", type=int, default=8)
    parser.add_argument("--estimate", action="store_true", help="leave out the build on one machine")
    arguments = parser.parse_args()
    count, server, (_, target) = arguments.shards, arguments.server, chosen_target(arguments)
    options = build_options(target)
    folder = home("tmp", f"shards-{key_of(count, server, options, Path.cwd())}")
    with nullcontext(server) if server else own_server(folder) as server:
        shards = [
            timed_build(folder, f"shard {number}", [*options, "--shard", f"{number}/{count}"], server)
            for number in range(1, count + 1)
        ]
        last = timed_build(folder, "the last build", options, server)
    alone = None if arguments.estimate else timed_build(folder, "one machine", options, "")
    print_model(
        shards, last["seconds"], alone["seconds"] if alone else None, shipped_costs(len(target.archs))
    )
    if alone:
        print_differences(alone["files"], last["files"])
        print_code_differences(target.toolchain, folder / "one machine", folder / "the last build")
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
