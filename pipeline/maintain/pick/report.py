"""A target's result as JSON and as text."""

from dataclasses import asdict
from textwrap import indent

from pipeline.maintain.pick.backport import Backport
from pipeline.maintain.pick.publish import Published
from pipeline.maintain.pick.run import TargetResult, by_hand
from pipeline.maintain.pick.selection import Selection
from pipeline.patching.land.render import landing_json, landing_text
from pipeline.support.console import printable
from pipeline.support.git import Repository


def result_json(result: TargetResult, repo: Repository) -> dict[str, object]:
    entry: dict[str, object] = {
        "target": result.name,
        "repo": str(repo.git_dir),
        "base": None,
        "commit": None,
        "patches": [],
        "prerequisites": None,
        "warnings": [],
        "branch": result.branch,
        "published": asdict(result.published) if result.published else None,
        "error": result.error and {"message": result.error.problem, "next_step": result.error.next_step},
    }
    if picked := result.backport:
        entry |= landing_json(picked.landing, result.name, repo) | {"warnings": list(picked.warnings)}
        if found := picked.prerequisites:
            entry["prerequisites"] = {
                "commits": [{"id": commit.id, "subject": commit.subject} for commit in found.commits],
                "picked": picked.has_prerequisites,
                "exhaustive": found.exhaustive,
            }
    return entry


def result_text(result: TargetResult, selection: Selection, with_git_commands: bool = True) -> str:
    notes = []
    if picked := result.backport:
        notes += [f"warning: {warning}" for warning in picked.warnings]
        notes += _prerequisite_notes(picked)
        if picked.landing.commit is None and with_git_commands:
            notes += ["To resolve it by hand:", indent(by_hand(selection, picked, ""), "  ")]
    if result.branch:
        notes.append(f"The branch {result.branch} now holds the result.")
    if result.published:
        notes.append(_published_note(result.published))
    if result.error:
        notes.append(f"error: {result.error}")
    head = landing_text(picked.landing, result.name) if picked else f"{result.name}: not picked"
    return printable("\n".join([head, *(indent(note, "  ") for note in notes)]))


def _prerequisite_notes(picked: Backport) -> list[str]:
    found = picked.prerequisites
    if found is None:
        return []
    longer = "--search-seconds 60 searches longer"
    if not found.commits:
        unfinished = f"No earlier commits that make it land were found in time; {longer}."
        return ["No list of earlier commits makes it land." if found.exhaustive else unfinished]
    heading = (
        "Picked first:" if picked.has_prerequisites else "It lands after these (add --with-prerequisites):"
    )
    doubt = [] if found.exhaustive else [f"A shorter list may exist; {longer}."]
    return [heading, *(f"  {commit}" for commit in found.commits), *doubt]


def _published_note(published: Published) -> str:
    state = f"would be {published.state}" if published.dry_run else published.state
    address = f"; {published.pull_request}" if published.pull_request else ""
    return f"Remote branch {published.branch}: {state}{address}"
