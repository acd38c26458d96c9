"""`torchfork clean`."""

import shutil
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

from pipeline.cli.outcome import Outcome
from pipeline.support.console import size, table
from pipeline.support.errors import MachineLacks, unknown_name
from pipeline.support.folders import home, using_home
from pipeline.support.machine import disk_used

_KINDS = {
    "builds": "the next build compiles from the start",
    "bisect": "the trees that `bisect` tested in",
    "tries": "the trees that --try ran its command in",
    "ccache": "the compiler cache",
    "runtimes": "the next build cuts ROCm down again",
    "bytecode": "Python compiles the tested packages again",
    "checks": "the checks run again",
    "toolchains": "provisioned again, from the downloads",
    "tmp": "unpacked packages for tests, and what interrupted runs have left",
    "downloads": "Debian may no longer have these packages",
    "repos": "sources are fetched again; export your edits first",
    "results": "`release` needs these",
}
_CANNOT_BE_MADE_AGAIN = ("downloads", "repos", "results")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help="to delete: a row of the table that this prints"
    )
    parser.add_argument("--all", action="store_true", help=f"all but {', '.join(_CANNOT_BE_MADE_AGAIN)}")


def run(arguments: Namespace) -> Outcome:
    parts = {kind: home(kind) for kind in _KINDS}
    parts |= {
        f"{kind}/{each.name}": each for kind in ("builds", "toolchains") for each in home(kind).glob("*")
    }
    names = [
        *arguments.parts,
        *(kind for kind in _KINDS if arguments.all and kind not in _CANNOT_BE_MADE_AGAIN),
    ]
    for name in names:
        if name not in parts:
            raise unknown_name("part", name, parts)
    freed = _delete([parts[name] for name in names]) if names else 0
    sizes = {name: disk_used(folder) for name, folder in sorted(parts.items()) if folder.exists()}
    rows = [[name, size(used), _KINDS.get(name, "")] for name, used in sizes.items()]
    lines = [f"{home()} holds{':' if rows else ' nothing.'}", *([table(rows, "  ")] if rows else [])]
    lines.append(f"Freed {size(freed)}." if names else "Nothing was deleted; name a part, or give --all.")
    return Outcome({"home": home(), "bytes": sizes, "freed": freed}, "\n".join(lines))


def _delete(folders: list[Path]) -> int:
    freed, trash = 0, home("trash")
    with ExitStack() as locks:
        try:
            locks.enter_context(using_home(alone=True))
        except BlockingIOError:
            raise MachineLacks(f"Another run holds {home()}.", "Wait for it, or stop it.") from None
        for folder in folders:
            shutil.rmtree(trash, ignore_errors=True)
            if folder.exists():
                freed += disk_used(folder)
                folder.rename(trash)  # so that a kill leaves no half of a toolchain that looks whole
                shutil.rmtree(trash)
    return freed
