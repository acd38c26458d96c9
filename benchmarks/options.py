"""The target that a benchmark builds, chosen as `torchfork build` chooses it."""

from argparse import ArgumentParser, Namespace

from pipeline.build.request import Request, check_request, resolve_target
from pipeline.build.target import BuildTarget, choose_archs
from pipeline.fork.series import Fork, make_fork
from pipeline.project.loading import Project


def target_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--line", default="")
    parser.add_argument("--arch", default="")
    return parser


def chosen_target(arguments: Namespace, *more_archs: str) -> tuple[Fork, BuildTarget]:
    project = Project.current()
    line = project.line(name := project.line_name(arguments.line))
    archs = choose_archs([*choose_archs([arguments.arch], line), *more_archs])
    check_request(project, request := Request(name, line, archs))
    return make_fork(project, name), resolve_target(project, request)


def build_options(target: BuildTarget) -> list[str]:
    return ["--line", target.line_name, "--arch", ",".join(target.archs)]
