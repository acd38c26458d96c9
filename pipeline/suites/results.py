"""A suite's result, as it is stored and as shards of it are joined."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import astuple, replace

from pipeline.project.devices import DeviceSpec
from pipeline.project.loading import Project
from pipeline.project.suites import Suite
from pipeline.support.console import duration
from pipeline.support.errors import Failed, MachineLacks
from pipeline.support.files import files_under, key_of, sha256_of
from pipeline.support.results import WheelResult, load
from pipeline.support.shards import WHOLE, Shard

Status = Literal["passed", "failed", "not-run"]

IMPORT = "::(import)"  # ends the id under which a file that cannot be imported is reported
EMPTY_SHARD = "none of the tests that fell to this shard ran"
LEFT_OUT = "Left out on this device: "  # starts the message of such a skipped test
OUTDATED = "it passed, but its tests, known failures or device have changed since"
MOST_LEFT_OUT = 0.05  # of the tests that would have run
_SHOWN = 20


class TestResult(msgspec.Struct, frozen=True):
    test: str
    state: Literal["passed", "failed", "skipped", "flaky", "known"]
    message: str = ""
    detail: str = ""
    seconds: float = 0
    subtests: tuple[
        tuple[str, str, str], ...
    ] = ()  # each failure's label, message and detail, where any is a subtest's

    @property
    def failures(self) -> tuple[tuple[str, str, str], ...]:
        return self.subtests or (("", self.message, self.detail),)


class Counts(msgspec.Struct, frozen=True):
    passed: int = 0
    failed: int = 0
    known: int = 0
    flaky: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, tests: Iterable[TestResult]) -> "Counts":
        return cls(**Counter(str(each.state) for each in tests))

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))

    @property
    def ran(self) -> int:
        return self.passed + self.failed + self.known + self.flaky


class TestMessage(msgspec.Struct, frozen=True):
    test: str
    message: str


class SuiteResult(WheelResult, frozen=True, dict=True):
    suite: str
    status: Status
    reason: str  # why it failed or did not run
    toolchain: str
    finished: str  # in UTC, as ISO 8601
    gpus: tuple[str, ...] = ()  # the architecture of each; empty for a suite that needs none
    shard: Shard = WHOLE
    definition: str = ""  # from `definition_key`; only shards with one key are joined
    min_tests: int = 1
    seconds: float = 0
    counts: Counts = Counts()
    failures: tuple[TestMessage, ...] = ()
    known: tuple[TestMessage, ...] = ()  # each with the reason it is listed for
    flaky: tuple[TestMessage, ...] = ()
    now_passing: tuple[str, ...] = ()  # listed as known failures
    device: str = ""  # its name in fork.yaml; empty for the GPUs of the machine that ran the command
    emulated: bool = False  # then it is no result for any hardware
    emulator: str = ""  # its name and version
    settings: dict[str, str] = msgspec.field(default_factory=dict)  # of ROCm's runtime and RCCL
    left_out: dict[str, int] = msgspec.field(default_factory=dict)  # skipped tests, by the device's reason
    families: dict[str, Counts] = msgspec.field(default_factory=dict)  # where the suite asks for them
    torch_sha256: str = ""  # of the torch wheel that a companion ran with
    device_definition: str = ""  # from `device_key`
    cleared: tuple[str, ...] | None = (
        None  # the tests that passed or are known to fail; None from an earlier release
    )
    standing: tuple[
        TestMessage, ...
    ] = ()  # failures of the runs that this one replaced, which it did not clear

    @property
    def counts_as_run(self) -> bool:
        """A pass of a suite that the device has thinned out does not stand for the suite."""
        left_out = sum(self.left_out.values())
        is_thin = left_out > MOST_LEFT_OUT * (left_out + self.counts.ran)
        return self.status == "failed" or (self.status == "passed" and not is_thin)

    def clears(self, test: str) -> bool:
        if self.cleared is None:
            return self.status == "passed" and not self.left_out
        if "::(" not in test:
            return test in self._cleared
        # A step such as a file's import has passed when tests of that file ran, and it did not fail again.
        owner = test.partition("::")[0]
        ran = (each for each in (*self.cleared, *(each.test for each in self.failures)) if "::(" not in each)
        again = any(each.test == test for each in self.failures)
        return not again and any(
            owner == "torch" or each.startswith((f"{owner}.", f"{owner}::")) for each in ran
        )

    @cached_property
    def _cleared(self) -> frozenset[str]:
        return frozenset(self.cleared or ())

    @property
    def gpu_kind(self) -> str:
        """Such as gfx942, or emulated-gfx942: the two never stand in for each other."""
        kind = "+".join(sorted({gpu.partition(":")[0] for gpu in self.gpus}))
        return f"emulated-{kind or 'gpu'}" if self.emulated else kind

    @property
    def place(self) -> str:
        """Where it ran, in words."""
        details = ", ".join(filter(None, (self.device and f"device {self.device}", self.emulator)))
        return (self.gpu_kind.replace("emulated-", "emulated ") or "the CPU") + (details and f" ({details})")

    @property
    def stem(self) -> str:
        """Its files' name. Each kind of GPU and each shard has its own, so that folders can be merged."""
        shard = "" if self.shard == WHOLE else "{}-of-{}".format(*self.shard)
        return "@".join(filter(None, (f"test-{self.suite}", self.gpu_kind, shard)))

    def without_failures(self) -> "SuiteResult":
        """The verdict if every failed test were a known one. A file that cannot be imported tests nothing."""
        if not self.failures or any(failure.test.endswith(IMPORT) for failure in self.failures):
            return self
        counts = replace(self.counts, failed=0, known=self.counts.known + self.counts.failed)
        status, reason = judge(counts, self.min_tests if self.shard == WHOLE else 1)
        return replace(self, status=status, reason=reason, counts=counts, failures=())

    def json(self) -> dict[str, object]:
        """Without the list of every test."""
        return {key: value for key, value in msgspec.to_builtins(self).items() if key != "cleared"}

    def summary(self) -> str:
        title = self.suite + ("" if self.shard == WHOLE else " (shard {}/{})".format(*self.shard))
        title += f" on {self.place}" if self.gpus or self.device else ""
        counts = ", ".join(f"{n} {name}" for name, n in msgspec.structs.asdict(self.counts).items() if n)
        parts = (self.reason, counts and f"{counts} in {duration(self.seconds)}")
        lines = [f"{title} {self.status.replace('-', ' ')}: {'; '.join(filter(None, parts))}"]
        for label, entries in (
            ("failed", self.failures),
            ("failed earlier, and has not passed since", self.standing),
            ("flaky", self.flaky),
        ):
            lines += [f"  {label}: {each.test}: {each.message}" for each in entries[:_SHOWN]]
            lines += [f"  and {len(entries) - _SHOWN} more"] if len(entries) > _SHOWN else []
        lines += [f"  {count} left out: {reason}" for reason, count in self.left_out.items()]
        lines += [f"  passes now, so take it off the known failures: {test}" for test in self.now_passing]
        return "\n".join(lines)


