"""The options that `rebase`, `apply` and `pick` share for a conflict."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from pipeline.support.errors import BadInput


def add_stop_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("at a conflict")
    group.add_argument(
        "--accept-suggestions",
        action="store_true",
        help="land what would only be suggested, and list it for review",
    )
    action = group.add_mutually_exclusive_group().add_argument
    action("--continue", dest="go_on", action="store_true", help="go on after resolving it in work/rebase")
    action("--skip", action="store_true", help="leave the conflicting patch out")
    action("--abort", action="store_true", help="give up")


def resumes(arguments: Namespace, *settled: str) -> bool:
    """Whether the command answers a stop. `settled` names the arguments that were fixed at its start."""
    if not (arguments.go_on or arguments.skip or arguments.abort):
        return False
    for name in settled:
        if getattr(arguments, name) not in (None, False, "", []):
            shown = f"the {name}" if name in ("paths", "commits") else f"--{name.replace('_', '-')}"
            raise BadInput("What is in progress keeps its target and its options.", f"Leave out {shown}.")
    return True


def reason(text: str) -> str:
    """The type of `--reason`."""
    from pipeline.project.sets import is_reason

    if not is_reason(text.strip()):
        raise ArgumentTypeError("it takes the reason, in words")
    return text.strip()
