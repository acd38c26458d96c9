"""What the checks found. It is stored by fork, to travel to `release`, and by line, for `status`."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pipeline.project.loading import Project
from pipeline.support.files import key_of, write_json
from pipeline.support.folders import home
from pipeline.support.results import load, read_result, results_folder


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NOT_RUN = "not-run"


class Conclusion(StrEnum):
    WORKS = "works"  # fails on the base, passes on the fork
    UPSTREAM = "upstream"  # passes on both, and upstream has the patch
    NOT_NEEDED = "not-needed"  # passes on both, although the patch lands
    KEPT = "kept"  # a guard, which passes on both
    UNPROVEN = "unproven"  # passes on the fork, cannot run on the base
    NOT_RUN = "not-run"
    FAILED = "failed"


class Observation(Struct, frozen=True):
    """One check on one tree."""

    verdict: Verdict
    reason: str = ""
    evidence: str = ""  # ISA, symbols or output: plain text of several lines
    broken: bool = False  # it started, and got no answer: a compile error, a crash or a time-out


class CheckResult(Struct, frozen=True, kw_only=True):
    set: str
    name: str
    shows: str  # what passing means, in the words of checks.yaml
    patch: str  # as `set/patch`; empty where the check is for the whole set
    toolchain: str  # empty where it needs none
    base: Observation
    fork: Observation
    conclusion: Conclusion
    explanation: str  # the conclusion as a sentence
    needs_device: bool = False  # then a release can do without it
    emulated: bool = False


class Verification(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    line: str
    torch: str
    base: str
    commit: str  # the fork's
    series: str
    checks: tuple[CheckResult, ...]
    unchecked: tuple[str, ...] = ()  # patches of the line that no check is for

    @property
    def failed(self) -> tuple[CheckResult, ...]:
        return tuple(check for check in self.checks if check.conclusion == Conclusion.FAILED)

    @property
    def not_run(self) -> tuple[CheckResult, ...]:
        return tuple(check for check in self.checks if check.conclusion == Conclusion.NOT_RUN)

    def summary(self, set_name: str | None = None) -> str:
        """Such as "3 passed, 1 not run", for one set or for all."""
        words = {Conclusion.FAILED: "failed", Conclusion.NOT_RUN: "not run"}
        counts = Counter(
            words.get(check.conclusion, "passed") for check in self.checks if set_name in (None, check.set)
        )
        parts = [f"{counts[word]} {word}" for word in ("failed", "passed", "not run") if counts[word]]
        emulated = sum(c.emulated and c not in self.not_run for c in self.checks if set_name in (None, c.set))
        return (", ".join(parts) or "no checks") + (f" ({emulated} emulated)" if emulated else "")


def remember(project: Project, verification: Verification, root: Path | None = None) -> None:
    """A run that lacked a toolchain has a file of its own, so that it never replaces one that had it."""
    name = f"{verification.series}{'-partial' if verification.not_run else ''}.json"
    write_json(results_folder("checks", root) / name, verification)
    write_json(_last_file(project, verification.line), verification)


def verification_of(series: str, roots: Sequence[Path] = ()) -> Verification | None:
    """The most telling result for that fork: one with a failure, else the most complete."""
    found = load(Verification, f"{series}*.json", "checks", roots)
    return min(found, key=lambda each: (not each.failed, len(each.not_run)), default=None)


def last_verification(project: Project, line_name: str) -> Verification | None:
    """It is of an earlier fork where its `commit` is not the line's. Nothing runs."""
    file = _last_file(project, line_name)
    return read_result(Verification, file) if file.exists() else None


def _last_file(project: Project, line_name: str) -> Path:
    return home("checks", "last", f"{line_name}-{key_of(project.root.resolve())}.json")
