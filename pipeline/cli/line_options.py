"""The options that choose a line, its source and a part of its series, for `fork`, `verify` and `build`."""

from argparse import ArgumentParser, Namespace

from msgspec.structs import replace

from pipeline.fork.selection import part_of
from pipeline.fork.source import fetch_base
from pipeline.fork.source.choice import override_source, torch_version
from pipeline.project.fork_yaml import Line
from pipeline.project.loading import Project
from pipeline.support.console import say


def add_line_options(parser: ArgumentParser) -> None:
    parser.add_argument("--line", help="a line in fork.yaml (default: its default_line)")
    parser.add_argument(
        "--source", help="instead of the line's: a git URL or checkout, a tarball, or pytorch=VERSION/SUITE"
    )
    parser.add_argument("--ref", help="the tag, branch or commit of a git source")
    parser.add_argument("--sha256", help="the hash that a tarball must have")
    parser.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="NAME",
        help="leave out a set or SET/PATCH; repeatable",
    )
    parser.add_argument("--until", metavar="NAME", help="leave out all that follows this set or SET/PATCH")


def chosen_project(arguments: Namespace) -> Project:
    return part_of(Project.current(arguments.line), arguments.without, arguments.until)


def chosen_line(project: Project, arguments: Namespace) -> tuple[str, Line]:
    """An overridden source may hold another torch version, and that is what chooses the patches."""
    name = project.line_name(arguments.line)
    line = project.line(name)
    source = override_source(line.source, arguments.source, arguments.ref, arguments.sha256)
    if source == line.source:
        return name, line
    base = fetch_base(source, project.root)
    torch = torch_version(base) or line.torch
    if torch != line.torch:
        say(f"That source holds torch {torch}; taking the patches for that version")
    return name, replace(line, source=base.source, torch=torch)