def by_family(tests: Iterable[TestResult]) -> dict[str, Counts]:
    families = defaultdict(list)
    for each in tests:
        families[each.test.partition("::")[0].rpartition(".")[2]].append(each)
    return {name: Counts.of(own) for name, own in sorted(families.items())}


def judge(counts: Counts, min_tests: int) -> tuple[Status, str]:
    if counts.failed:
        return "failed", ""
    if not counts.ran:
        return "not-run", "every test was skipped" if counts.skipped else "it holds no test for this wheel"
    if counts.ran < min_tests:
        return "failed", f"only {counts.ran} tests ran, and it needs {min_tests}"
    return "passed", ""


def exit_code(results: Sequence[SuiteResult], required: Collection[str]) -> int:
    """A suite that did not run counts against the whole if it was asked for, or if no other ran."""
    if any(result.status == "failed" for result in results):
        return Failed.exit_code
    unrun = [result.suite for result in results if result.status == "not-run"]
    return MachineLacks.exit_code if set(unrun) & set(required) or len(unrun) == len(results) else 0


def definition_key(project: Project, suite: Suite) -> str:
    """Changes with the suite's entry, and with every file that its tests can read."""
    files = files_under(folder := project.root / "suites")
    return key_of(
        msgspec.to_builtins(suite), {str(file.relative_to(folder)): sha256_of(file) for file in files}
    )


def device_key(device: DeviceSpec) -> str:
    return key_of(msgspec.to_builtins([device.env, device.leave_out, device.emulator]))


