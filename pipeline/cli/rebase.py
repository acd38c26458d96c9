"""`torchfork rebase`: move a line to another upstream."""

from argparse import ArgumentParser, Namespace

from pipeline.cli.outcome import Outcome
from pipeline.cli.resume import rebased_outcome, resume
from pipeline.cli.stop_options import add_stop_options, reason, resumes, wishes_from
from pipeline.maintain.rebase import run as rebase
from pipeline.maintain.rebase.target import Request
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput


def add_target_options(parser: ArgumentParser, onto_help: str) -> None:
    parser.add_argument(
        "--onto", metavar="REF", help=f"{onto_help}: a git ref, tarball, Debian version or line"
    )
    parser.add_argument("--source", help="the git URL or checkout that has REF (default: the line's)")
    parser.add_argument("--sha256", help="the hash that the tarball must have")
    parser.add_argument("--torch", metavar="VERSION", help="the new base's version (default: what it states)")
    parser.add_argument(
        "--details", action="store_true", help="in a preview, show each conflict and its choices"
    )


def request_from(arguments: Namespace, new_line: str | None = None) -> Request:
    return Request(
        arguments.line, arguments.onto, arguments.source, arguments.sha256, arguments.torch, new_line
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--line", help="a line in fork.yaml (default: its default_line)")
    add_target_options(parser, "the new base")
    parser.add_argument("--as", metavar="NAME", help="keep the line, and add the result as NAME")
    parser.add_argument(
        "--dry-run", action="store_true", help="preview it, with a line for each patch; write nothing"
    )
    add_stop_options(parser)
    parser.add_argument(
        "--reason", type=reason, default="", help="with --skip: keep the patch in its set, as disabled"
    )


def run(arguments: Namespace) -> Outcome:
    if arguments.reason and not arguments.skip:
        raise BadInput("--reason has no effect here.", "Add --skip, or leave it out.")
    if resumes(arguments, "onto", "source", "sha256", "torch", "as", "dry_run"):
        return resume(arguments, "rebase", arguments.reason)
    request = request_from(arguments, getattr(arguments, "as"))
    if not (request.onto or request.source or request.line):
        raise BadInput("--onto is needed.", "To refresh a line on its own base, give --line alone.")
    project = Project.current(arguments.line)
    rebased = rebase.start(project, request, arguments.dry_run, wishes_from(arguments))
    return rebased_outcome(rebased, arguments.details or not arguments.dry_run)
