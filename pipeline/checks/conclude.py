"""What a check's two answers say about its patch."""

from msgspec.structs import replace

from pipeline.checks.declared import Declared
from pipeline.checks.model import CheckResult, Conclusion, Observation, Verdict


def conclude(declared: Declared, base: Observation, fork: Observation) -> CheckResult:
    if fork.broken and base.verdict != Verdict.NOT_RUN:  # only the series can have broken it
        fork = replace(fork, verdict=Verdict.FAIL)
    conclusion, explanation = _judge(declared, base, fork)
    check = declared.check
    return CheckResult(
        set=declared.set_name,
        name=check.name,
        shows=check.shows,
        patch=f"{declared.set_name}/{check.patch}" if check.patch else "",
        toolchain=declared.toolchain,
        base=base,
        fork=fork,
        conclusion=conclusion,
        explanation=explanation,
    )


def _judge(declared: Declared, base: Observation, fork: Observation) -> tuple[Conclusion, str]:
    if declared.is_upstream and base.verdict == Verdict.FAIL:
        return Conclusion.FAILED, f"upstream is said to have this fix, but on the base: {base.reason}"
    if fork.verdict == Verdict.FAIL:
        return Conclusion.FAILED, f"on the fork: {fork.reason}"
    if fork.verdict == Verdict.NOT_RUN:
        return Conclusion.NOT_RUN, fork.reason
    if base.verdict == Verdict.NOT_RUN:
        return Conclusion.UNPROVEN, f"passes on the fork, but cannot run on the base: {base.reason}"
    if base.verdict == Verdict.FAIL:
        return Conclusion.WORKS, "fails on the base and passes on the fork"
    if declared.check.guard:
        return Conclusion.KEPT, "holds on the base, and still does on the fork"
    if declared.is_upstream:
        return Conclusion.UPSTREAM, "passes on the base: upstream has the fix"
    where = f"with toolchain {declared.toolchain}" if declared.toolchain else "here"
    return Conclusion.NOT_NEEDED, f"passes without the patch {where}; that alone is no reason to drop it"
