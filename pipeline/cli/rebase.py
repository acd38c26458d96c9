"""`torchfork rebase`: move a line to another upstream."""

from argparse import ArgumentParser, Namespace

from pipeline.cli.outcome import Outcome
from pipeline.maintain import rebase
from pipeline.maintain.summary import rebased_json, rebased_text
from pipeline.maintain.target import Request
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, Conflict


def add_target_options(parser: ArgumentParser, onto_help: str) -> None:
    parser.add_argument(
        "--onto", metavar="REF", help=f"{onto_help}: a git ref, tarball, Debian version or line"
    )
    parser.add_argument("--source", help="the git URL or checkout that has REF (default: the line's)")
    parser.add_argument("--sha256", help="the hash that the tarball must have")
    parser.add_argument("--torch", metavar="VERSION", help="the new base's version (default: what it states)")


def request_from(arguments: Namespace, new_line: str | None = None) -> Request:
    return Request(
        arguments.line, arguments.onto, arguments.source, arguments.sha256, arguments.torch, new_line
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--line", help="a line in fork.yaml (default: its default_line)")
    add_target_options(parser, "the new base")
    parser.add_argument(
        "--as", dest="new_line", metavar="NAME", help="keep the line, and add the result as NAME"
    )
    parser.add_argument(
        "--accept-suggestions",
        action="store_true",
        help="land what would only be suggested, and list it for review",
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--dry-run", action="store_true", help="show every conflict and change; write nothing"
    )
    action.add_argument(
        "--continue", dest="go_on", action="store_true", help="go on after resolving a conflict"
    )
    action.add_argument("--skip", action="store_true", help="leave the conflicting patch out of the line")
    action.add_argument("--abort", action="store_true", help="give up a rebase that has stopped")


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    request = request_from(arguments, arguments.new_line)
    resumes = arguments.go_on or arguments.skip or arguments.abort
    if resumes and request != Request(request.line, None):
        raise BadInput("A rebase in progress keeps its target.", "Leave out --onto and the options for it.")
    if arguments.abort:
        aborted = rebase.abort(project)
        return Outcome(
            {"aborted": aborted}, "The rebase was given up." if aborted else "No rebase is in progress."
        )
    if resumes:
        rebased = rebase.go_on(project, request.line, arguments.skip, arguments.accept_suggestions)
    elif request.onto or request.source:
        rebased = rebase.start(project, request, arguments.dry_run, arguments.accept_suggestions)
    else:
        raise BadInput("--onto is needed.", "To refresh a line on its own base, give the line's name.")
    return Outcome(rebased_json(rebased), rebased_text(rebased), 0 if rebased.saved else Conflict.exit_code)
