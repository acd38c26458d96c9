"""`torchfork export`: write the branch of `edit` back to the patch files."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pipeline.cli.edit import add_branch_options, chosen_branch
from pipeline.cli.outcome import Outcome
from pipeline.cli.stop_options import reason
from pipeline.maintain.edit.export import Options, export
from pipeline.patching.land.render import landing_json
from pipeline.support.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    add_branch_options(parser)
    parser.add_argument("--into", metavar="SET", help="the set for new commits")
    parser.add_argument(
        "--drop",
        action="append",
        default=[],
        metavar="PATCH",
        help="take this patch out of the line; repeatable",
    )
    parser.add_argument(
        "--reason", type=reason, default="", help="with --drop: keep the patch, as disabled for this reason"
    )
    parser.add_argument("--fetch", action="store_true", help="download other lines to try the change on them")
    parser.add_argument("--this-line-only", action="store_true", help="pass no change on to other lines")
    parser.add_argument("--dry-run", action="store_true", help="show what would be written")


def run(arguments: Namespace) -> Outcome:
    project, line, layer = chosen_branch(arguments)
    if arguments.reason and not arguments.drop:
        raise BadInput("--reason has no effect here.", "Add --drop PATCH, or leave it out.")
    options = Options(
        tuple(arguments.drop),
        arguments.into,
        arguments.this_line_only,
        arguments.dry_run,
        arguments.reason,
        arguments.fetch,
    )
    exported = export(project, line, layer, options)
    data = {
        "results": [landing_json(exported.fork.landing, line, exported.fork.repo)],
        "dry_run": options.dry_run,
        "changes": asdict(exported.saved),
        "not_passed_to": exported.apart,
    }
    notes = [f"{name}: not changed for line {', '.join(lines)}" for name, lines in exported.apart.items()]
    return Outcome(data, "\n".join([*notes, exported.saved.text(done=not options.dry_run)]))
