"""The one runner for child programs other than git: it logs, streams, and leaves no child behind."""

import os
import shlex
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.support.console import log
from pipeline.support.errors import Failed, MachineLacks
from pipeline.support.privacy import without_secrets

Command = Sequence[str | Path]

DISK_FULL = "No space left on device"
_GRACE_SECONDS = 5
_LINES_KEPT_BESIDE_A_LOG = 2000
_LINES_SHOWN = 20

_running: set[subprocess.Popen[bytes]] = set()
_giving_up = threading.Event()


@dataclass(frozen=True)
class Finished:
    code: int
    output: str  # standard output and error together; only the end where a log file has the whole
    timed_out: bool = False

    @property
    def tail(self) -> str:
        return "\n".join(self.output.splitlines()[-_LINES_SHOWN:])


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    log_file: Path | None = None,
    on_line: Callable[[str], None] | None = None,
    timeout: float | None = None,
    check: bool = True,
    title: str = "",
) -> Finished:
    """Run `command`, never through a shell. `env`, when given, is the child's whole environment."""
    if _giving_up.is_set():
        raise KeyboardInterrupt
    words = [str(word) for word in command]
    log.debug("$ %s (in %s)", shlex.join(words), cwd or ".")
    lines: deque[str] = deque(maxlen=_LINES_KEPT_BESIDE_A_LOG if log_file else None)
    expired = threading.Event()
    with ExitStack() as stack:
        transcript = None
        if log_file:
            log_file.parent.mkdir(parents=True, exist_ok=True)
            transcript = stack.enter_context(log_file.open("a", buffering=1, encoding="utf-8"))
            transcript.write(without_secrets(f"$ {shlex.join(words)}\n"))
        child = stack.enter_context(_start(words, cwd, env))
        stack.enter_context(_orphan_guard(child))
        stack.callback(_stop, child)
        _running.add(child)
        stack.callback(_running.discard, child)
        if timeout is not None:
            timer = threading.Timer(timeout, _expire, (child, expired))
            stack.callback(timer.cancel)
            timer.start()
        for raw in child.stdout or ():
            line = raw.decode(errors="replace")
            lines.append(line)
            log.debug("%s", line.rstrip())
            if transcript:
                transcript.write(without_secrets(line))
            if on_line:
                on_line(line)
        child.wait()
    if _giving_up.is_set():
        raise KeyboardInterrupt
    finished = Finished(child.returncode, "".join(lines), expired.is_set())
    if check and (finished.code or finished.timed_out):
        raise _failure(title or Path(words[0]).name, finished, log_file)
    return finished


@contextmanager
def workers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that may call `run`. Ctrl-C reaches only the main thread, so it stops their children too."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    except BaseException:
        _giving_up.set()
        for child in list(_running):
            _stop(child)
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        _giving_up.clear()


def disk_full() -> MachineLacks:
    return MachineLacks(
        "The disk is full.",
        "Free some space, or set TORCHFORK_HOME to a larger disk, then run the same command again.",
    )


def _start(words: list[str], cwd: Path | None, env: Mapping[str, str] | None) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            words,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise MachineLacks(
            f"{error.filename} was not found.", "Install it; `torchfork doctor` lists what is missing."
        ) from error


@contextmanager
def _orphan_guard(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """After `kill -9` we can stop nothing, so a shell that sees our pipe close stops the child for us."""
    stop = f'read _; kill -TERM "-$0" && sleep {_GRACE_SECONDS} && kill -KILL "-$0"'
    script = ["/bin/sh", "-c", stop, str(child.pid)]
    with subprocess.Popen(
        script,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            yield
        finally:
            guard.kill()


def _expire(child: subprocess.Popen[bytes], expired: threading.Event) -> None:
    expired.set()
    _stop(child)


def _stop(child: subprocess.Popen[bytes]) -> None:
    """End the child's whole process group: politely first, so that tools can remove half-written files."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
        os.killpg(child.pid, signal.SIGKILL)


def _failure(program: str, finished: Finished, log_file: Path | None) -> Failed | MachineLacks:
    if DISK_FULL in finished.output:
        return disk_full()
    how = "ran out of time" if finished.timed_out else f"exited with {finished.code}"
    next_step = f"The full log is {log_file}." if log_file else "Run with --verbose to see all its output."
    return Failed(f"{program} {how}:\n{finished.tail}", next_step)
