"""The end of `apply --into` and `pick --into`."""

from pipeline.cli.outcome import Outcome
from pipeline.maintain.store import Stored, broken_patches
from pipeline.project.loading import Project
from pipeline.support.errors import Conflict


def with_stored(outcome: Outcome, stored: Stored, project: Project, line: str | None) -> Outcome:
    """Add what was stored, and which of the line's later patches it has broken."""
    broken = broken_patches(project, line) if stored.files and line else []
    note = f"\n{', '.join(broken)} no longer lands. Run `torchfork edit --line {line}`." if broken else ""
    return Outcome(
        {**outcome.data, "stored": stored.json(), "broken": broken},
        f"{outcome.text}\n{stored.text()}{note}",
        Conflict.exit_code if broken else 0,
    )
