"""Reading JUnit reports: pytest's, PyTorch's with its reruns, unittest-xml-reporting's and our own."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from pipeline.support.console import warn
from pipeline.support.errors import BadInput

State = Literal["skipped", "passed", "flaky", "failed"]

_WORST_LAST: tuple[State, ...] = ("skipped", "passed", "flaky", "failed")
_NOT_RUN = {"disabled", "notrun", "skipped", "suppressed"}  # ctest and gtest say so in an attribute alone
_EARLIER_FAILURES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_GROUPS = {"error": "failure", **dict.fromkeys(_EARLIER_FAILURES, "rerun")}


@dataclass(frozen=True)
class Case:
    state: State
    message: str = ""
    detail: str = ""  # a failure's traceback and what the test wrote to standard error
    # The folders of its reports. PyTorch writes one for each back end.
    passed_in: frozenset[str] = frozenset()
    failed_in: frozenset[str] = frozenset()
    subtest: str = ""  # its label, where the report has one
    parts: tuple["Case", ...] = ()  # every failure, where there are several: each subtest has its own

    @property
    def failures(self) -> tuple["Case", ...]:
        return self.parts or (self,)


_PASSED = Case("passed")


@dataclass(frozen=True, eq=False)
class _Attempt:
    """Tests that fared alike in one report share one, so that a whole run's are judged only once."""

    # PyTorch's class names leave out the source file, so two tests can share an id. Neither may hide the
    # other, and neither may a run on another machine.
    source: str
    machine: str
    folder: Path
    started: float | None
    case: Case


def read_reports(paths: Sequence[Path]) -> dict[str, Case]:
    """Each test's outcome over all its attempts, by `<classname>::<name>`."""
    files = list(dict.fromkeys(file.absolute() for path in paths for file in _files(path)))
    top = os.path.commonpath([file.parent for file in files])
    attempts: dict[str, tuple[_Attempt, ...]] = {}
    for file in files:
        for test, attempt in _attempts_in(file, file.parent.relative_to(top)):
            attempts[test] = (*attempts.get(test, ()), attempt)
    if not attempts:
        raise BadInput(f"{', '.join(map(str, paths))} holds no tests.", "Find out why that run ran none.")
    outcome = cache(_outcome)
    return {test: outcome(tries) for test, tries in attempts.items()}


def _attempts_in(file: Path, folder: Path) -> Iterator[tuple[str, _Attempt]]:
    started, machine, found = _read_file(file)
    shared: dict[tuple[str, int], _Attempt] = {}
    for (test, source), cases in found.items():
        case = cases[0] if len(cases) == 1 else _after_retries(cases)
        if (key := (source, id(case))) not in shared:
            shared[key] = _Attempt(source, machine, folder, started, case)
        yield test, shared[key]


def _outcome(attempts: Sequence[_Attempt]) -> Case:
    apart = defaultdict(list)
    for each in attempts:
        apart[each.source, each.machine].append(each)
    return _worst([run for tries in apart.values() for run in _by_folder(tries)])


def _by_folder(attempts: list[_Attempt]) -> list[tuple[str, Case]]:
    """A retry lies in the folder of its first attempt, or below it. A folder beside it is another run."""
    folders, runs = {each.folder for each in attempts}, defaultdict(list)
    for each in attempts:
        outermost = [folder for folder in (each.folder, *each.folder.parents) if folder in folders][-1]
        runs[str(outermost)].append(each)
    return [(folder, _after_retries(_in_order(tries))) for folder, tries in runs.items()]


def _worst(runs: list[tuple[str, Case]]) -> Case:
    failed = frozenset(folder for folder, case in runs if case.state == "failed")
    passed = frozenset(folder for folder, case in runs if case.state == "passed") - failed
    worst = max((case for _, case in runs), key=lambda case: _WORST_LAST.index(case.state))
    parts = _all_failures([case for _, case in runs if case.state == "failed"])
    return replace(worst, passed_in=passed, failed_in=failed, parts=parts)