def standing_failures(result: SuiteResult, others: Iterable[SuiteResult]) -> list[TestMessage]:
    """Those that no later run has cleared. One that came before any GPU was seen can be cleared on any."""
    later = [
        each
        for each in others
        if (each.suite, each.emulated) == (result.suite, result.emulated)
        and each.finished > result.finished
        and (each.gpu_kind == result.gpu_kind or not result.gpus)
    ]
    return [
        failure
        for failure in (*result.failures, *result.standing)
        if not any(each.clears(failure.test) for each in later)
    ]


def stored_results(project: Project, sha256: str, roots: Sequence[Path] = ()) -> list[SuiteResult]:
    """The latest result of each suite on each kind of GPU. One that ran outranks one that did not."""
    runs: dict[tuple[str, str, str, int], dict[Shard, SuiteResult]] = defaultdict(dict)
    stored = list(load(SuiteResult, "test-*.json", sha256, roots))
    for result in sorted((_as_it_counts_now(each, project) for each in stored), key=_rank):
        runs[result.suite, result.gpu_kind, result.definition, result.shard[1]][result.shard] = result
    latest = {(each.suite, each.gpu_kind): each for each in sorted(map(_join, runs.values()), key=_rank)}
    for kind, result in latest.items():
        own = (each for each in stored if (each.suite, each.gpu_kind) == kind)
        latest[kind] = _with_failures(
            result, [failure for each in own for failure in standing_failures(each, stored)]
        )
    ran = {(each.suite, each.emulated) for each in latest.values() if each.status != "not-run"}
    # A machine without GPUs says nothing about the suite once one with GPUs has run it.
    return [
        each
        for _, each in sorted(latest.items())
        if each.gpus or each.status != "not-run" or (each.suite, each.emulated) not in ran
    ]


def _with_failures(result: SuiteResult, standing: Sequence[TestMessage]) -> SuiteResult:
    own = {each.test for each in result.failures}
    if earlier := tuple({each.test: each for each in standing if each.test not in own}.values()):
        return replace(result, status="failed", reason="", standing=earlier)
    if own and not standing:
        return replace(
            result, status="not-run", reason="it has passed elsewhere since", failures=(), standing=()
        )
    return replace(result, standing=())


def _as_it_counts_now(result: SuiteResult, project: Project) -> SuiteResult:
    """A pass says nothing about tests that were changed or added since. A failure stands until a new run."""
    suite, device = project.config.suites.get(result.suite), project.config.devices.get(result.device)
    same_device = not device or result.device_definition in ("", device_key(device))
    if (
        result.status != "passed"
        or not suite
        or (same_device and result.definition == definition_key(project, suite))
    ):
        return result
    outdated = replace(result, status="not-run", reason=OUTDATED)
    return replace(outdated, counts=Counts(), families={}, known=(), flaky=(), now_passing=())


def _rank(result: SuiteResult) -> tuple[bool, str]:
    return result.status != "not-run", result.finished


def _join(by_shard: dict[Shard, SuiteResult]) -> SuiteResult:
    shards = [by_shard[shard] for shard in sorted(by_shard)]
    first, count = shards[0], shards[0].shard[1]
    if count == 1:
        return first
    counts = Counts.total(shard.counts for shard in shards)
    status, reason = judge(counts, first.min_tests)
    if not counts.failed:
        absent = [str(number) for number in range(1, count + 1) if (number, count) not in by_shard]
        gaps = [f"no result for shard {', '.join(absent)} of {count}"] if absent else []
        gaps += [
            shard.reason for shard in shards if shard.status == "not-run" and shard.reason != EMPTY_SHARD
        ]
        status, reason = ("not-run", gaps[0]) if gaps else (status, reason)
    return replace(
        first,
        status=status,
        reason=reason,
        shard=WHOLE,
        finished=max(shard.finished for shard in shards),
        seconds=sum(shard.seconds for shard in shards),
        counts=counts,
        families={
            name: Counts.total(shard.families.get(name, Counts()) for shard in shards)
            for name in sorted({name for shard in shards for name in shard.families})
        },
        failures=sum((shard.failures for shard in shards), ()),
        known=sum((shard.known for shard in shards), ()),
        flaky=sum((shard.flaky for shard in shards), ()),
        cleared=sum((shard.cleared or () for shard in shards), ()),
        now_passing=sum((shard.now_passing for shard in shards), ()),
        left_out=dict(sum((Counter(shard.left_out) for shard in shards), Counter[str]())),
    )
