"""`torchfork pick`."""

import argparse
from pathlib import Path

from pipeline.commands import Outcome
from pipeline.console import warn
from pipeline.errors import BadInput
from pipeline.git import Repository
from pipeline.landing import user_identity
from pipeline.pick.backport import SEARCH_SECONDS, PickOptions
from pipeline.pick.publish import Publisher
from pipeline.pick.remote import Remote
from pipeline.pick.report import result_json, result_text
from pipeline.pick.run import Destination, pick_onto
from pipeline.pick.selection import Selection, select_commits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_argument_group("what to pick").add_argument
    what("commits", nargs="*", metavar="COMMIT", help="a commit, or a range OLDER..NEWER")
    what("--pr", metavar="N", help="a pull request that has landed: N, OWNER/NAME#N or its address")
    what("--repo", type=Path, default=Path(), help="the repository (default: the current one)")
    what("--from", dest="source", metavar="REF", help="the branch to search for --pr or --candidates")
    what("--mainline", type=int, metavar="N", help="pick a merge as its difference from parent N")
    what("--with-prerequisites", action="store_true", help="first pick the earlier commits that it needs")
    what(
        "--search-seconds",
        type=float,
        default=SEARCH_SECONDS,
        metavar="S",
        help="how long to look for those, a target (default: %(default)s; 0: not at all)",
    )
    where = parser.add_argument_group("where the result goes").add_argument
    where("--onto", nargs="+", action="extend", metavar="REF", help="branches, commits or release versions")
    where("--branch", metavar="NAME", help="the branch for the result; {target} stands for the target")
    where("--push", action="store_true", help="push a branch for each target")
    where("--open-pr", action="store_true", help="push, and open or update a pull request for each target")
    where("--remote", default="origin", help="the remote that holds the targets (default: %(default)s)")
    where("--github", metavar="OWNER/NAME", help="that remote's name on GitHub, if its address does not say")
    where(
        "--dry-run",
        action="store_true",
        help="show what would happen; write no branch, patch or pull request",
    )


def run(arguments: argparse.Namespace) -> Outcome:
    if bool(arguments.commits) == bool(arguments.pr):
        raise BadInput(
            "Say what to pick.", "Give commits or --pr N, not both, and put commits before --onto."
        )
    if not arguments.onto:
        raise BadInput("Say where to pick to.", "Give --onto REF or --into SET.")
    repo = Repository.open(arguments.repo)
    destination = Destination(
        arguments.remote, arguments.branch or "", _publisher(repo, arguments), arguments.dry_run
    )
    selection = _select(repo, arguments)
    options = PickOptions(user_identity(repo), arguments.with_prerequisites, arguments.search_seconds)
    results = pick_onto(repo, selection, arguments.onto, options, destination)
    return Outcome(
        {"results": [result_json(result, repo) for result in results], "warnings": list(selection.warnings)},
        "\n\n".join(result_text(result, selection) for result in results),
        max(result.exit_code for result in results),
    )


def _select(repo: Repository, arguments: argparse.Namespace) -> Selection:
    if not arguments.pr:
        return select_commits(repo, arguments.commits, arguments.mainline)
    from pipeline.pick.pulls import github_name, select_pull

    github = github_name(repo, arguments.remote, arguments.github)
    selection = select_pull(repo, arguments.pr, arguments.remote, github, arguments.source)
    for warning in selection.warnings:
        warn(warning)
    return selection


def _publisher(repo: Repository, arguments: argparse.Namespace) -> Publisher | None:
    if not (arguments.push or arguments.open_pr):
        return None
    remote = Remote.named(repo, arguments.remote)
    if not arguments.open_pr:
        return Publisher(remote, None, arguments.dry_run)
    from pipeline.github.client import Client
    from pipeline.github.hosted import Hosted
    from pipeline.pick.pulls import github_name

    if not (name := github_name(repo, arguments.remote, arguments.github)):
        raise BadInput(
            f"The address of {remote.name} names no GitHub repository.", "Add --github OWNER/NAME."
        )
    hosted = Hosted(Client.from_environment(), name)
    if not arguments.dry_run:
        hosted.client.require_token()
    return Publisher(remote, hosted, arguments.dry_run)
