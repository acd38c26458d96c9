"""`torchfork download`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.build.downloads import save_downloads
from pipeline.build.request import Request
from pipeline.build.target import choose_archs
from pipeline.cli.outcome import Outcome
from pipeline.project.loading import Project
from pipeline.support import machine, offline
from pipeline.support.console import size


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="where to save; what it already holds stays")
    add("--line", help="a line in fork.yaml (default: its default_line)")
    add("--toolchain", help="a toolchain in fork.yaml (default: the line's)")
    add("--python", help="a version such as 3.12, or an interpreter (default: the toolchain's)")
    add("--arch", action="append", default=[], help="as for `build`; repeatable")
    add("--companion", action="append", default=[], help="also for this one, or `all`; repeatable")


def run(arguments: Namespace) -> Outcome:
    project, folder = Project.current(arguments.line), arguments.folder.absolute()
    line = project.line(name := project.line_name(arguments.line))
    request = Request(
        name,
        line,
        choose_archs(arguments.arch, line),
        arguments.toolchain,
        python=arguments.python or None,
        companions=tuple(project.companions_of(name, arguments.companion)),
    )
    save_downloads(project, request, folder)
    used = machine.disk_used(folder)
    text = f"{folder} holds {size(used)}. To build from it, set {offline.SETTING} to that folder."
    return Outcome({"folder": folder, "bytes": used}, text)
