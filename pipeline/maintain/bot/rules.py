"""Whether the merge rules allow a pull request, and what is missing if not."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from pipeline.project.bot import MergeRule
from pipeline.support.console import abbreviated_list

PASSED = "success"

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Evidence:
    """All of it is about one head commit."""

    paths: Sequence[str]
    approvers: Collection[str]  # people with write access, other than the author
    earlier_approvers: Collection[str]  # their approval was of another commit
    checks: Mapping[str, str]  # each check's state
    is_in_team: Callable[[str, str], bool]


@dataclass(frozen=True)
class Verdict:
    rule: str
    missing: tuple[str, ...]


def judge(rules: Sequence[MergeRule], evidence: Evidence) -> list[Verdict]:
    """The first rule that is met; else each rule that covers the paths; else why none covers them."""
    verdicts = []
    for rule in rules:
        if not _uncovered(rule, evidence.paths):
            verdict = Verdict(
                rule.name, (*_missing_approval(rule, evidence), *_missing_checks(rule, evidence))
            )
            if not verdict.missing:
                return [verdict]
            verdicts.append(verdict)
    return verdicts or [
        Verdict(rule.name, (f"it does not cover {abbreviated_list(_uncovered(rule, evidence.paths))}",))
        for rule in rules
    ]


def has_release_label(labels: Collection[str]) -> bool:
    return any(
        re.fullmatch(r"release notes:\s*\S.*|topic: not user facing", label.lower()) for label in labels
    )


def matches(pattern: str, path: str) -> bool:
    """`*` and `?` stay inside one folder, `**` does not, and a closing slash takes a whole folder."""
    pieces = re.split(
        r"(\*\*/|\*\*|\*|\?)", pattern.removeprefix("/") + ("**" if pattern.endswith("/") else "")
    )
    expression = "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)
    return re.fullmatch(expression, path, re.DOTALL) is not None


def _uncovered(rule: MergeRule, paths: Sequence[str]) -> list[str]:
    # PyTorch's merge_rules.yaml excludes with a minus sign.
    excluding = [pattern[1:] for pattern in rule.patterns if pattern.startswith(("!", "-"))]
    including = [pattern for pattern in rule.patterns if not pattern.startswith(("!", "-"))]
    return [
        path
        for path in paths
        if any(matches(pattern, path) for pattern in excluding)
        or not any(matches(pattern, path) for pattern in including)
    ]


def _missing_approval(rule: MergeRule, evidence: Evidence) -> list[str]:
    names = [name.removeprefix("@") for name in rule.approved_by]

    def counts(login: str) -> bool:
        return not names or any(
            evidence.is_in_team(name, login) if "/" in name else name.lower() == login.lower()
            for name in names
        )

    if any(map(counts, evidence.approvers)):
        return []
    outdated = sorted(filter(counts, evidence.earlier_approvers))
    note = f" ({', '.join(outdated)} approved an earlier commit)" if outdated else ""
    return [f"an approval of the head commit by {' or '.join(names) or 'someone with write access'}{note}"]


def _missing_checks(rule: MergeRule, evidence: Evidence) -> list[str]:
    states = {name: evidence.checks.get(name, "not started") for name in rule.required_checks}
    return [f"a pass of the check {name} (now: {state})" for name, state in states.items() if state != PASSED]
