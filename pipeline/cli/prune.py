"""`torchfork prune`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pipeline.cli.outcome import Outcome
from pipeline.maintain.edit.prune import prune
from pipeline.project.loading import Project
from pipeline.support.console import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--delete", action="store_true", help="delete them and their entries (default: list them)"
    )
    parser.add_argument("--line", help="a line of a companion, to prune its sets instead of torch's")


def run(arguments: Namespace) -> Outcome:
    pruned = prune(Project.current(arguments.line), arguments.delete)
    listing = table([*pruned.unused.items(), *pruned.kept.items()]) or "Every patch file is used."
    ending = (
        [pruned.saved.text()]
        if arguments.delete
        else ["Nothing was deleted; add --delete."] * bool(pruned.unused)
    )
    data = {
        "unused": pruned.unused,
        "kept": pruned.kept,
        "changes": asdict(pruned.saved) if arguments.delete else None,
    }
    return Outcome(data, "\n".join([listing, *ending]))
