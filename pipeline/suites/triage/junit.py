"""Reading JUnit reports: pytest's, PyTorch's with its reruns, unittest-xml-reporting's and our own."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from pipeline.support.errors import BadInput

State = Literal["skipped", "passed", "flaky", "failed"]

_WORST_LAST: tuple[State, ...] = ("skipped", "passed", "flaky", "failed")
_FAILURES = ("failure", "error")
_EARLIER_FAILURES = ("rerun", "flakyFailure", "flakyError", "rerunFailure", "rerunError")


@dataclass(frozen=True)
class Case:
    state: State
    message: str = ""
    detail: str = ""  # a failure's traceback and what the test wrote to standard error


def read_reports(paths: Sequence[Path]) -> dict[str, Case]:
    """Each test's outcome over all its attempts, by `<classname>::<name>`."""
    attempts: dict[tuple[str, str], list[tuple[float | None, Case]]] = defaultdict(list)
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        started, found = _read_file(file)
        for key, cases in found.items():
            attempts[key].append((started, _after_retries(cases)))
    # PyTorch's class names leave out the file, so two tests can share an id; neither may hide the other.
    by_id = defaultdict(list)
    for (test, _), runs in attempts.items():
        by_id[test].append(_after_retries(_in_order(runs)))
    return {test: max(cases, key=lambda case: _WORST_LAST.index(case.state)) for test, cases in by_id.items()}


def _in_order(runs: list[tuple[float | None, Case]]) -> list[Case]:
    """Where times do not tell, a pass is taken for the retry, since nobody retries a pass."""
    timed = all(started is not None for started, _ in runs)
    ordered = sorted(runs, key=lambda run: ((run[0] or 0) if timed else 0, run[1].state != "failed"))
    return [case for _, case in ordered]


def _after_retries(attempts: list[Case]) -> Case:
    """The last attempt decides: pytest-rerunfailures writes the earlier ones as if they had passed."""
    ran = [case for case in attempts if case.state != "skipped"] or attempts
    failures = [case for case in ran if case.state in ("failed", "flaky")]
    if not failures:
        return ran[-1]
    # The first failure is the cause; a second is often only its clean-up failing.
    return replace(failures[0], state="failed" if ran[-1].state == "failed" else "flaky")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(file for file in path.rglob("*") if file.suffix.lower() == ".xml" and file.is_file()):
        return found
    raise BadInput(f"{path} holds no .xml report.", "Give the folder that the test run wrote its reports to.")


def _read_file(file: Path) -> tuple[float | None, dict[tuple[str, str], list[Case]]]:
    started, found = None, defaultdict(list)
    for element in _elements(file):
        if _kind(element) == "testsuite":
            started = started or _time(element.get("timestamp", ""))
        elif _kind(element) == "testcase":
            if not element.get("name"):
                raise BadInput(f"{file} has a test without a name.", "Run those tests again.")
            test = f"{element.get('classname', '')}::{element.get('name')}"
            found[test, element.get("file") or element.get("group", "")].append(_case(element))
            element.clear()  # PyTorch's reports can hold gigabytes of output
    if not found:
        raise BadInput(f"{file} holds no tests.", "Find out why that run ran none, or leave the file out.")
    return started, found


def _elements(file: Path) -> Iterator[ElementTree.Element]:
    try:
        with file.open("rb") as source:
            yield from (element for _, element in ElementTree.iterparse(source))
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}.", "Correct the path.") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two: an odd encoding
        raise BadInput(
            f"{file} is not a readable JUnit report: {error}.",
            "If its run was cut off, run those tests again.",
        ) from error


def _case(element: ElementTree.Element) -> Case:
    def children(*kinds: str) -> list[ElementTree.Element]:
        return [child for child in element if _kind(child) in kinds]

    failures, earlier, skips = children(*_FAILURES), children(*_EARLIER_FAILURES), children("skipped")
    if failures or earlier:
        shown = failures or earlier
        texts = itertools.chain.from_iterable(each.itertext() for each in shown + children("system-err"))
        state: State = "failed" if failures else "skipped" if skips else "flaky"
        return Case(state, _message(shown[0]), "\n".join(texts))
    return Case("skipped", skips[0].get("message", "")) if skips else Case("passed")


def _message(failure: ElementTree.Element) -> str:
    """unittest's reports keep the exception's name apart from its text; pytest's join them."""
    kind, message = failure.get("type", ""), failure.get("message", "")
    return f"{kind}: {message}" if kind and message and kind not in message else message


def _kind(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _time(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return None
