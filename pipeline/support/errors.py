"""Every failure that a user is meant to see, each with its exit code. Only `cli` catches them all."""

import difflib
from collections.abc import Iterable

from pipeline.support.privacy import without_secrets


class TorchforkError(Exception):
    exit_code = 1

    def __init__(self, problem: str, next_step: str = "") -> None:
        self.problem, self.next_step = without_secrets(problem), without_secrets(next_step)
        super().__init__(self.problem, self.next_step)

    def __str__(self) -> str:
        return f"{self.problem}\n{self.next_step}" if self.next_step else self.problem


class Failed(TorchforkError):
    """A build, check, audit or test failed."""

    exit_code = 1


class BadInput(TorchforkError):
    exit_code = 2


class Conflict(TorchforkError):
    """A conflict needs a person."""

    exit_code = 3


class MachineLacks(TorchforkError):
    """A tool, the network, memory or disk space is missing."""

    exit_code = 4


INTERRUPTED = 130


def unknown_name(kind: str, name: str, known: Iterable[str], where: str = "") -> BadInput:
    """The error for a misspelt name, with the nearest right one."""
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    listing = f"Choose from: {', '.join(choices)}." if choices else f"No {kind} is defined; add one."
    return BadInput(f"{where}{': ' if where else ''}unknown {kind} {name!r}.", hint + listing)
