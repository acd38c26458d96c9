"""`torchfork bisect`."""

from argparse import ArgumentParser, Namespace

from pipeline.build.request import Request
from pipeline.build.target import choose_archs
from pipeline.cli.outcome import Outcome
from pipeline.maintain.review.bisect import by_check, by_command
from pipeline.project.loading import Project
from pipeline.stages import bisect_by_suite
from pipeline.support.errors import BadInput, Failed


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("command", nargs="*", help="after `--`: runs in the patched tree; exit 0 passes, and 125 cannot tell")
    add("--check", metavar="SET/NAME", help="a check as the test")
    add("--suite", help="a suite as the test; each step is built")
    add("--line", help="a line in fork.yaml (default: its default_line)")
    for option in ("--toolchain", "--python", "--profile"):
        add(option, help="with --suite, as for `build`")
    add("--arch", action="append", default=[], help="with --suite, as for `build`")


def run(arguments: Namespace) -> Outcome:
    project = Project.current(arguments.line)
    name = project.line_name(arguments.line)
    if sum(map(bool, (arguments.command, arguments.check, arguments.suite))) != 1:
        raise BadInput("Say what to test.", "Give one of: -- COMMAND, --check SET/NAME, --suite NAME.")
    if arguments.suite:
        line, profile = project.line(name), arguments.profile or "release"
        request = Request(
            name, line, choose_archs(arguments.arch, line), arguments.toolchain, profile, arguments.python
        )
        found = bisect_by_suite(project, request, arguments.suite)
    else:
        found = (
            by_check(project, name, arguments.check)
            if arguments.check
            else by_command(project, name, arguments.command)
        )
    patch = found.suspects[0] if len(found.suspects) == 1 else None
    data = {"patch": patch, "suspects": found.suspects, "explanation": found.explanation}
    return Outcome(data, found.explanation, 0 if patch else Failed.exit_code)
