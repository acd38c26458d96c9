"""CPU time of the release profile: accelerated commands beside the stock ones, on a seeded sample.

The files are ranked by cost and cut into as many equal groups as the sample has files; one is drawn from
each.
"""

import filecmp
import os
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import inf
from pathlib import Path

from cold import ColdCost, remember_cold_cost
from object_code import compare
from options import chosen_target, target_parser

from pipeline.build.backend import backend_for
from pipeline.build.compile import choose_jobs
from pipeline.build.target import BuildTarget
from pipeline.build.tools import install_tools
from pipeline.build.units import Unit, Units
from pipeline.build.workspace import Workspace, source_commit
from pipeline.fork.series import Fork
from pipeline.support.console import status_line
from pipeline.support.files import write_json
from pipeline.support.folders import scratch_folder
from pipeline.support.process import workers

_KINDS = ("plain", "accelerated")
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1], shell=True, check=True); "
    "use = resource.getrusage(resource.RUSAGE_CHILDREN); print(use.ru_utime + use.ru_stime, use.ru_maxrss)"
)


def draw(units: Units, every: list[Unit], count: int, seed: int) -> list[Unit]:
    costs, chance = units.workspace.costs(), random.Random(seed)
    ranked = sorted(every, key=lambda unit: (is_hip(unit), costs.of(unit.output), unit.output))
    return [
        chance.choice(ranked[n * len(ranked) // count : (n + 1) * len(ranked) // count]) for n in range(count)
    ]


def is_hip(unit: Unit) -> bool:
    return unit.file.endswith((".hip", ".cu"))


def measure(units: Units, kept_as: str, unit: Unit) -> tuple[float, float]:
    """CPU seconds, and the largest process's memory in GB."""
    python = units.workspace.target.toolchain.python
    seconds, kilobytes = units.run([python, "-c", MEASURE, unit.command], unit.file).split()[-2:]
    output = units.workspace.build_folder / unit.output
    output.replace(f"{output}.{kept_as}.o")
    return float(seconds), int(kilobytes) / 1e6


def measure_all(units: Units, sample: list[Unit]) -> dict[str, list[tuple[float, float]]]:
    """The two kinds take turns, since a shared machine's speed drifts by a fifth within minutes."""
    workspace, jobs = units.workspace, choose_jobs(units.workspace.target.profile)
    runs: dict[str, list[tuple[float, float]]] = {kind: [] for kind in _KINDS}
    with workers(jobs) as pool, status_line() as show:
        for start in range(0, len(sample), jobs):
            show(f"  {start} of {len(sample)} files")
            for kind, measured in runs.items():
                install_tools(workspace.target, workspace.folder, accelerate=kind != "plain")
                measured += pool.map(partial(measure, units, kind), sample[start : start + jobs])
    return runs


def report(units: Units, every: list[Unit], sample: list[Unit], is_whole: bool) -> None:
    workspace, scale = units.workspace, len(every) / len(sample)
    plain, accelerated = measure_all(units, sample).values()
    rows = zip(map(units.source_of, sample), plain, accelerated, strict=True)
    write_json(workspace.folder / "sample.json", list(rows))
    stock, ours = sum(run[0] for run in plain), sum(run[0] for run in accelerated)
    if is_whole:
        remember_cold_cost(workspace.target, ColdCost(stock * scale, ours * scale))
    print(f"{len(sample)} of {len(every)} files, {sum(map(is_hip, sample))} of them HIP")
    print(f"sample: stock {stock:.0f} s, accelerated {ours:.0f} s; ratio {ours / stock:.2f}")
    print(f"all of them, estimated: {stock * scale / 3600:.2f} and {ours * scale / 3600:.2f} CPU-hours")
    for kind, hip in (("host", False), ("HIP", True)):
        pairs = [
            (p[0], a[0]) for unit, p, a in zip(sample, plain, accelerated, strict=True) if is_hip(unit) == hip
        ]
        print(
            f"  {kind}: stock {sum(p for p, _ in pairs):.0f} s, accelerated {sum(a for _, a in pairs):.0f} s"
        )
    print(
        f"largest process: {max(run[1] for run in plain):.1f} and {max(run[1] for run in accelerated):.1f} GB"
    )

    verdicts: Counter[str] = Counter()
    identical = 0
    for unit in sample:
        first, second = (Path(f"{workspace.build_folder / unit.output}.{kind}.o") for kind in _KINDS)
        if filecmp.cmp(first, second, shallow=False):
            identical += 1
            continue
        found = compare(workspace.target.toolchain, first, second)
        verdicts += found
        if set(found) - {"same"}:
            print(f"  {units.source_of(unit)}: {dict(found)}")
    print(f"{identical} objects have the same bytes; the functions of the others: {dict(verdicts)}")


@contextmanager
def configured(fork: Fork, target: BuildTarget) -> Iterator[tuple[Units, list[Unit]]]:
    workspace = Workspace.of(target).aside("benchmark")
    with workspace.held():
        workspace.prepare(fork.repo, source_commit(fork, target), fork.require_commit())
        units = Units(fork, workspace, backend_for(workspace))
        yield units, units.prepare()


@contextmanager
def empty_cache() -> Iterator[None]:
    with scratch_folder("cache") as folder:
        os.environ["CCACHE_DIR"] = str(folder)
        os.environ.pop("CCACHE_REMOTE_STORAGE", None)
        yield


def main() -> None:
    parser = target_parser(__doc__)
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--below", type=float, default=inf, help="only files with fewer recorded seconds")
    arguments = parser.parse_args()
    with empty_cache(), configured(*chosen_target(arguments)) as (units, every):
        short = [each for each in every if units.workspace.costs().of(each.output) < arguments.below]
        report(units, short, draw(units, short, arguments.files, arguments.seed), short == every)


if __name__ == "__main__":
    main()
