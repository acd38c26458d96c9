"""Whether a fork is affected by each advisory that lists its upstream."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from pipeline.checks.results import CheckResult, Conclusion
from pipeline.fork.selection import SeriesEntry, patch_name
from pipeline.patching.land.results import Status
from pipeline.project.answers import Answer, Answers
from pipeline.project.document import read_document
from pipeline.project.loading import Project
from pipeline.project.sets import in_range
from pipeline.security.osv import Record, by_advisory
from pipeline.security.records import FOLDER


class Advisory(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    aliases: tuple[str, ...]
    summary: str
    status: Literal["affected", "fixed", "not-affected"]
    reason: str
    justification: str | None = None
    waiver: str = ""

    @property
    def names(self) -> set[str]:
        return {name.upper() for name in (self.id, *self.aliases)}


@dataclass(frozen=True)
class Subject:
    """A line's fork or a wheel."""

    package: str
    version: str  # upstream's
    series: Sequence[SeriesEntry] = ()  # what the project has for that version now
    fates: Sequence[tuple[str, str]] = ()  # the name and status of each patch in it
    checks: Sequence[CheckResult] = ()


def judge(
    project: Project, subject: Subject, records: Sequence[Record], waivers: Sequence[Answer] = ()
) -> list[Advisory]:
    """`waivers` count beside the project's own."""
    file = project.root / FOLDER / "answers.yaml"
    answers = read_document(file, Answers) if file.exists() else Answers(1)
    advisories = []
    for group in by_advisory(records):
        if not (listing := [each for each in group if each.lists(subject.package, subject.version)]):
            continue
        advisory = Advisory(
            id=listing[0].id,
            aliases=tuple(sorted({name for each in group for name in each.names} - {listing[0].id})),
            summary=next((each.summary for each in (*listing, *group) if each.summary), ""),
            status="affected",
            reason="",
        )
        is_fixed, reason = _evidence(subject, advisory.names)
        changes: dict[str, object] = {"reason": reason}
        if is_fixed:
            changes["status"] = "fixed"
        elif answer := _answer(answers.not_affected, advisory.names, subject.version):
            changes = {"status": "not-affected", "reason": answer.reason}
            changes["justification"] = answer.justification
        elif answer := _answer([*waivers, *answers.waived], advisory.names, subject.version):
            changes["waiver"] = answer.reason
        advisories.append(msgspec.structs.replace(advisory, **changes))
    return advisories


def _answer(answers: Sequence[Answer], names: Collection[str], version: str) -> Answer | None:
    return next(
        (each for each in answers if each.id.upper() in names and in_range(version, each.torch)), None
    )


def _evidence(subject: Subject, names: set[str]) -> tuple[bool, str]:
    """Whether it is fixed, and why. Every patch that claims it counts, since a fix may come in halves."""
    claims = [
        each.name
        for each in subject.series
        if names & set(map(str.upper, each.entry.fixes)) and (each.verdict != "skipped" or each.is_disabled)
    ]
    if not claims:
        return False, "no patch fixes it"
    carried = {patch_name(name) for name, status in subject.fates if status != Status.SKIPPED}
    proofs = []
    for patch in claims:
        if patch not in carried:
            return False, f"{patch} is not in this fork"
        set_name = patch.partition("/")[0]
        is_alone = not any(each.startswith(f"{set_name}/") for each in carried - {patch})
        checks = [
            each
            for each in subject.checks
            if each.patch == patch or (is_alone and (each.set, each.patch) == (set_name, ""))
        ]
        conclusions = {each.conclusion for each in checks}
        if Conclusion.FAILED in conclusions:
            return False, f"a check of {patch} fails"
        if not conclusions & {Conclusion.WORKS, Conclusion.UPSTREAM}:
            advice = "it needs one that fails on the base, and `torchfork verify`"
            return False, f"no check shows that {patch} fixes it; {advice}"
        proofs += [f"{each.set}/{each.name}" for each in checks if each.conclusion == Conclusion.WORKS]
    if not proofs:
        return False, f"the base seems to have {claims[0]} already; if so, answer it as not affected"
    return True, f"fails on the base and passes on the fork: {', '.join(proofs)}"
