"""Reading a compiler's command and its exit code."""

from __future__ import annotations

KILLED_CODES = (-9, 137)  # for lack of memory, most likely


def value_of(command: list[str], option: str) -> str:
    return command[command.index(option) + 1] if option in command[:-1] else ""
