"""`torchfork matrix`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.project.loading import Project
from pipeline.release.workflow import build_jobs, gpu_jobs, release_workflow, shard_jobs
from pipeline.support.console import table
from pipeline.support.files import write_atomically

_COLUMNS = ("line", "toolchain", "python", "archs", "profile")
_JOBS = {"builds": build_jobs, "gpus": gpu_jobs, "shards": shard_jobs}


def add_arguments(parser: ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group().add_argument
    form(
        "--github",
        nargs="?",
        const="builds",
        choices=tuple(_JOBS),
        help="print a GitHub Actions matrix: a job for each wheel (the default), each of its GPUs or shards",
    )
    form(
        "--workflow",
        nargs="?",
        type=Path,
        const=Path(".github/workflows/release.yml"),
        metavar="FILE",
        help="write the release workflow (default: %(const)s)",
    )


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    if arguments.workflow:
        write_atomically(arguments.workflow, release_workflow(project))
        return Outcome({"workflow": arguments.workflow}, f"Wrote {arguments.workflow}")
    if arguments.github:
        matrix = {"include": _JOBS[arguments.github](project)}
        return Outcome(matrix, json.dumps(matrix))
    jobs = build_jobs(project)
    rows = [[job[column] or "its own" for column in _COLUMNS] for job in jobs]
    targets = [job | {"archs": job["archs"].split(",")} for job in jobs]
    return Outcome({"targets": targets}, table([_COLUMNS, *rows]))
