"""`torchfork apply`: land patch files on any repository."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.patching.landing import (
    Landing,
    check_branch,
    land,
    landing_json,
    landing_text,
    move_branch,
    user_identity,
)
from pipeline.patching.patchfile import read_series, tree_of
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.git import Repository


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a patch, mailbox or quilt folder"
    )
    parser.add_argument("--repo", type=Path, help="the repository (default: the current folder)")
    parser.add_argument("--onto", metavar="REF", help="the commit to land on (default: HEAD)")
    parser.add_argument("-p", "--strip", type=int, metavar="N", help="drop N leading folders from each path")
    parser.add_argument("--branch", help="point this branch at the result")
    boldness = parser.add_mutually_exclusive_group().add_argument
    boldness("--strict", action="store_true", help="stop rather than adapt a patch to upstream")
    boldness(
        "--accept-suggestions",
        action="store_true",
        help="land what would only be suggested, and list it for review",
    )
    parser.add_argument(
        "--into", metavar="SET", help="store them in this set; without --repo, land on the fork"
    )
    parser.add_argument("--line", help="the line for --into (default: default_line in fork.yaml)")


def run(arguments: Namespace) -> Outcome:
    if arguments.into:
        return _into_set(arguments)
    if arguments.line:
        raise BadInput("--line has no effect here.", "Add --into SET, or leave it out.")
    repo, onto = Repository.open(arguments.repo or Path()), arguments.onto or "HEAD"
    if arguments.branch is not None:
        check_branch(repo, arguments.branch)
    landing = _land(repo, onto, arguments)
    if landing.commit and arguments.branch:
        move_branch(repo, arguments.branch, landing.commit)
    return _outcome(landing, onto, repo)


def _into_set(arguments: Namespace) -> Outcome:
    from pipeline.cli.stored import with_stored
    from pipeline.maintain.store import CheckRefused, check_destination, end_of_set, store
    from pipeline.project.loading import Project

    if arguments.branch is not None:
        raise BadInput("--into does not go with --branch.", "Leave one out.")
    project, line = Project.current(), arguments.line
    check_destination(project, arguments.into, line)
    if elsewhere := arguments.repo or arguments.onto:
        repo, onto = Repository.open(arguments.repo or Path()), arguments.onto or "HEAD"
    else:
        line = project.line_name(line)
        fork = end_of_set(project, arguments.into, line)
        repo, onto = fork.repo, fork.require_commit()
    landing, target = _land(repo, onto, arguments), onto if elsewhere else line
    if landing.commit is None:
        return _outcome(landing, target, repo)
    try:
        stored = store(project, arguments.into, repo, landing, line=line)
    except CheckRefused as refused:
        return _outcome(refused.landing, target, repo)
    return with_stored(_outcome(landing, target, repo), stored, project, None if elsewhere else line)


def _land(repo: Repository, onto: str, arguments: Namespace) -> Landing:
    base = repo.resolve(onto)
    changes = read_series(arguments.paths, tree_of(repo, base), arguments.strip)
    return land(
        repo,
        base,
        changes,
        strict=arguments.strict,
        accept_suggestions=arguments.accept_suggestions,
        committer=user_identity(repo),
    )


def _outcome(landing: Landing, target: str, repo: Repository) -> Outcome:
    data = {"results": [landing_json(landing, target, repo)]}
    return Outcome(data, landing_text(landing, target), 0 if landing.commit else Conflict.exit_code)
