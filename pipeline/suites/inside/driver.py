"""Run the unittest classes of one file, as the plan named on the command line says.

Each event is written at once, so that after a crash the parent knows which tests to blame and which remain.
It needs no pytest, which would bring packages that a wheel may have forgotten to declare.
"""

from __future__ import annotations

import faulthandler
import fnmatch
import importlib
import json
import os
import sys
import time
import traceback
import unittest
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_LONGEST_TEXT = 20_000
_WORST_LAST = ("skipped", "passed", "failed")


class Journal:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._timeout = plan["timeout"]
        self._events = os.open(plan["events"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        # To a file, not the parent's pipe: a child that outlives a crash would hold the pipe open.
        self._output = os.open(plan["output"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        os.dup2(self._output, 1)
        os.dup2(self._output, 2)
        faulthandler.enable(self._output)

    def begin(self, *tests: str) -> None:
        """Blame `tests` if the process dies or hangs from here on."""
        os.write(self._output, f"\n=== {tests[0]}\n".encode(errors="replace"))
        self.write(begin=tests, offset=os.fstat(self._output).st_size)
        # Its thread needs no interpreter lock, so it also ends a hang inside a kernel launch.
        faulthandler.dump_traceback_later(self._timeout, exit=True, file=self._output)

    def end(
        self,
        test: str,
        state: str,
        message: str = "",
        detail: str = "",
        seconds: float = 0,
        failures: Sequence[tuple[str, str, str]] = (),
    ) -> None:
        texts = dict(zip(("message", "detail"), shortened(message, detail)))  # noqa: B905
        subtests = [(shortened(label, "")[0], *shortened(*rest)) for label, *rest in failures]
        more = {"subtests": subtests} if any(label for label, _, _ in failures) else {}
        self.write(result={"test": test, "state": state, "seconds": round(seconds, 3), **texts, **more})

    def write(self, **event: object) -> None:
        os.write(self._events, json.dumps(event).encode() + b"\n")


def shortened(message: str, detail: str) -> tuple[str, ...]:
    texts = (message[:_LONGEST_TEXT], detail[-_LONGEST_TEXT:])
    return tuple(text.encode(errors="replace").decode() for text in texts)


class ClassRun(unittest.TestResult):
    """The run of one class, with its fixtures."""

    def __init__(self, journal: Journal, name: str, tests: dict[str, unittest.TestCase]) -> None:
        super().__init__()
        self._journal, self._name = journal, name
        self._ids = {id(test): test_id for test_id, test in tests.items()}
        self._waiting = dict.fromkeys(tests)
        self._current = self._last = ""
        self._outcome = ("skipped", "", "")
        self._started = 0.0
        self._failures: list[tuple[str, str, str]] = []
        journal.begin(*tests)
        unittest.TestSuite(tests.values()).run(self)

    def startTest(self, test: unittest.TestCase) -> None:
        self._current = self._last = self._ids[id(test)]
        self._outcome, self._started = ("skipped", "", ""), time.monotonic()
        self._failures = []
        self._waiting.pop(self._current, None)
        self._journal.begin(self._current)

    def stopTest(self, test: unittest.TestCase) -> None:
        self._journal.end(self._current, *self._outcome, time.monotonic() - self._started, self._failures)
        self._current = ""
        self._journal.begin(f"{self._name}::(clean-up)")

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._record("passed")

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self._failures.append(("", *describe(err[1])))
        self._record("failed", *self._failures[-1][1:])

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            message, detail = describe(err[1])
            label = str(subtest)[len(str(test)) :].strip() or "(subtest)"
            self._failures.append((label, message, f"{subtest}\n{detail}"))
            self._record("failed", *self._failures[-1][1:])
        else:
            self._record("passed")

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        if not self._current and id(test) in self._ids:  # Python 3.12.1 does not start a skipped test
            self._waiting.pop(self._ids[id(test)], None)
            self._current, self._outcome = self._ids[id(test)], ("skipped", "", "")
        self._record("skipped", str(reason))

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self._record("skipped", "expected failure")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self._record("failed", "It is marked as an expected failure, but passed.")

    def stop(self) -> None:
        """PyTorch asks for this when a test has left the GPU unusable. The rest get a new process."""
        if self._last and self._outcome[0] != "failed":
            self._journal.end(self._last, "failed", "It left the GPU unusable for this process.")
        super().stop()

    def _record(self, state: str, message: str = "", detail: str = "") -> None:
        if not self._current:  # a fixture: it speaks for the tests that it kept from running
            unrun = list(self._waiting) if not self._last else []
            for test in unrun or [f"{self._name}::(clean-up)"]:
                self._journal.end(test, state, message, detail)
        elif state == self._outcome[0] == "skipped" or _WORST_LAST.index(state) > _WORST_LAST.index(
            self._outcome[0]
        ):
            self._outcome = (state, message, detail)


def describe(error: BaseException) -> tuple[str, str]:
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return f"{type(error).__name__}: {error}", trace


def matches(test: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatchcase(test, pattern) for pattern in patterns)


def find_tests(file: Path, plan: dict[str, Any]) -> dict[str, dict[str, unittest.TestCase]]:
    """The chosen tests by class and id. A class goes by its name in the file, which is unique."""
    sys.argv[:], sys.path[0] = [str(file)], str(file.parent)  # as if the file were run as a script
    classes: dict[type[unittest.TestCase], str] = {}
    for name, value in list(vars(importlib.import_module(file.stem)).items()):
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            classes.setdefault(value, name)

    return {
        f"{plan['module']}.{name}": {
            f"{plan['module']}.{name}::{method}": cls(method)
            for method in unittest.defaultTestLoader.getTestCaseNames(cls)
            if matches(f"{name}::{method}", plan["include"] or ["*"])
            and not matches(f"{name}::{method}", plan["exclude"])
        }
        for cls, name in classes.items()
    }


def main(plan: dict[str, Any]) -> None:
    journal, importing = Journal(plan), f"{plan['module']}::(import)"
    journal.begin(importing)
    try:
        classes = find_tests(Path(plan["file"]), plan)
        if not any(classes.values()):
            raise LookupError("the file has no unittest.TestCase test that its selection includes")
    except (Exception, SystemExit) as error:
        declined = isinstance(error, unittest.SkipTest) or (isinstance(error, SystemExit) and not error.code)
        journal.end(importing, "skipped" if declined else "failed", *describe(error))
        classes = {}
    shard, shards = plan["shard"]
    mine = {
        test
        for tests in classes.values()
        for test in tests
        if zlib.crc32(test.encode()) % shards == shard - 1
    }
    wanted = mine if plan["only"] is None else mine.intersection(plan["only"])
    journal.write(found=sorted(wanted))
    for patterns, but, reason in plan["leave_out"]:
        for test in sorted(test for test in wanted if matches(test, patterns) and not matches(test, but)):
            journal.end(test, "skipped", reason)
            wanted.remove(test)
    if plan["own_process"]:  # the parent starts another for those that remain
        wanted = set(sorted(wanted)[:1])
    for name, tests in classes.items():
        chosen = {test: tests.pop(test) for test in list(tests) if test in wanted}
        if chosen and ClassRun(journal, name, chosen).shouldStop:
            journal.write(finished=True)
            os._exit(0)  # shutting down a broken GPU runtime may crash or hang
    journal.begin(f"{plan['module']}::(exit)")
    journal.write(finished=True)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
