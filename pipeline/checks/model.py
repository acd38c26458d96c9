"""What the checks found. These values are also the stored format of a result."""

from collections import Counter
from enum import StrEnum
from typing import Literal

from msgspec import Struct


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
        return ", ".join(parts) or "no checks"
