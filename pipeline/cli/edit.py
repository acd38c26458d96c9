"""`torchfork edit`: a line's patches as a git branch."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pipeline.cli.outcome import Outcome
from pipeline.maintain.edit.branch import BRANCH, TRAILER, open_branch, opened_here
from pipeline.maintain.forks import Layer
from pipeline.project.loading import Project


def add_branch_options(parser: ArgumentParser) -> None:
    parser.add_argument("--line", help="a line in fork.yaml (default: this work tree's, or default_line)")
    layer = parser.add_mutually_exclusive_group()
    layer.add_argument("--submodule", default="", metavar="PATH", help="the patches for this submodule")
    layer.add_argument("--after-hipify", action="store_true", help="the patches that follow hipify")


def chosen_branch(arguments: Namespace) -> tuple[Project, str, Layer]:
    line, layer = arguments.line, Layer(arguments.submodule.rstrip("/"), arguments.after_hipify)
    project = Project.current()
    here = opened_here(project)
    if here and layer == Layer() and line in (None, here.line):
        line, layer = here.line, here.layer
    project = project.for_line(line)
    return project, project.line_name(line), layer


def add_arguments(parser: ArgumentParser) -> None:
    add_branch_options(parser)
    parser.add_argument(
        "--restart",
        action="store_true",
        help="start again from the files; keep your commits on another branch",
    )


def run(arguments: Namespace) -> Outcome:
    branch = open_branch(*chosen_branch(arguments), arguments.restart)
    text = [f"Line {branch.line} is the branch `{BRANCH}` in {branch.folder}, on top of the tag `base`."]
    if branch.has_edits:
        text.append("It has work that is not exported yet, and was left as it is.")
    if branch.kept_as:
        text.append(f"Your earlier commits are on the branch {branch.kept_as}.")
    text.append("Change it with any git tool, then run `torchfork export` there.")
    text.append(f"A last line `{TRAILER}: SET/NAME` in a new commit's message chooses its set and file.")
    data = asdict(branch)
    return Outcome({"work_tree": data.pop("folder"), "branch": BRANCH, **data}, "\n".join(text))
