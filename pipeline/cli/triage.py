"""`torchfork triage`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.suites.triage.compare import Triage, compare
from pipeline.suites.triage.junit import read_reports
from pipeline.suites.triage.output import as_data, as_markdown, as_text
from pipeline.support.files import write_atomically


def add_arguments(parser: ArgumentParser) -> None:
    for side, whose in (("--base", "the unpatched base"), ("--fork", "the fork")):
        parser.add_argument(
            side,
            type=Path,
            nargs="+",
            action="extend",
            required=True,
            metavar="REPORT",
            help=f"JUnit files of {whose}, or folders of them",
        )
    add_markdown_argument(parser)


def add_markdown_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the triage for a pull request")


def run(arguments: Namespace) -> Outcome:
    return present(compare(read_reports(arguments.base), read_reports(arguments.fork)), arguments.markdown)


def present(triage: Triage, markdown: Path | None) -> Outcome:
    if markdown:
        write_atomically(markdown, as_markdown(triage))
    return Outcome(as_data(triage), as_text(triage), triage.exit_code)
