"""`torchfork apply`: land patch files on any repository."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.cli.stop_options import add_stop_options, resumes, wishes_from
from pipeline.maintain.stop.choosing import NO_WISHES, Chooser
from pipeline.maintain.upstream_copy import land_with_history
from pipeline.patching.land.render import landing_json, landing_text
from pipeline.patching.land.series import LandOptions, land_exactly
from pipeline.patching.patchfile import read_series, tree_of
from pipeline.support.branches import check_branch, move_branch, user_identity
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.git import Repository


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="a patch, mailbox or quilt folder"
    )
    parser.add_argument("--repo", type=Path, help="the repository (default: the current folder)")
    parser.add_argument("--onto", metavar="REF", help="the commit to land on (default: HEAD)")
    parser.add_argument("-p", "--strip", type=int, metavar="N", help="drop N leading folders from each path")
    parser.add_argument("--branch", help="point this branch at the result")
    parser.add_argument("--strict", action="store_true", help="stop rather than adapt a patch to upstream")
    into = parser.add_argument_group("importing").add_argument
    into("--into", metavar="SET", help="store them in this set; without --repo, land on the fork")
    into("--line", help="the line for --into (default: default_line in fork.yaml)")
    into("--submodule", default="", metavar="PATH", help="their paths start from this submodule")
    into("--after-hipify", action="store_true", help="they are for the hipified tree")
    add_stop_options(parser)


def run(arguments: Namespace) -> Outcome:
    if resumes(arguments, "paths", "repo", "onto", "strip", "branch", "strict", "submodule", "after_hipify"):
        from pipeline.cli.resume import resume

        return resume(arguments, "apply")
    _check(arguments)
    if arguments.into:
        return _into_set(arguments)
    repo, onto = Repository.open(arguments.repo or Path()), arguments.onto or "HEAD"
    if arguments.branch is not None:
        check_branch(repo, arguments.branch)
    base = repo.resolve(onto)
    changes = read_series(arguments.paths, tree_of(repo, base), arguments.strip)
    options = LandOptions(committer=user_identity(repo))
    if arguments.strict:
        landing = land_exactly(repo, base, changes, options)
    else:
        options = replace(options, choose=Chooser(repo, wishes_from(arguments)))
        landing = land_with_history(repo, base, changes, options)
    if landing.commit and arguments.branch:
        move_branch(repo, arguments.branch, landing.commit)
    data = {"results": [landing_json(landing, onto, repo)]}
    return Outcome(data, landing_text(landing, onto), 0 if landing.commit else Conflict.exit_code)


def _check(arguments: Namespace) -> None:
    if not arguments.paths:
        raise BadInput("Say what to apply.", "Give the PATH of a patch, a mailbox or a folder.")
    if arguments.strict and wishes_from(arguments) != NO_WISHES:
        raise BadInput("--strict does not go with --accept-suggestions, --take or --try.", "Leave one out.")
    if arguments.into and arguments.branch is not None:
        raise BadInput("--into does not go with --branch.", "Leave one out.")
    if arguments.line and not arguments.into:
        raise BadInput("--line has no effect here.", "Add --into SET, or leave it out.")
    on_fork = arguments.into and not (arguments.repo or arguments.onto)
    if (arguments.submodule or arguments.after_hipify) and not on_fork:
        raise BadInput(
            "--submodule and --after-hipify name a part of a line's fork.",
            "Use them with --into SET, and without --repo and --onto.",
        )


def _into_set(arguments: Namespace) -> Outcome:
    from pipeline.cli.resume import imported_outcome
    from pipeline.fork.series import make_fork
    from pipeline.maintain.adopt import importing
    from pipeline.maintain.adopt.incoming import find_incoming
    from pipeline.maintain.adopt.store import check_destination
    from pipeline.maintain.forks import up_to_set
    from pipeline.maintain.stop.progress import Importing, Incoming
    from pipeline.project.loading import Project

    project, line, target = Project.current(arguments.line), arguments.line, ""
    check_destination(project, arguments.into, line)
    if arguments.repo or arguments.onto:
        repo, target = Repository.open(arguments.repo or Path()), arguments.onto or "HEAD"
        files = [Incoming(str(path.absolute())) for path in arguments.paths]
    else:
        line = project.line_name(line)
        fork = make_fork(up_to_set(project, arguments.into), line)
        repo = fork.repo
        files = find_incoming(arguments.paths, fork, arguments.submodule, arguments.after_hipify)
    job = Importing(
        format=1,
        set=arguments.into,
        line=line,
        committer=user_identity(repo),
        repo=target and str(repo.git_dir),
        onto=target and repo.resolve(target),
        files=tuple(files),
        strip=arguments.strip,
        strict=arguments.strict,
        wishes=wishes_from(arguments),
    )
    return imported_outcome(importing.start(project, job), "apply", target=target)
