"""`torchfork audit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import msgspec

from pipeline.cli.outcome import Outcome
from pipeline.support.errors import Failed
from pipeline.wheel.audit.run import audit_wheel


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("wheel", type=Path, metavar="WHEEL", help="the wheel's file")
    parser.add_argument(
        "--arch",
        action="append",
        default=[],
        help="a GPU architecture that it must have code for; repeatable (default: those it was built for)",
    )
    parser.add_argument(
        "--external",
        action="append",
        default=[],
        metavar="SONAME",
        help="a library that users install themselves, such as 'libnuma.so*'; repeatable",
    )
    parser.add_argument(
        "--results", type=Path, metavar="DIR", help="where to store the result (default: the home folder)"
    )


def run(arguments: Namespace) -> Outcome:
    audit = audit_wheel(arguments.wheel, arguments.arch, arguments.external, arguments.results)
    return Outcome(msgspec.to_builtins(audit), audit.summary(), 0 if audit.ok else Failed.exit_code)
