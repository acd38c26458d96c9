"""`torchfork lock`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli.outcome import Outcome
from pipeline.project.loading import Project
from pipeline.support.console import table
from pipeline.support.errors import BadInput
from pipeline.toolchain.debian_lock import update_lock


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("packages", nargs="*", metavar="PACKAGE", help="more of ROCm's packages, to be locked and unpacked")
    add("--toolchain", help="a toolchain in fork.yaml (default: the default line's)")
    add("--dry-run", action="store_true", help="only show what would change")


def run(arguments: Namespace) -> Outcome:
    project = Project.current()
    name = arguments.toolchain or project.line(project.line_name(None)).toolchain
    spec = project.toolchain(name)
    if not spec.debian or not spec.debian.lock:
        raise BadInput(
            f"Toolchain {name} names no lock.",
            f"Only a Debian root has one. Add `lock: locks/{name}.yaml` under its `debian` in fork.yaml.",
        )
    if not arguments.dry_run:
        project.require_writable()
    file = project.root / spec.debian.lock
    changes = update_lock(file, spec.debian, spec.rocm, arguments.packages, not arguments.dry_run)
    rows = [[each.name, each.old or "(none)", "->", each.new or "(none)"] for each in changes]
    state = "is up to date" if not changes else "would change" if arguments.dry_run else "has changed"
    data = {"lock": file, "changes": [each._asdict() for each in changes]}
    return Outcome(data, f"{table(rows)}\n{file} {state}.".strip())
