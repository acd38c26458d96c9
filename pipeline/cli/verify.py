"""`torchfork verify`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from pipeline.checks.output import verification_json, verification_text
from pipeline.checks.results import remember
from pipeline.checks.run import verify
from pipeline.cli.line_options import add_line_options, chosen_line, chosen_project
from pipeline.cli.outcome import Outcome
from pipeline.fork.series import make_fork
from pipeline.support.errors import Failed, MachineLacks, unknown_name
from pipeline.toolchain.devices import device_of


def add_arguments(parser: ArgumentParser) -> None:
    add_line_options(parser)
    add = parser.add_argument
    add("--set", action="append", default=[], help="only this set's checks; repeatable")
    add("--no-provision", action="store_true", help="do not run the checks whose toolchain is not there yet")
    add("--device", help="a device of fork.yaml, for checks that launch GPU code (default: this machine's)")
    add("--evidence", action="store_true", help="show the evidence of passed checks too")
    add("--results", type=Path, metavar="DIR", help="where to store the result (default: the home folder)")
    add("--compile", action="store_true", help="also compile the files that the series changes")
    add("--toolchain", help="with --compile: a toolchain in fork.yaml (default: the line's)")
    add(
        "--arch",
        action="append",
        default=[],
        help="with --compile (default: this machine's, else the line's)",
    )


def run(arguments: Namespace) -> Outcome:
    project = chosen_project(arguments)
    for name in set(arguments.set) - set(project.sets):
        raise unknown_name("set", name, project.sets)
    device = device_of(project, arguments.device)
    name, line = chosen_line(project, arguments)
    fork = make_fork(project, name, line)
    fork.require_commit()
    verification = verify(project, fork, arguments.set, not arguments.no_provision, device)
    if not arguments.set and not project.partial:
        remember(project, verification, arguments.results)
    data, text = verification_json(verification), verification_text(verification, arguments.evidence)
    code = Failed.exit_code if verification.failed else 0
    if verification.checks and verification.checks == verification.not_run:
        code = MachineLacks.exit_code
    if arguments.compile:
        from pipeline.build.request import Request
        from pipeline.build.target import choose_archs
        from pipeline.build.touched import compile_touched

        request = Request(name, line, choose_archs(arguments.arch, line), arguments.toolchain, "quick")
        touched = compile_touched(project, fork, request)
        data["compiled"], text = asdict(touched), f"{text}\n{touched.text()}"
        code = Failed.exit_code if touched.errors else code
    return Outcome({"ok": not code, **data}, text, code)
