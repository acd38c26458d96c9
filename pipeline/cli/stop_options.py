"""The options that `rebase`, `apply` and `pick` share for a conflict."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from pipeline.maintain.stop.choosing import Wishes
from pipeline.support.errors import BadInput


def add_stop_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("at a conflict")
    group.add_argument(
        "--accept-suggestions",
        action="store_true",
        help="land what would only be suggested, and list it for review",
    )
    group.add_argument(
        "--take",
        action="append",
        default=[],
        metavar="NAME",
        help="land that choice; give it once for each stop",
    )
    group.add_argument(
        "--try",
        dest="try_command",
        default="",
        metavar="COMMAND",
        help="land the first choice with which this shell command passes in the patched tree",
    )
    action = group.add_mutually_exclusive_group().add_argument
    action("--continue", dest="go_on", action="store_true", help="go on after resolving it in work/rebase")
    action("--skip", action="store_true", help="leave the conflicting patch out")
    action("--back", action="store_true", help="take back your last decision, and stop there again")
    action("--abort", action="store_true", help="give up")


def resumes(arguments: Namespace, *settled: str) -> bool:
    """Whether the command answers a stop. `settled` names the arguments that were fixed at its start."""
    given = [name for name in settled if getattr(arguments, name) not in (None, False, "", [])]
    if not (arguments.go_on or arguments.skip or arguments.abort or arguments.back):
        return bool(arguments.take) and not given
    for name in given:
        shown = f"the {name}" if name in ("paths", "commits") else f"--{name.replace('_', '-')}"
        raise BadInput("What is in progress keeps its target and its options.", f"Leave out {shown}.")
    return True


def wishes_from(arguments: Namespace) -> Wishes:
    return Wishes(
        accept_suggestions=arguments.accept_suggestions,
        take=tuple(arguments.take),
        command=arguments.try_command,
    )


def reason(text: str) -> str:
    """The type of `--reason`."""
    from pipeline.project.sets import is_reason

    if not is_reason(text.strip()):
        raise ArgumentTypeError("it takes the reason, in words")
    return text.strip()
