"""What a command returns."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    data: Mapping[str, object]  # printed under --json
    text: str  # printed otherwise
    exit_code: int = 0
