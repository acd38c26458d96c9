"""What each file cost in a recorded build from nothing: the weights of shards and of the time left."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from statistics import fmean, median

SHIPPED = Path(__file__).with_name("costs.tsv")
_FILES_BEFORE_AN_ESTIMATE = 20
_SECONDS_TO_HALF_WEIGHT = 180  # so that the pace follows a machine that gets busy, or idle again
_HOST_PASS = 0.4  # of a HIP file, where each GPU's pass is 1


def cost_name(output: str) -> str:
    """Such as hip/Sort.hip. It is the same for FindHIP and for CMake's HIP language, in whatever library."""
    folder, name = os.path.split(os.path.normpath(output))
    return f"{os.path.basename(folder)}/{re.sub(r'^.*_generated_', '', name).removesuffix('.o')}"


class Costs:
    def __init__(self, seconds: Mapping[str, float]) -> None:
        self.seconds = seconds
        self._usual = {
            suffix: median(cost for name, cost in seconds.items() if name.endswith(suffix))
            for suffix in {os.path.splitext(name)[1] for name in seconds}
        }

    def of(self, output: str) -> float:
        """A file that the recorded build did not have counts as a usual one of its language."""
        name = cost_name(output)
        return self.seconds.get(name, self._usual.get(os.path.splitext(name)[1], 1))


NO_RECORD = Costs({"": 1})  # every step counts the same


def passes(name: str, gpus: int) -> float:
    """The record holds the seconds of one pass, so that it serves any number of GPUs."""
    return _HOST_PASS + gpus if name.endswith(".hip") else 1


@cache
def shipped_costs(gpus: int) -> Costs:
    rows = (line.split("\t") for line in SHIPPED.read_text().splitlines() if not line.startswith("#"))
    return Costs({name: float(seconds) * passes(name, gpus) for name, seconds in rows})


class Forecast:
    """ninja says how many steps are left, but not which. They are taken to be the recorded files that this
    folder has not built yet, and beyond those, average ones. Only files that were compiled set the pace:
    generators, linkers and cache hits say nothing about the compiler's."""

    def __init__(self, costs: Costs, built_earlier: Iterable[str] = ()) -> None:
        self._costs, self._compiled, self._cost, self._spent = costs, 0, 0.0, 0.0
        earlier = set(map(cost_name, built_earlier))
        self._pending = {name: cost for name, cost in costs.seconds.items() if name not in earlier}
        self._average = fmean(costs.seconds.values())

    def finished(self, output: str, seconds_since_last: float, from_cache: bool = False) -> None:
        self._pending.pop(cost_name(output), None)
        if not from_cache and output.endswith(".o"):
            self._compiled += 1
            fading = 0.5 ** (seconds_since_last / _SECONDS_TO_HALF_WEIGHT)
            self._cost = self._cost * fading + self._costs.of(output)
            self._spent = self._spent * fading + seconds_since_last

    def seconds_left(self, steps_left: int) -> float | None:
        """If all of them have to be compiled."""
        if self._compiled < _FILES_BEFORE_AN_ESTIMATE:
            return None
        known = min(steps_left, len(self._pending))
        cost = known and known * fmean(self._pending.values())
        return self._spent / self._cost * (cost + (steps_left - known) * self._average)
