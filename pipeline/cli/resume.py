"""`--continue`, `--skip` and `--abort`, and the outcome of what they go on with."""

from argparse import Namespace

from pipeline.cli.outcome import Outcome
from pipeline.cli.stop_options import wishes_from
from pipeline.maintain.adopt import importing
from pipeline.maintain.rebase import run as rebase
from pipeline.maintain.review import summary
from pipeline.maintain.stop import progress
from pipeline.maintain.stop import work_tree as stopped
from pipeline.project.draft import drafting
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, Conflict


def resume(arguments: Namespace, command: str, reason: str = "") -> Outcome:
    """`rebase` also answers an import, since its --abort is the way out of any stop."""
    project = Project.current()
    found = progress.exists(project)
    if found and command != "rebase" and isinstance(progress.load(project), progress.Rebasing):
        raise BadInput("What has stopped is a rebase.", "Give that option to `torchfork rebase`.")
    if arguments.abort:
        if not project.read_only:
            stopped.forget(project)
        return Outcome({"aborted": found}, "Given up." if found else "No rebase or import is in progress.")
    answer = stopped.Answer(arguments.skip, reason, wishes_from(arguments), arguments.back)
    with drafting(project.for_line(progress.load(project).line)) as draft:
        job = progress.load(project)
        lines = (job.move.line, job.move.new_line) if isinstance(job, progress.Rebasing) else (job.line,)
        if arguments.line not in (None, *lines):
            raise BadInput(f"What is in progress is of line {lines[0]}.", "Leave out --line.")
        if isinstance(job, progress.Rebasing):
            return rebased_outcome(rebase.go_on(draft, job, answer))
        if importing.is_stored(project, job):
            stopped.forget(project)
            stored = {"set": job.set, "version": draft.version_of(job.set), "files": list(job.storing)}
            text = f"An interrupted run has stored the patches in the set {job.set} already."
            return Outcome({"results": [], "stored": stored, "broken": []}, text)
        if reason:
            raise BadInput("An import does not keep a patch that it skips.", "Leave out --reason.")
        return imported_outcome(importing.go_on(draft, job, answer), command)


def rebased_outcome(rebased: rebase.Rebased, details: bool = True) -> Outcome:
    exit_code = 0 if rebased.saved else Conflict.exit_code
    return Outcome(summary.rebased_json(rebased), summary.rebased_text(rebased, details), exit_code)


def imported_outcome(
    imported: importing.Imported, command: str, landed: Outcome | None = None, target: str = ""
) -> Outcome:
    """`landed` stands in for the account of how the patches landed."""
    target = target or imported.job.onto or str(imported.job.line)
    landed = landed or Outcome(summary.layers_json(imported, target), summary.layers_text(imported, target))
    return Outcome(
        {**landed.data, **summary.imported_json(imported)},
        f"{landed.text}\n{summary.imported_text(imported, command)}",
        0 if imported.stored and not imported.broken else Conflict.exit_code,
    )
