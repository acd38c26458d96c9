"""What a build from nothing costs, as the compile benchmark last estimated it on this machine."""

from pathlib import Path

import msgspec

from pipeline.build.target import BuildTarget
from pipeline.support.files import write_atomically
from pipeline.support.folders import home


class ColdCost(msgspec.Struct, frozen=True):
    """In CPU seconds of compiling alone."""

    stock: float
    accelerated: float


def remember_cold_cost(target: BuildTarget, cost: ColdCost) -> None:
    write_atomically(_file(target), msgspec.json.encode(cost))


def cold_cost(target: BuildTarget) -> ColdCost | None:
    file = _file(target)
    return msgspec.json.decode(file.read_bytes(), type=ColdCost) if file.exists() else None


def _file(target: BuildTarget) -> Path:
    return home("results", "benchmarks", f"{target.name}.json")
