"""`torchfork format-patch`: patches as upstream would get them, on its own code and with no mark of ours."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.fork.selection import patch_name
from pipeline.fork.series import make_fork
from pipeline.maintain.forks import Layer
from pipeline.patching.land.render import landing_text
from pipeline.patching.patchfile.writer import safe_for_git_am
from pipeline.patching.resolve.series import land_or_resolve
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, Conflict, unknown_name
from pipeline.support.files import write_atomically


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="NAME", help="a set, or SET/PATCH")
    parser.add_argument("--line", help="whose base to write them for (default: default_line in fork.yaml)")
    parser.add_argument("--output", type=Path, metavar="FILE", help="a mailbox to write (default: print it)")


def run(arguments: Namespace) -> Outcome:
    project = Project.current(arguments.line)
    fork = make_fork(project, project.line_name(arguments.line))
    fork.require_commit()
    landed = {patch_name(each.name) for each in fork.patches if each.commit}
    known = dict.fromkeys(
        name for each in fork.series if each.name in landed for name in (each.set_name, each.name)
    )
    for name in set(arguments.names) - known.keys():
        raise unknown_name(f"set or patch of line {fork.line_name}", name, known)
    chosen = [
        each
        for each in fork.series
        if each.name in landed and {each.name, each.set_name} & set(arguments.names)
    ]
    layer, *others = {Layer(each.entry.submodule.rstrip("/"), each.entry.after_hipify) for each in chosen}
    if others or layer.after_hipify:
        raise BadInput(
            "These patches are not all for one of upstream's repositories.",
            "Name those of one, and none that follows hipify.",
        )
    base = layer.base(fork)
    changes = (change for each in chosen for change in fork.changes_of(each.name))
    landing = land_or_resolve(
        fork.repo, base, [replace(each, message=safe_for_git_am(each.message)) for each in changes]
    )
    if landing.commit is None:
        raise Conflict(landing_text(landing, "upstream's code"), "Name the patches that these build on too.")
    mailbox = fork.repo.run(
        "format-patch", "--stdout", "--no-signature", f"--base={base}", f"{base}..{landing.commit}"
    )
    data = {"patches": [each.name for each in chosen], "base": base, "file": arguments.output}
    if not arguments.output:
        return Outcome(data | {"mailbox": mailbox.decode(errors="surrogateescape")}, "", exact=mailbox)
    write_atomically(arguments.output, mailbox)
    return Outcome(data, f"Wrote {arguments.output}")
