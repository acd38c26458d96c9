from argparse import ArgumentParser, Namespace

from pipeline.build.compile import compile_wheel
from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.target import choose_archs
from pipeline.build.workspace import Workspace
from pipeline.commands import Outcome
from pipeline.commands.line_options import add_line_options, chosen_line
from pipeline.config.project import Project
from pipeline.series.fork import make_fork


def add_arguments(parser: ArgumentParser) -> None:
    add_line_options(parser)
    parser.add_argument("--toolchain", help="a toolchain in fork.yaml (default: the line's)")
    parser.add_argument(
        "--arch", action="append", default=[], help="default: this machine's GPUs, else gfx90a"
    )
    parser.add_argument("--profile", default="release", help="release (optimised, the default) or quick")


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    archs = choose_archs(arguments.arch)
    request = Request(*chosen_line(project, arguments), archs, arguments.toolchain, arguments.profile)
    check_request(project, request)
    fork = make_fork(project, request.line_name, request.line)
    fork.require_commit()
    workspace = Workspace.of(resolve_target(project, request))
    with workspace.held():
        wheel = compile_wheel(fork, workspace).wheel
    return Outcome({"wheel": wheel}, str(wheel))
