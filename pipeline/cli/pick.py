"""`torchfork pick`. What only GitHub, a project or a line needs is imported late, for a short start-up."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from pipeline.cli.outcome import Outcome
from pipeline.cli.stop_options import add_stop_options, resumes, wishes_from
from pipeline.maintain.pick.backport import SEARCH_SECONDS, PickOptions
from pipeline.maintain.pick.publish import Publisher
from pipeline.maintain.pick.report import result_json, result_text
from pipeline.maintain.pick.run import Destination, TargetResult, pick_onto
from pipeline.maintain.pick.selection import Selection, select_commits
from pipeline.support.branches import user_identity
from pipeline.support.console import printable, warn
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository
from pipeline.support.remote import Remote

_DOES_NOT_GO_WITH = {
    "candidates": {
        "onto",
        "into",
        "branch",
        "push",
        "open_pr",
        "with_prerequisites",
        "mainline",
        "accept_suggestions",
        "take",
    },
    "into": {"branch", "push", "open_pr"},
    "since": {"onto", "into"},
    "pr": {"mainline"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_argument_group("what to pick").add_argument
    what("commits", nargs="*", metavar="COMMIT", help="a commit, or a range OLDER..NEWER")
    what("--pr", metavar="N", help="a pull request that has landed: N, OWNER/NAME#N or its address")
    what("--repo", type=Path, help="the repository (default: the current one)")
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
    what("--candidates", action="store_true", help="list upstream's ROCm commits that a line lacks")
    what("--since", metavar="REF", help="where that list starts (default: the line's base)")
    where = parser.add_argument_group("where the result goes").add_argument
    where("--onto", nargs="+", action="extend", metavar="REF", help="branches, commits or release versions")
    where("--into", metavar="SET", help="store the result as patches of this set")
    where("--line", help="the line for --into or --candidates (default: default_line in fork.yaml)")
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
    add_stop_options(parser)


def run(arguments: argparse.Namespace) -> Outcome:
    if resumes(arguments, "commits", "pr", "candidates", "onto", "branch", "push", "open_pr", "dry_run"):
        from pipeline.cli.resume import resume

        return resume(arguments, "pick")
    _check(arguments)
    if arguments.candidates:
        return _list_candidates(arguments)
    if arguments.into:
        return _pick_into_set(arguments)
    repo = Repository.open(arguments.repo or Path())
    to = Destination(arguments.remote, arguments.branch or "", _publisher(repo, arguments), arguments.dry_run)
    selection = _select(repo, arguments)
    return _outcome(
        repo, selection, pick_onto(repo, selection, arguments.onto, _options(repo, arguments), to)
    )


def _check(arguments: argparse.Namespace) -> None:
    given = {name for name, value in vars(arguments).items() if value}
    if len(given & {"commits", "pr", "candidates"}) != 1:
        raise BadInput("Say what to pick.", "Give one of: commits (before --onto), --pr N, --candidates.")
    if not given & {"onto", "into", "candidates"}:
        raise BadInput("Say where to pick to.", "Give --onto REF or --into SET.")
    for mode, others in _DOES_NOT_GO_WITH.items():
        if mode in given and (both := sorted(given & others)):
            raise BadInput(f"--{mode} does not go with --{both[0].replace('_', '-')}.", "Leave one out.")
    if "line" in given and not given & {"into", "candidates"}:
        raise BadInput("--line has no effect here.", "Add --into SET, or leave it out.")
    if "into" in given and len(arguments.onto or ()) > 1:
        raise BadInput("A set takes one result.", "Run it once for each line.")
    if not 0 <= arguments.search_seconds < math.inf:
        raise BadInput("--search-seconds must be 0 or more.", "Give a number of seconds.")


def _pick_into_set(arguments: argparse.Namespace) -> Outcome:
    from pipeline.cli.resume import imported_outcome
    from pipeline.maintain.adopt import importing
    from pipeline.maintain.adopt.store import check_destination
    from pipeline.maintain.pick.into import as_imported, changes_to_import, origins_of, pick_for_set
    from pipeline.maintain.stop.progress import Importing
    from pipeline.project.loading import Project

    project, line = Project.current(arguments.line), arguments.line
    check_destination(project, arguments.into, line)
    repo = source = Repository.open(arguments.repo or Path())
    selection, options = _select(repo, arguments), _options(repo, arguments)
    if arguments.onto:
        [result] = pick_onto(repo, selection, arguments.onto, options, Destination(arguments.remote))
    else:
        line = project.line_name(line)
        repo, on_fork = pick_for_set(project, arguments.into, line, source, selection, options)
        result = TargetResult(line, on_fork)
    if arguments.dry_run or result.error or not (picked := result.backport):
        return _outcome(repo, selection, [result], with_git_commands=False)
    job = Importing(
        format=1,
        set=arguments.into,
        line=line,
        committer=options.committer,
        repo=str(source.git_dir),
        onto=picked.target.commit if arguments.onto else "",
        picked=changes_to_import(picked),
        origins=origins_of(selection, picked),
        wishes=structs.replace(options.wishes, take=()) if picked.has_prerequisites else options.wishes,
    )
    imported = importing.start(project, job)
    result = replace(result, backport=as_imported(picked, imported.layers[0].landing))
    return imported_outcome(imported, "pick", _outcome(repo, selection, [result], with_git_commands=False))


def _list_candidates(arguments: argparse.Namespace) -> Outcome:
    from pipeline.maintain.pick.survey import find_upstream, survey
    from pipeline.project.loading import Project

    project = Project.current(arguments.line)
    line = project.line_name(arguments.line)
    clone = Repository.open(arguments.repo) if arguments.repo else None
    upstream = find_upstream(project, line, clone, arguments.remote, arguments.source, arguments.github)
    found = survey(project, line, upstream, arguments.since)
    for warning in found.warnings:
        warn(warning)
    return Outcome(found.json(), printable(found.text()))


def _outcome(
    repo: Repository, selection: Selection, results: Sequence[TargetResult], with_git_commands: bool = True
) -> Outcome:
    return Outcome(
        {"results": [result_json(result, repo) for result in results], "warnings": list(selection.warnings)},
        "\n\n".join(result_text(result, selection, with_git_commands) for result in results),
        max(result.exit_code for result in results),
    )


def _options(repo: Repository, arguments: argparse.Namespace) -> PickOptions:
    return PickOptions(
        user_identity(repo),
        arguments.with_prerequisites,
        arguments.search_seconds,
        wishes_from(arguments),
    )


def _select(repo: Repository, arguments: argparse.Namespace) -> Selection:
    if not arguments.pr:
        return select_commits(repo, arguments.commits, arguments.mainline)
    from pipeline.maintain.pick.pulls import github_name, select_pull

    github = github_name(repo, arguments.remote, arguments.github)
    selection = select_pull(repo, arguments.pr, arguments.remote, github, arguments.source)
    for warning in selection.warnings:
        warn(printable(warning))
    return selection


def _publisher(repo: Repository, arguments: argparse.Namespace) -> Publisher | None:
    if not (arguments.push or arguments.open_pr):
        return None
    remote = Remote.named(repo, arguments.remote)
    if not arguments.open_pr:
        return Publisher(remote, None, arguments.dry_run)
    from pipeline.github.client import Client
    from pipeline.github.hosted import Hosted
    from pipeline.maintain.pick.pulls import github_name

    if not (name := github_name(repo, arguments.remote, arguments.github)):
        raise BadInput(
            f"The address of {remote.name} names no GitHub repository.", "Add --github OWNER/NAME."
        )
    hosted = Hosted(Client.from_environment(), name)
    if not arguments.dry_run:
        hosted.client.require_token()
    return Publisher(remote, hosted, arguments.dry_run)
