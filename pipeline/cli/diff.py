"""`torchfork diff`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli.outcome import Outcome
from pipeline.project.loading import Project
from pipeline.release.difference import differences, series_named
from pipeline.support.console import printable, table


def add_arguments(parser: ArgumentParser) -> None:
    for side in ("old", "new"):
        parser.add_argument(
            side, metavar=side.upper(), help="a wheel, a line, or the project's COMMIT[:LINE]"
        )
    parser.add_argument(
        "--line", help="for a commit (default: the other side if it is a line, else default_line)"
    )


def run(arguments: Namespace) -> Outcome:
    project, words = Project.current(), (arguments.old, arguments.new)
    line = arguments.line or next(
        (word for word in words if word in project.for_line(word).config.lines), None
    )
    rows = list(differences(*(series_named(project, word, line) for word in words)))
    data = {
        kind: [name for each, name, _ in rows if each == kind] for kind in ("added", "dropped", "changed")
    }
    return Outcome(data, printable(table(rows)) or "The two have the same patches.")
