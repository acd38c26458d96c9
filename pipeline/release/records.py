"""What other commands leave behind for the report."""

from pipeline.build.timing import Timing
from pipeline.suites.triage.compare import Triage
from pipeline.wheel.audit.findings import Stored

BUILD = "build.json"
TRIAGE = "triage.json"


class BuildRecord(Stored, frozen=True):
    timing: Timing


class TriageRecord(Stored, frozen=True):
    triage: Triage
