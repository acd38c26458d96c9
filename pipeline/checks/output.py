"""The results of checks as JSON and as text."""

import textwrap

from pipeline.checks.results import CheckResult, Conclusion, Verification
from pipeline.support.console import printable, table


def verification_json(verification: Verification) -> dict[str, object]:
    return {
        "line": verification.line,
        "base": verification.base,
        "commit": verification.commit,
        "checks": list(map(_check_json, verification.checks)),
        "unchecked": verification.unchecked,
    }


def verification_text(verification: Verification, all_evidence: bool = False) -> str:
    checks = verification.checks
    rows = [
        [f"{each.set}/{each.name}", each.base.verdict, each.fork.verdict, each.conclusion] for each in checks
    ]
    parts = [table([["check", "base", "fork", ""], *rows])] if rows else []
    for check in checks:
        if all_evidence or check.conclusion in (Conclusion.FAILED, Conclusion.UNPROVEN):
            parts.append(evidence_text(check))
    quiet = (Conclusion.NOT_RUN, Conclusion.NOT_NEEDED)
    parts += dict.fromkeys(
        f"{each.conclusion}: {each.explanation}" for each in checks if each.conclusion in quiet
    )
    if verification.unchecked:
        parts.append(f"No check is for {', '.join(verification.unchecked)}.")
    return printable("\n".join([*parts, f"{verification.line}: {verification.summary()}"]))


def evidence_text(check: CheckResult) -> str:
    lines = [f"{check.set}/{check.name}: {check.shows}", f"  {check.explanation}"]
    for side, seen in (("base", check.base), ("fork", check.fork)):
        if seen.evidence:
            lines += [f"  {side}:", textwrap.indent(seen.evidence, "    ")]
    return "\n".join(lines)


def _check_json(check: CheckResult) -> dict[str, object]:
    return {
        "set": check.set,
        "name": check.name,
        "base": check.base.verdict,
        "fork": check.fork.verdict,
        "patch": check.patch,
        "toolchain": check.toolchain,
        "shows": check.shows,
        "conclusion": check.conclusion,
        "explanation": check.explanation,
        "emulated": check.emulated,
        "evidence": {"base": check.base.evidence, "fork": check.fork.evidence},
    }
