"""Sorting the fork's tests by what the same tests did on the base."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, get_args

from pipeline.suites.triage.causes import error_line, machine_fault, signature
from pipeline.suites.triage.junit import Case
from pipeline.support.errors import Failed, MachineLacks

Category = Literal["new", "missing", "machine", "inherited", "flaky", "fixed"]
CATEGORIES: tuple[Category, ...] = get_args(Category)


@dataclass(frozen=True)
class Group:
    """Tests of one category that share an error line."""

    category: Category
    error: str
    note: str  # the machine's fault, or how the base differs
    tests: tuple[str, ...]


@dataclass(frozen=True)
class Triage:
    groups: tuple[Group, ...]
    base_tests: int
    fork_tests: int

    @classmethod
    def joined(cls, parts: Sequence["Triage"]) -> "Triage":
        groups = _in_order(group for part in parts for group in part.groups)
        return cls(groups, sum(part.base_tests for part in parts), sum(part.fork_tests for part in parts))

    def tests(self, category: Category) -> list[str]:
        return sorted(test for group in self.groups if group.category == category for test in group.tests)

    @property
    def exit_code(self) -> int:
        if self.tests("new") or self.tests("missing"):
            return Failed.exit_code
        return MachineLacks.exit_code if self.tests("machine") else 0


def compare(base: Mapping[str, Case], fork: Mapping[str, Case]) -> Triage:
    base = _under_fork_ids(base, fork)
    tests = chain(fork, (test for test in base if test not in fork))
    verdicts = {test: verdict for test in tests if (verdict := _judge(base.get(test), fork.get(test)))}
    members = defaultdict(list)
    for test, (category, case, note) in sorted(verdicts.items()):
        members[category, signature(case), note].append((test, case))
    groups = [
        Group(category, error_line(found[0][1]), note, tuple(test for test, _ in found))
        for (category, _, note), found in members.items()
    ]
    return Triage(_in_order(groups), len(base), len(fork))


def _in_order(groups: Iterable[Group]) -> tuple[Group, ...]:
    return tuple(sorted(groups, key=lambda group: (CATEGORIES.index(group.category), -len(group.tests))))


def _judge(base: Case | None, fork: Case | None) -> tuple[Category, Case, str] | None:
    """The category, the case whose error explains it, and a note; None where there is nothing to say."""
    if fork is None or fork.state == "skipped":
        return _judge_not_run(base, fork)
    if fork.state == "flaky":
        return "flaky", fork, ""
    base_failed = base if base and base.state == "failed" and not machine_fault(base) else None
    if fork.state == "passed":
        return ("fixed", base_failed, "") if base_failed else None
    if fault := machine_fault(fork):
        return "machine", fork, fault
    if base_failed and (elsewhere := base_failed.passed_in & fork.failed_in):
        return "new", fork, f"the base passes in {', '.join(sorted(elsewhere))}"
    if base_failed and (own := _only_on_the_fork(base_failed, fork)):
        return "new", own, " ".join(filter(None, ("the base does not fail in this subtest", own.subtest)))
    if base_failed:
        same = signature(base_failed) == signature(fork)
        return "inherited", fork, "" if same else f"the base fails otherwise: {error_line(base_failed)}"
    if base is None:
        return "new", fork, "not in the base's report"
    notes = {"passed": "", "flaky": "flaky on the base", "skipped": "skipped on the base"}
    return "new", fork, notes.get(base.state, "the machine failed on the base")


def _only_on_the_fork(base: Case, fork: Case) -> Case | None:
    """A failure that is none of the base's. Where each side has just one, it is taken for the same."""
    if not (base.parts or fork.parts or base.subtest or fork.subtest):
        return None
    known = Counter(each.subtest or signature(each) for each in base.failures)
    labelled = any(each.subtest for each in base.failures)
    for each in fork.failures:
        known[key := (each.subtest if labelled else "") or signature(each)] -= 1
        if known[key] < 0 and not machine_fault(each):
            return each
    return None


def _judge_not_run(base: Case | None, fork: Case | None) -> tuple[Category, Case, str] | None:
    if base is None or base.state == "skipped":
        return None
    if fork is None:
        return "missing", Case("skipped", "not in the fork's report"), ""
    # Skipping a test that upstream fails loses nothing.
    return None if base.state == "failed" else ("missing", fork, "skipped on the fork, passed on the base")


def _under_fork_ids(base: Mapping[str, Case], fork: Mapping[str, Case]) -> Mapping[str, Case]:
    """Runners write more or less of a class's module path. Pair such ids where only one pairing fits."""
    unpaired: dict[tuple[str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, tests in enumerate((base.keys() - fork.keys(), fork.keys() - base.keys())):
        for test in tests:
            classname, _, name = test.partition("::")
            unpaired[classname.rpartition(".")[2], name][side].append(test)
    renamed = {}
    for in_base, in_fork in unpaired.values():
        if len(in_base) == len(in_fork) == 1:
            short, long = sorted((test.removeprefix("__main__.") for test in in_base + in_fork), key=len)
            if f".{long}".endswith(f".{short}"):
                renamed[in_base[0]] = in_fork[0]
    return {renamed.get(test, test): case for test, case in base.items()} if renamed else base
