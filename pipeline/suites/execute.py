"""Running one file's tests to the end: after a crash or a hang, a new process takes those that remain."""

import re
import signal
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from pipeline.project.suites import Selection, Suite
from pipeline.suites.environment import Environment
from pipeline.suites.results import LEFT_OUT, TestResult
from pipeline.support.console import say
from pipeline.support.errors import Failed
from pipeline.support.process import DISK_FULL, Finished, disk_full
from pipeline.support.shards import WHOLE, Shard

_LAST_WORDS = 20_000  # bytes of a dead process's output that go into the result
_DUMP_ON_TIMEOUT = re.compile(r"^Timeout \([\d:., a-z]+\)!$", re.MULTILINE)
_FRAME = re.compile(r'^  File "(?:.*/)?([^/"]+)", line \d+ in (\S+)', re.MULTILINE)


class _Event(msgspec.Struct, frozen=True):
    begin: tuple[str, ...] = ()
    offset: int = 0
    found: tuple[str, ...] = ()
    result: TestResult | None = None
    finished: bool = False


@dataclass(frozen=True)
class FileRun:
    environment: Environment
    suite: Suite
    selection: Selection
    file: Path
    output: Path
    journal: Path
    shard: Shard = WHOLE

    def run(self, only: Collection[str] | None = None) -> dict[str, TestResult]:
        """All the chosen tests, or those of them in `only`, but for those that the journal has already."""
        remaining, results = _progress(_read_events(self.journal))
        if results:
            say(f"  going on after {len(results)} tests of an interrupted run")
        else:
            remaining, results = self._one_process(only)
        while remaining := [test for test in remaining if test not in results]:
            _, new = self._one_process(remaining)
            if new.keys().isdisjoint(remaining):  # another process would get no further
                why = next((each.message for each in new.values()), "a new process did not find it")
                new |= {test: TestResult(test, "failed", f"Not run: {why}") for test in remaining}
            results |= new
        return results

    @property
    def _timeout(self) -> float:
        return self.suite.timeout * self.environment.device.spec.slowness

    def _one_process(self, only: Collection[str] | None) -> tuple[list[str], dict[str, TestResult]]:
        """The tests that the process set out to run, and its results."""
        finished, events = self._start(only)
        last = next((event for event in reversed(events) if event.begin), None)
        if last is None:
            raise Failed(
                f"The test runner did not start:\n{finished.tail}", "Run with --verbose to see more."
            )
        unfinished = not any(event.finished for event in events)
        if finished.code or unfinished:
            message, words = self._cause_of_death(finished, last.offset)
            deaths = [_Event(result=TestResult(test, "failed", message, words)) for test in last.begin]
            self._append(msgspec.json.Encoder().encode_lines(deaths))
            events += deaths
        return _progress(events)

    def _append(self, lines: bytes) -> int:
        """Gives the journal's size. A kill can cut its last line short, so a new one is begun."""
        with self.journal.open("ab") as journal:
            journal.write(b"\n" + lines)
            return journal.tell()

    def _start(self, only: Collection[str] | None) -> tuple[Finished, list[_Event]]:
        folder, start = self.environment.folder, self._append(b"")
        device = self.environment.device.spec
        plan = {
            "file": str(self.file),
            "module": self.selection.module,
            "include": self.selection.include,
            "exclude": self.selection.exclude,
            "only": None if only is None else list(only),
            "shard": self.shard,
            "timeout": self._timeout,
            "own_process": bool(self.selection.own_process),
            "leave_out": [[each.tests, each.but, LEFT_OUT + each.reason] for each in device.leave_out],
            "events": str(self.journal),
            "output": str(self.output),
        }
        (folder / "plan.json").write_bytes(msgspec.json.encode(plan))
        finished = self.environment.run_script(
            "driver.py",
            folder / "plan.json",
            cwd=self.file.parent,
            env={"TORCHFORK_TIMEOUT": f"{self._timeout:g}", **self.suite.env},
            writable=[self.journal.parent],
        )
        if DISK_FULL in finished.output:
            raise disk_full()
        return finished, _read_events(self.journal, start)

    def _cause_of_death(self, finished: Finished, offset: int) -> tuple[str, str]:
        with self.output.open("rb") as output:
            output.seek(max(offset, self.output.stat().st_size - _LAST_WORDS))
            printed = output.read().decode(errors="replace").strip()
        words = f"{printed}\n{finished.tail}".strip()  # with what a scheduler or an emulator said
        if _DUMP_ON_TIMEOUT.search(printed):
            return f"Timeout: no end after {self._timeout:g} s{_place(printed)}", words
        code = finished.code
        number = -code if code < 0 else code - 128  # bubblewrap passes a signal on as a shell does
        with suppress(ValueError):
            return f"Crash: killed by {signal.Signals(number).name}{_place(printed)}", words
        return f"Crash: the process exited with {code}", words


def _read_events(journal: Path, start: int = 0) -> list[_Event]:
    events = []
    with suppress(FileNotFoundError), journal.open("rb") as lines:
        lines.seek(start)
        for line in lines:
            with suppress(msgspec.DecodeError):
                events.append(msgspec.json.decode(line, type=_Event))
    return events


def _progress(events: list[_Event]) -> tuple[list[str], dict[str, TestResult]]:
    found = dict.fromkeys(test for event in events for test in event.found)
    return list(found), {event.result.test: event.result for event in events if event.result}


def _place(dump: str) -> str:
    """The innermost frame of the thread that crashed, or else of the main thread, which is dumped last."""
    marker = "Current thread 0x" if "Current thread 0x" in dump else "Thread 0x"
    frame = _FRAME.search(dump.rpartition(marker)[2])
    return f" in {frame[2]} ({frame[1]})" if frame else ""
