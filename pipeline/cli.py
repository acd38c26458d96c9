"""The command line: parse, run one command, print its outcome or its error."""

import argparse
import errno
import importlib
import io
import json
import logging
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from pipeline.commands import Outcome
from pipeline.console import log, say
from pipeline.errors import INTERRUPTED, BadInput, MachineLacks, TorchforkError, unknown_name
from pipeline.process import disk_full

COMMANDS = {
    "init": "start your own fork in the current folder",
    "doctor": "report tools, ROCm, GPUs, disk and memory",
    "fork": "fetch a line's base and land its series",
    "status": "show which patch is in which line",
    "rebase": "move a line to a newer upstream and refresh its patch files",
    "edit": "turn a line's patch files into a git branch",
    "export": "write that branch back to the patch files",
    "apply": "land patch files, mailboxes or a quilt folder on any repository",
    "pick": "cherry-pick commits or a pull request onto branches",
    "bot": "answer a GitHub event",
    "verify": "run each set's checks on the base and on the fork",
    "build": "build a wheel and try it",
    "audit": "inspect any torch wheel without installing it",
    "test": "install a wheel in a clean environment and run suites",
    "triage": "tell the fork's test failures from upstream's",
    "matrix": "list the release targets",
    "release": "publish wheels that passed their gates",
    "report": "write one HTML page about a line and its wheel",
    "clean": "show and free what the home folder holds",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}.", f"See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled CI job cleans up like Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # paths and subjects need not be UTF-8
    try:
        outcome = _run(words)
    except TorchforkError as error:
        outcome = _failure(error, error.exit_code)
    except OSError as error:
        outcome = _failure(_explain(error), MachineLacks.exit_code)
    except KeyboardInterrupt:
        outcome = _failure(TorchforkError("Interrupted.", "Run the same command to go on."), INTERRUPTED)
    if "--json" in words:
        print(json.dumps(outcome.data, indent=2, default=str))
    elif outcome.text:
        print(outcome.text)
    return outcome.exit_code


def _run(words: list[str]) -> Outcome:
    name = next((word for word in words if not word.startswith("-")), None)
    if name is None:
        return _without_command(words)
    if name not in COMMANDS:
        raise unknown_name("command", name, COMMANDS)
    # Only the chosen command is imported, which keeps start-up short.
    command = importlib.import_module(f"pipeline.commands.{name}")
    parser = _Parser(prog=f"torchfork {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each child command and its output")
    position = words.index(name)
    arguments = parser.parse_args(words[:position] + words[position + 1 :])
    if arguments.verbose:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.DEBUG)
    outcome: Outcome = command.run(arguments)
    return outcome


def _without_command(words: list[str]) -> Outcome:
    from importlib.metadata import version

    parser = _Parser(
        prog="torchfork",
        usage="torchfork COMMAND [options]",
        description="commands:\n" + "\n".join(f"  {name:8} {does}" for name, does in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"torchfork {version('torchfork')}")
    parser.parse_known_args(words)
    parser.error("A command is needed")


def _explain(error: OSError) -> MachineLacks:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full()
    return MachineLacks(f"{error}.", "Check that path and its permissions, then run the same command again.")


def _failure(error: TorchforkError, exit_code: int) -> Outcome:
    say(f"error: {error}")
    return Outcome({"error": {"message": error.problem, "next_step": error.next_step}}, "", exit_code)
