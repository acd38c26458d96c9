"""One module a command, each with `add_arguments(parser)` and `run(arguments) -> Outcome`.

A command turns its arguments into plain values and calls a stage; no stage sees the namespace.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    data: Mapping[str, object]  # printed under --json
    text: str  # printed otherwise
    exit_code: int = 0
