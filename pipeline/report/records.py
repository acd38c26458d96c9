"""What other commands leave behind for the report."""

from pipeline.audit.report import Stored
from pipeline.build.timing import Timing
from pipeline.triage.compare import Triage

BUILD = "build.json"
TRIAGE = "triage.json"


class BuildRecord(Stored, frozen=True):
    timing: Timing


class TriageRecord(Stored, frozen=True):
    triage: Triage
