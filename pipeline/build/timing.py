"""Where a build's time went, from ninja's own log."""

import re
from collections import defaultdict
from pathlib import Path

from msgspec import Struct

_SLOWEST = 10


class Cost(Struct, frozen=True):
    name: str
    steps: int
    seconds: float  # added up over the jobs that ran side by side


class Timing(Struct, frozen=True):
    parts: tuple[Cost, ...] = ()
    slowest: tuple[Cost, ...] = ()


def recorded_steps(build_folder: Path) -> list[Cost]:
    """Each output's latest step counts, so this is the cost of the whole wheel, over however many runs."""
    log = build_folder / ".ninja_log"
    rows = (line.split("\t") for line in log.read_text(errors="replace").splitlines()) if log.exists() else ()
    latest = {row[3]: row for row in rows if len(row) == 5}
    # A step has a row for each of its outputs.
    steps = {(row[0], row[1], row[4]): output for output, row in reversed(latest.items())}
    return [Cost(output, 1, (int(end) - int(start)) / 1000) for (start, end, _), output in steps.items()]


def read_timing(build_folder: Path) -> Timing:
    costs, parts = recorded_steps(build_folder), defaultdict(list)
    for cost in costs:
        parts[_part(cost.name)].append(cost.seconds)
    totals = (Cost(name, len(seconds), round(sum(seconds), 1)) for name, seconds in parts.items())
    slowest = sorted(costs, key=lambda cost: -cost.seconds)[:_SLOWEST]
    return Timing(
        tuple(sorted(totals, key=lambda cost: -cost.seconds)),
        tuple(Cost(Path(cost.name).name, 1, cost.seconds) for cost in slowest),
    )


def _part(output: str) -> str:
    if library := re.search(r"CMakeFiles/([^/]+)\.dir/.*\.o$", output):
        return f"{library[1]} (HIP)" if f"{library[1]}_generated_" in output else library[1]
    return "linking" if re.search(r"\.(so|a)(\.\d+)*$|^bin/", output) else "generators and installing"
