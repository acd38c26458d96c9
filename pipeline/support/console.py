"""What a person reads while a command runs. All of it goes to standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from pipeline.support.privacy import without_secrets


def _hide_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), None
    return True


log = logging.getLogger("torchfork")
log.addFilter(_hide_secrets)

_SECONDS_BETWEEN_LOGGED_UPDATES = 30


def say(message: str) -> None:
    with suppress(BrokenPipeError):  # as in `2>&1 | head`, which must not stop the work half-way
        # One write, or threads' lines mix.
        print(f"{without_secrets(message)}\n", end="", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@contextmanager
def showing_commands() -> Iterator[None]:
    """For --verbose. A program that calls us gets its logging back as it was."""
    handler, level = logging.StreamHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows progress: in place on a terminal, now and then in a log."""
    in_place = sys.stderr.isatty()
    interval = 0.2 if in_place else _SECONDS_BETWEEN_LOGGED_UPDATES
    shown_at = time.monotonic()

    def show(text: str) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= interval:
            shown_at, text = time.monotonic(), without_secrets(text)
            print(f"\r\x1b[K{text}" if in_place else text, end="" if in_place else "\n", file=sys.stderr)
            sys.stderr.flush()

    try:
        yield show
    finally:
        if in_place:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Subjects, source lines and output are other people's text, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "?" for c in text)


def table(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Aligned columns of plain text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def size(byte_count: float) -> str:
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.1f} MB"


def abbreviated_list(names: Sequence[str], shown: int = 5) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest} more" if rest > 0 else "")