def _all_failures(cases: list[Case]) -> tuple[Case, ...]:
    """A failure that a retry repeats counts once."""
    found: dict[tuple[str, str], list[Case]] = {}
    for case in cases:
        own = defaultdict(list)
        for failure in case.failures:
            own[failure.subtest, re.sub(r"0x\w+|/tmp/\S+|[\d.]+", "", failure.message)].append(failure)
        found |= {key: same for key, same in own.items() if len(same) > len(found.get(key, ()))}
    parts = tuple(failure for same in found.values() for failure in same)
    return parts if len(parts) > 1 else ()


def _in_order(attempts: list[_Attempt]) -> list[Case]:
    """Where times do not tell, a pass is taken for the retry, since nobody retries a pass."""
    timed = all(each.started is not None for each in attempts)
    ordered = sorted(
        attempts, key=lambda each: ((each.started or 0) if timed else 0, each.case.state != "failed")
    )
    return [each.case for each in ordered]


def _after_retries(attempts: list[Case]) -> Case:
    """The last attempt decides: pytest-rerunfailures writes the earlier ones as if they had passed."""
    ran = [case for case in attempts if case.state != "skipped"] or attempts
    failures = [case for case in ran if case.state in ("failed", "flaky")]
    if not failures:
        return ran[-1]
    # The first failure is the cause; a second is often only its clean-up failing.
    state: State = "failed" if ran[-1].state == "failed" else "flaky"
    return replace(failures[0], state=state, parts=_all_failures(failures))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(file for file in path.rglob("*") if file.suffix.lower() == ".xml" and file.is_file()):
        return found
    raise BadInput(f"{path} holds no .xml report.", "Give the folder that the test run wrote its reports to.")


def _read_file(file: Path) -> tuple[float | None, str, dict[tuple[str, str], list[Case]]]:
    """When it started, on which machine, and the cases by id and source file."""
    started, machine, found = None, "", defaultdict(list)
    for element in _elements(file):
        if (kind := _kind(element.tag)) == "testsuite":
            started = started or _time(element.get("timestamp", ""))
            machine = machine or element.get("hostname", "")
        elif kind == "testcase":
            case, name = _case(element), element.get("name")
            if not name:
                warn(f"{file} has a test without a name, as pytest writes when it is interrupted")
            if name or case.state == "failed":
                test = f"{element.get('classname', '')}::{name or '(no name)'}"
                found[test, element.get("file") or element.get("group", "")].append(case)
            element.clear()  # PyTorch's reports can hold gigabytes of output
    if not found and kind not in ("testsuite", "testsuites"):  # the outermost one comes last
        raise BadInput(f"{file} is not a JUnit report.", "Leave the file out.")
    if not found:
        warn(f"{file} holds no tests")
    return started, machine, found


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
    if not len(element) and element.get("status") is element.get("result") is None:
        return _PASSED
    by_kind = defaultdict(list)
    for child in element:
        by_kind[_GROUPS.get(kind := _kind(child.tag), kind)].append(child)
    failures, earlier, skips = by_kind["failure"], by_kind["rerun"], by_kind["skipped"]
    if failures or earlier:
        shown = failures or earlier
        texts = itertools.chain.from_iterable(each.itertext() for each in shown + by_kind["system-err"])
        state: State = "failed" if failures else "skipped" if skips else "flaky"
        parts = [
            Case(state, _message(each), "".join(each.itertext()), subtest=each.get("subtest", ""))
            for each in shown
        ]
        return replace(parts[0], detail="\n".join(texts), parts=tuple(parts) if len(failures) > 1 else ())
    if skips:
        return _skipped(skips[0].get("message", ""))
    marks = _NOT_RUN.intersection(element.get(key, "").lower() for key in ("status", "result"))
    return _skipped(f"marked as {min(marks)}") if marks else _PASSED


@lru_cache(maxsize=1024)
def _skipped(reason: str) -> Case:
    return Case("skipped", reason)


def _message(failure: ElementTree.Element) -> str:
    """unittest's reports keep the exception's name apart from its text; pytest's join them."""
    kind, message = failure.get("type", ""), failure.get("message", "")
    return f"{kind}: {message}" if kind and message and kind not in message else message


@cache
def _kind(tag: str) -> str:
    return tag.rpartition("}")[2]


def _time(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return None
