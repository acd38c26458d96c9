"""Where clang's time goes, by `-ftime-trace`, on a sample like that of the compile benchmark."""

import re
from collections import Counter, defaultdict
from functools import partial

from compile_speed import configured, draw, empty_cache, is_hip
from options import chosen_target, target_parser

from pipeline.build.compile import choose_jobs
from pipeline.build.units import Unit, Units
from pipeline.support.console import table
from pipeline.support.process import workers

# Headers and templates are parts of the front end, and overlap a little.
_PHASES = {
    "front end": "Frontend",
    "headers": "Source",
    "templates": "PerformPendingInstantiations",
    "optimiser": "Optimizer",
    "code generation": "CodeGenPasses",
}
_WHOLE = "ExecuteCompiler"
# Past the driver, which would trace only the host's pass.
_TRACING = "#+-Xclang +-ftime-trace=- +-Xclang +-ftime-trace-granularity=100000000"
_TOTAL = re.compile(r'"dur":(\d+),"name":"Total (\w+)"')


def trace(units: Units, unit: Unit) -> list[tuple[str, Counter[str]]]:
    """The kind and the microseconds of each of clang's passes over that file. The host's comes last."""
    printed = units.with_env({"CCC_OVERRIDE_OPTIONS": _TRACING}).run(["sh", "-c", unit.command], unit.file)
    passes = [
        Counter({name: int(time) for time, name in _TOTAL.findall(each)})
        for each in printed.split('"traceEvents"')[1:]
    ]
    host = "HIP files, for the host" if is_hip(unit) else "host files"
    return [*(("HIP files, for the GPU", each) for each in passes[:-1]), (host, passes[-1])]


def main() -> None:
    parser = target_parser(__doc__)
    parser.add_argument("--files", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    with empty_cache(), configured(*chosen_target(arguments)) as (units, every):
        sample = draw(units, every, arguments.files, arguments.seed)
        with workers(choose_jobs(units.workspace.target.profile)) as pool:
            for passes in pool.map(partial(trace, units), sample):
                for kind, times in passes:
                    totals[kind] += times
    rows = [["", "seconds", *_PHASES]]
    for kind, times in [*sorted(totals.items()), ("all", sum(totals.values(), Counter[str]()))]:
        shares = (times[name] / times[_WHOLE] for name in _PHASES.values())
        rows.append([kind, f"{times[_WHOLE] / 1e6:.0f}", *(f"{share:.0%}" for share in shares)])
    print(table(rows))


if __name__ == "__main__":
    main()
