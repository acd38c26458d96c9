from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.line_options import add_line_options, chosen_line
from pipeline.cli.outcome import Outcome
from pipeline.fork.publish import branch_of, check_out, push
from pipeline.fork.series import make_fork, rebase_hint
from pipeline.patching.landing import landing_json, landing_text
from pipeline.project.loading import Project
from pipeline.support.errors import Conflict


def add_arguments(parser: ArgumentParser) -> None:
    add_line_options(parser)
    parser.add_argument("--checkout", type=Path, metavar="FOLDER", help="also write the patched files there")
    parser.add_argument(
        "--push", metavar="REMOTE", help="publish the branch fork/LINE to a remote, URL or path"
    )
    parser.add_argument(
        "--lease", metavar="COMMIT", help="with --push: the commit that may be replaced there"
    )


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    name, line = chosen_line(project, arguments)
    fork = make_fork(project, name, line)
    result = landing_json(fork.landing, name, fork.repo)
    result |= {"torch": line.torch, "submodules": dict(fork.submodules), "after_hipify": fork.after_hipify}
    text = [landing_text(fork.landing, name)]
    if fork.commit is None:
        return Outcome({"results": [result]}, "\n".join([*text, rebase_hint(name)]), Conflict.exit_code)

    result["branch"] = branch_of(fork)
    fork.repo.set_ref(f"refs/heads/{branch_of(fork)}", fork.commit)
    text.append(f"It is branch {branch_of(fork)} of {fork.repo.git_dir}")
    if arguments.checkout:
        check_out(fork, arguments.checkout)
        text.append(f"The patched files are in {arguments.checkout}")
    if arguments.push:
        text.append(f"Pushed to {push(fork, arguments.push, project.root, arguments.lease)}")
    return Outcome({"results": [result]}, "\n".join(text))
