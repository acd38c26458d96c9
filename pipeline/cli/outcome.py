"""What a command returns."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    data: Mapping[str, object]  # printed under --json
    text: str  # printed otherwise
    exit_code: int = 0
    exact: bytes = b""  # a file's content, which is printed in place of `text`, with nothing hidden or added
