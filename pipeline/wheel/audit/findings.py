"""An audit's result."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from pipeline.support.results import WheelResult, load


class Finding(msgspec.Struct, frozen=True):
    code: str
    message: str


class Audit(WheelResult, frozen=True):
    ok: bool
    archs: tuple[str, ...]  # those that find all their code
    asked: tuple[str, ...]
    external: tuple[str, ...]  # the libraries that were taken to come from outside the wheel
    libraries: int
    bundles: int
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]  # worth knowing, but no fault

    def summary(self) -> str:
        verdict = "passed" if self.ok else f"failed with {len(self.findings)} finding(s)"
        archs = ", ".join(self.archs) or "no GPU"
        held = f"{self.libraries} ELF files, {self.bundles} bundles, code for {archs}"
        lines = [f"  {finding.code}: {finding.message}" for finding in self.findings]
        return "\n".join([f"audit {verdict}: {held}", *lines, *(f"  note: {note}" for note in self.notes)])


def stored_audit(sha256: str, roots: Sequence[Path] = ()) -> Audit | None:
    return next(load(Audit, "audit.json", sha256, roots), None)
