"""What one more GPU architecture costs, after a build without it.

Every host file is asked of the cache, which must not have seen that GPU. A seeded sample of the HIP files is
compiled with the GPU and without it.
"""

from functools import partial

from compile_speed import configured, draw, is_hip, measure
from options import chosen_target, target_parser

from pipeline.build.compile import choose_jobs
from pipeline.build.tools import CacheCounters
from pipeline.build.units import Unit, Units
from pipeline.support.process import workers


def count_host_misses(units: Units, host: list[Unit]) -> None:
    counters = CacheCounters(units.workspace.folder)
    counted = units.with_env(counters.env)
    with workers(choose_jobs(units.workspace.target.profile)) as pool:
        list(pool.map(counted.run, (["sh", "-c", unit.command] for unit in host)))
    hits, misses = counters.count("_cache_hit"), counters.count("\ncache_miss")
    print(f"of {len(host)} host files, {hits} came from the cache and {misses} were compiled")


def cpu_seconds(units: Units, sample: list[Unit]) -> float:
    uncached = units.with_env({"CCACHE_RECACHE": "1"})
    with workers(choose_jobs(units.workspace.target.profile)) as pool:
        return sum(seconds for seconds, _ in pool.map(partial(measure, uncached, "timed"), sample[::-1]))


def main() -> None:
    parser = target_parser(__doc__)
    parser.add_argument("--more", default="gfx1100")
    parser.add_argument("--files", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with configured(*chosen_target(arguments, arguments.more)) as (units, every):
        count_host_misses(units, [unit for unit in every if not is_hip(unit)])
        hip = list(filter(is_hip, every))
        sample = draw(units, hip, min(arguments.files, len(hip)), arguments.seed)
        both, outputs = cpu_seconds(units, sample), [unit.output for unit in sample]
    with configured(*chosen_target(arguments)) as (units, every):
        by_output = {unit.output: unit for unit in every}
        first = cpu_seconds(units, [by_output[output] for output in outputs])
    print(f"{len(sample)} of {len(hip)} HIP files: {first:.0f} CPU-seconds before, and now {both:.0f}")
    print(f"ratio: {both / first:.2f}")


if __name__ == "__main__":
    main()
