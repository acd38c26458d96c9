"""`torchfork status`: the set-by-line table, or the preview of a rebase."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pipeline.checks.results import Verification, last_verification
from pipeline.cli.outcome import Outcome
from pipeline.cli.rebase import add_target_options, request_from
from pipeline.fork.selection import DISABLED
from pipeline.maintain.rebase import run as rebase
from pipeline.maintain.rebase.target import Request
from pipeline.maintain.review.overview import Column, Overview, overview
from pipeline.maintain.review.summary import rebased_json, rebased_text
from pipeline.maintain.stop import progress
from pipeline.project.loading import Project
from pipeline.support.console import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--line", help="only this line; with --onto, the line to preview")
    parser.add_argument("--fetch", action="store_true", help="also try the lines that need a download")
    add_target_options(parser, "preview a rebase onto this")


def run(arguments: Namespace) -> Outcome:
    project, request = Project.current(arguments.line), request_from(arguments)
    if request != Request(request.line, None):
        preview = rebase.start(project, request, dry_run=True)
        return Outcome(rebased_json(preview), rebased_text(preview, arguments.details))
    found = overview(project, [request.line] if request.line else [], arguments.fetch)
    rebasing = progress.exists(project)
    checks = {line.name: _checks(last_verification(project, line.name), line) for line in found.lines}
    text = [_table(found, checks, project.package), *_notes(found)]
    companions = [] if request.line else project.packages[1:]
    if lines := [line for name in companions for line in project.of_package(name).config.lines]:
        text.append(f"For a companion, add --line: {', '.join(lines)}")
    if rebasing:
        text.append(
            "A rebase or an import is in progress: run its command with --continue, --skip or --abort."
        )
    return Outcome({**asdict(found), "checks": checks, "rebase_in_progress": rebasing}, "\n".join(text))


def _checks(last: Verification | None, line: Column) -> str:
    if last is None:
        return "not run"
    return last.summary() + ("" if last.commit == line.commit else " (on another fork)")


def _table(found: Overview, checks: dict[str, str], package: str) -> str:
    rows = [["line", *(line.name for line in found.lines)]]
    rows.append([f"{package}, revision", *(f"{line.torch}, {line.revision}" for line in found.lines)])
    for patch_set in found.sets:
        rows.append([f"{patch_set.name} v{patch_set.version}", *map(_word, patch_set.lines.values())])
        for patch in patch_set.patches if len(patch_set.patches) > 1 else ():
            words = (f"  {_word(cell.status)}" for cell in patch.lines.values())
            rows.append([f"  {patch.name.partition('/')[2]}", *words])
    return table([*rows, ["last checks", *checks.values()]])


def _word(status: str) -> str:
    return "-" if status == "skipped" else status


def _notes(found: Overview) -> list[str]:
    notes = [f"line {line.name} was not tried: {line.note}" for line in found.lines if line.note]
    return notes + [
        f"{patch.name} conflicts on line {line}: {cell.reason}"
        if cell.status == "conflict"
        else f"{patch.name} on line {line} is {cell.reason}"
        for patch_set in found.sets
        for patch in patch_set.patches
        for line, cell in patch.lines.items()
        if cell.status == "conflict" or cell.reason.startswith(DISABLED)
    ]
