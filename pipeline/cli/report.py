"""`torchfork report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.fork.series import make_fork
from pipeline.maintain.review.overview import overview
from pipeline.project.loading import Project
from pipeline.release.report import write_report
from pipeline.suites.triage.compare import compare
from pipeline.suites.triage.junit import read_reports
from pipeline.support.errors import BadInput
from pipeline.wheel.archive import read_provenance


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("wheel", type=Path, nargs="?", metavar="WHEEL", help="also show its build time, audit and tests")
    add("--line", help="a line in fork.yaml (default: the wheel's, else default_line)")
    add("--output", type=Path, metavar="FILE", help="default: dist/report.html")
    add("--results", type=Path, action="append", default=[], metavar="DIR", help="from another machine")
    add("--index", type=Path, metavar="DIR", help="where the last release is (default: dist/index)")
    for side in ("base", "fork"):
        add(f"--{side}", type=Path, nargs="+", metavar="REPORT", help=f"JUnit files of the {side}, to triage")


def run(arguments: Namespace) -> Outcome:
    project, line = Project.current(), arguments.line
    if bool(arguments.base) != bool(arguments.fork):
        raise BadInput("--base and --fork go together.", "Give both, or neither.")
    if arguments.index and not arguments.index.is_dir():
        raise BadInput(f"{arguments.index} is not a folder.", "Give the one that `release --index` wrote.")
    triage = compare(read_reports(arguments.base), read_reports(arguments.fork)) if arguments.base else None
    if arguments.wheel:
        stated = read_provenance(arguments.wheel)
        line = line or (stated and stated.line)
    project = project.for_line(line)
    fork = make_fork(project, project.line_name(line))
    path = (arguments.output or project.dist_folder / "report.html").absolute()
    write_report(
        path, project, fork, overview(project), arguments.wheel, arguments.results, triage, arguments.index
    )
    return Outcome({"report": path}, str(path))
