from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.line_options import add_line_options, chosen_line, chosen_project
from pipeline.cli.outcome import Outcome
from pipeline.fork.publish import check_out, push
from pipeline.fork.series import Fork, make_fork, rebase_hint
from pipeline.patching.land.render import landing_json, landing_text
from pipeline.support.console import abbreviated_list, warn
from pipeline.support.errors import BadInput, Conflict


def add_arguments(parser: ArgumentParser) -> None:
    add_line_options(parser)
    parser.add_argument("--checkout", type=Path, metavar="FOLDER", help="also write the patched files there")
    parser.add_argument(
        "--push", metavar="REMOTE", help="publish the branch fork/LINE to a remote, URL or path"
    )
    parser.add_argument(
        "--hipified", action="store_true", help="the files as they are compiled, with every patch"
    )
    parser.add_argument(
        "--lease", metavar="COMMIT", help="with --push: the commit that may be replaced there"
    )


def run(arguments: Namespace) -> Outcome:
    project = chosen_project(arguments)
    if project.partial and arguments.push:
        raise BadInput("A part of the series is never published.", "Leave out --push, or use --checkout.")
    name, line = chosen_line(project, arguments)
    fork = make_fork(project, name, line)
    result = landing_json(fork.landing, name, fork.repo)
    result |= {"torch": line.torch, "submodules": dict(fork.submodules), "after_hipify": fork.after_hipify}
    text = [landing_text(fork.landing, name)]
    if fork.commit is None:
        return Outcome({"results": [result]}, "\n".join([*text, rebase_hint(name)]), Conflict.exit_code)

    commit, branch = (
        (fork.hipified(), f"fork/{name}-hipified") if arguments.hipified else (fork.commit, f"fork/{name}")
    )
    if not project.partial:
        result["branch"] = branch
        fork.repo.set_ref(f"refs/heads/{branch}", commit)
        text.append(f"It is branch {branch} of {fork.repo.git_dir}")
    if arguments.checkout:
        check_out(fork.repo, commit if arguments.hipified else fork.whole_tree(), arguments.checkout)
        text.append(f"The patched files are in {arguments.checkout}")
    if arguments.push:
        text.append(
            f"Pushed to {push(fork.repo, commit, branch, arguments.push, project.root, arguments.lease)}"
        )
    if (arguments.checkout or arguments.push) and not arguments.hipified:
        result["left_out"] = left_out = _left_out(fork, submodules_too=bool(arguments.push))
        if left_out:
            warn(f"that leaves out {abbreviated_list(left_out)}. --hipified has every patch.")
    return Outcome({"results": [result]}, "\n".join(text))


def _left_out(fork: Fork, submodules_too: bool) -> list[str]:
    """The fork's own commit comes before hipify, and has only upstream's pins of the submodules."""
    landed = (choice for choice in fork.series if choice.verdict == "land")
    return [
        each.name for each in landed if each.entry.after_hipify or (submodules_too and each.entry.submodule)
    ]
