"""The command line: parse, run one command, print its outcome or its error.

Each command is a module with `add_arguments(parser)` and `run(arguments) -> Outcome`. It turns its arguments
into plain values and calls a stage; no stage sees the namespace.
"""

import argparse
import atexit
import errno
import gc
import importlib
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from types import ModuleType
from typing import NoReturn

from pipeline.cli.outcome import Outcome
from pipeline.support.console import say, showing_commands
from pipeline.support.errors import INTERRUPTED, BadInput, MachineLacks, TorchforkError, unknown_name
from pipeline.support.folders import using_home
from pipeline.support.privacy import cleaned, note_secrets, without_secrets
from pipeline.support.process import disk_full

COMMANDS = {
    "init": "start your own fork in the current folder",
    "doctor": "report tools, ROCm, GPUs, disk and memory",
    "fork": "fetch a line's base and land its series",
    "status": "show which patch is in which line",
    "rebase": "move a line to a newer upstream and refresh its patch files",
    "edit": "turn a line's patch files into a git branch",
    "export": "write that branch back to the patch files",
    "format-patch": "write patches for sending upstream",
    "prune": "list or delete the patch files that no line uses",
    "diff": "show what differs between two wheels, lines or commits, down to each kernel",
    "bisect": "find the first patch after which a command, a check or a suite fails",
    "apply": "land patch files, mailboxes or a quilt folder on any repository",
    "pick": "cherry-pick commits or a pull request onto branches",
    "bot": "answer a GitHub event",
    "verify": "run each set's checks on the base and on the fork",
    "advisories": "show which security advisories a line or a wheel is affected by",
    "lock": "write or update a toolchain's lock, and show what changed",
    "download": "save all that a build downloads, for a machine without a network",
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
    if argv is None:  # the process is ours, and need not search its objects for cycles as it ends
        atexit.register(gc.freeze)
    note_secrets([words, dict(os.environ)])
    try:
        with _terminate_like_interrupt(), _collecting_seldom():
            outcome = _run(words)
    except TorchforkError as error:
        outcome = _failure(error, error.exit_code)
    except OSError as error:
        outcome = _failure(_explain(error), MachineLacks.exit_code)
    except KeyboardInterrupt:
        outcome = _failure(TorchforkError("Interrupted.", "Run the same command to go on."), INTERRUPTED)
    own_words = words[: words.index("--")] if "--" in words else words
    if "--json" in own_words:
        data = outcome.data if outcome.exact else cleaned(outcome.data, without_secrets)
        return _print(json.dumps(data, indent=2, default=str)) or outcome.exit_code
    return _print(outcome.exact or without_secrets(outcome.text)) or outcome.exit_code


def _print(text: str | bytes) -> int:
    """0, or the exit code for output that could not be written. A reader that has left is no failure."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        if isinstance(text, bytes) and hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.write(text)
        elif isinstance(text, bytes):  # a caller has put a StringIO there
            sys.stdout.write(text.decode(errors="surrogateescape"))
        elif text:  # paths need not be UTF-8
            print(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())  # or Python tries again when it exits
        if error.errno != errno.EPIPE:
            return _failure(_explain(error), MachineLacks.exit_code).exit_code
    return 0


def _module_of(name: str) -> ModuleType:
    """Only the chosen command is imported, which keeps start-up short."""
    return importlib.import_module(f"pipeline.cli.{name.replace('-', '_')}")


def parser_of(name: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=f"torchfork {name}", description=COMMANDS[name], allow_abbrev=False)
    _module_of(name).add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each child command and its output")
    return parser


def _run(words: list[str]) -> Outcome:
    name = next((word for word in words if not word.startswith("-")), None)
    if name is None:
        return _without_command(words)
    if name not in COMMANDS:
        raise unknown_name("command", name, COMMANDS)
    position = words.index(name)
    arguments = parser_of(name).parse_args(words[:position] + words[position + 1 :])
    with (
        showing_commands() if arguments.verbose else nullcontext(),
        nullcontext() if name == "clean" else using_home(),
    ):
        outcome: Outcome = _module_of(name).run(arguments)
    return outcome


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Reading code makes millions of small objects and few cycles. Python's default costs a fifth more."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def _terminate_like_interrupt() -> Iterator[None]:
    """So that a cancelled CI job cleans up as after Ctrl-C. A caller's own handler stays in charge."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        if in_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield


def _without_command(words: list[str]) -> Outcome:
    from importlib.metadata import version

    parser = _Parser(
        prog="torchfork",
        usage="torchfork COMMAND [options]",
        description="commands:\n" + "\n".join(f"  {name:12} {does}" for name, does in COMMANDS.items()),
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
