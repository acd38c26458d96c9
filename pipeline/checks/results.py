"""What the checks found. It is stored by fork, to travel to `release`, and by line, for `status`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pipeline.checks.declared import Declared
from pipeline.project.loading import Project
from pipeline.support.files import key_of
from pipeline.support.folders import home
from pipeline.support.results import load, read_result, results_folder, write_result

OUTDATED = "it has not run on this fork since it was added or changed"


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
    definition: str = (
        ""  # the key of the check and of the files that it can read; an earlier release kept none
    )

    def is_of(self, declared: Declared) -> bool:
        return self.definition == declared.key if self.definition else self.shows == declared.check.shows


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
    """A check that could not run this time keeps its verdict from an earlier run."""
    files = sorted(results_folder("checks", root).glob(f"{verification.series}*.json"))
    earlier = [each for file in files for each in read_result(Verification, file).checks]

    def kept(check: CheckResult) -> CheckResult:
        same = (
            each
            for each in earlier
            if (each.set, each.name, each.definition) == (check.set, check.name, check.definition)
        )
        return _most_telling([check, *same]) if check.conclusion == Conclusion.NOT_RUN else check

    path = results_folder("checks", root) / f"{verification.series}.json"
    write_result(path, replace(verification, checks=tuple(map(kept, verification.checks))))
    for file in set(files) - {path}:
        file.unlink(missing_ok=True)
    write_result(_last_file(project, verification.line), verification)


def verification_of(
    series: str, declared: Iterable[Declared], roots: Sequence[Path] = ()
) -> Verification | None:
    """What is known of that fork, for the checks that the project has now."""
    if not (found := list(load(Verification, f"{series}*.json", "checks", roots))):
        return None
    runs: dict[tuple[str, str], list[CheckResult]] = {}
    for check in (check for each in found for check in each.checks):
        runs.setdefault((check.set, check.name), []).append(check)
    for each in declared:
        name = each.set_name, each.check.name
        runs[name] = [check for check in runs.get(name, ()) if check.is_of(each)] or [not_run(each, OUTDATED)]
    return replace(found[0], checks=tuple(map(_most_telling, runs.values())))


def _most_telling(runs: Sequence[CheckResult]) -> CheckResult:
    return min(
        runs, key=lambda each: (each.conclusion != Conclusion.FAILED, each.conclusion == Conclusion.NOT_RUN)
    )


def not_run(declared: Declared, reason: str) -> CheckResult:
    check, nothing = declared.check, Observation(Verdict.NOT_RUN, reason)
    return CheckResult(
        set=declared.set_name,
        name=check.name,
        shows=check.shows,
        patch=f"{declared.set_name}/{check.patch}" if check.patch else "",
        toolchain=declared.toolchain,
        base=nothing,
        fork=nothing,
        conclusion=Conclusion.NOT_RUN,
        explanation=reason,
        needs_device=bool(check.launch),
    )


def last_verification(project: Project, line_name: str) -> Verification | None:
    """It is of an earlier fork where its `commit` is not the line's. Nothing runs."""
    file = _last_file(project, line_name)
    return read_result(Verification, file) if file.exists() else None


def _last_file(project: Project, line_name: str) -> Path:
    return home("checks", "last", f"{line_name}-{key_of(project.root.resolve())}.json")
