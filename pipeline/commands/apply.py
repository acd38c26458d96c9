"""`torchfork apply`: land patch files on any repository."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.commands import Outcome
from pipeline.errors import Conflict
from pipeline.git import Repository
from pipeline.landing import check_branch, land, landing_json, landing_text, move_branch, user_identity
from pipeline.patchfile import read_series, tree_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a patch, mailbox or quilt folder"
    )
    parser.add_argument(
        "--repo", type=Path, default=Path(), help="the repository (default: the current folder)"
    )
    parser.add_argument("--onto", default="HEAD", metavar="REF", help="the commit to land on (default: HEAD)")
    parser.add_argument("-p", "--strip", type=int, metavar="N", help="drop N leading folders from each path")
    parser.add_argument("--branch", help="point this branch at the result")
    parser.add_argument("--strict", action="store_true", help="stop rather than adapt a patch to upstream")


def run(arguments: Namespace) -> Outcome:
    repo = Repository.open(arguments.repo)
    base = repo.resolve(arguments.onto)
    changes = read_series(arguments.paths, tree_of(repo, base), arguments.strip)
    if arguments.branch is not None:
        check_branch(repo, arguments.branch)
    landing = land(repo, base, changes, strict=arguments.strict, committer=user_identity(repo))
    if landing.commit and arguments.branch:
        move_branch(repo, arguments.branch, landing.commit)
    data = {"results": [landing_json(landing, arguments.onto, repo)]}
    return Outcome(data, landing_text(landing, arguments.onto), 0 if landing.commit else Conflict.exit_code)
