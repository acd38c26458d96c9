"""A limit on the work spent on one change. It counts steps, so that no result depends on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STEPS_FOR_A_CHANGE = 15_000_000  # a step is about one comparison of two lines

_steps_left: ContextVar[int | None] = ContextVar("steps_left", default=None)


class TooMuchWork(Exception):
    def __str__(self) -> str:
        return f"merging it takes more than the limit of {STEPS_FOR_A_CHANGE:,} steps"


@contextmanager
def limited_work() -> Iterator[None]:
    token = _steps_left.set(STEPS_FOR_A_CHANGE)
    try:
        yield
    finally:
        _steps_left.reset(token)


def allow(steps: int) -> None:
    spend(-steps)


def spend(steps: int) -> None:
    """Call it before any work that can grow faster than the change's own files."""
    if (left := _steps_left.get()) is not None:
        _steps_left.set(left - steps)
        if left - steps < 0:
            raise TooMuchWork
