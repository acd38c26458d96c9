"""`torchfork init`."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

import yaml

from pipeline.cli.outcome import Outcome
from pipeline.fork.source import fetch_base
from pipeline.fork.source.choice import override_source, torch_version
from pipeline.project.fork_yaml import Source
from pipeline.project.yamlstyle import stated_keys
from pipeline.support import templating
from pipeline.support.errors import BadInput
from pipeline.support.files import write_atomically
from pipeline.support.folders import SHIPPED_PROJECT
from pipeline.support.versions import major_minor

_ALWAYS = ("suites/**/*", "templates/**/*", ".github/workflows/bot.yml", ".github/workflows/rebase.yml")
# Lines that are added to the user's own files.
_GIT_SETTINGS = {".gitattributes": "/patches/** -text", ".gitignore": "/dist/"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--source",
        help="start without patches, on a git URL or checkout, a tarball, or pytorch=VERSION/SUITE",
    )
    add("--ref", help="the tag, branch or commit of a git source")
    add("--sha256", help="the hash that a tarball must have")


def run(arguments: Namespace) -> Outcome:
    if Path("fork.yaml").exists():
        raise BadInput("There is a fork.yaml here already.", "Go on with it, or run this in another folder.")
    if not arguments.source and (arguments.ref or arguments.sha256):
        raise BadInput("--ref and --sha256 describe a source.", "Add --source.")
    files = _shipped(*_ALWAYS, *([] if arguments.source else ["patches/**/*", "locks/*"]))
    # Last, so that an interrupted run can be repeated.
    files |= {Path("fork.yaml"): _own_line(arguments)} if arguments.source else _shipped("fork.yaml")
    if taken := [
        str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content
    ]:
        raise BadInput(f"These would be overwritten: {', '.join(taken)}.", "Move them away, or go elsewhere.")
    for name, line in _GIT_SETTINGS.items():
        had = Path(name).read_bytes() if Path(name).exists() else b""
        if line.encode() not in had.splitlines():
            write_atomically(Path(name), had + b"\n" * (had[-1:] not in b"\n") + f"{line}\n".encode())
    for path, content in files.items():
        write_atomically(path, content)
    text = f"Wrote {len(files)} files. Next: `torchfork status`, `torchfork edit` or `torchfork build`."
    return Outcome({"files": list(files)}, text)


def _shipped(*patterns: str) -> dict[Path, bytes]:
    found = sorted(file for pattern in patterns for file in SHIPPED_PROJECT.glob(pattern) if file.is_file())
    return {file.relative_to(SHIPPED_PROJECT): file.read_bytes() for file in found if file.suffix != ".pyc"}


def _own_line(arguments: Namespace) -> bytes:
    source = override_source(Source(git="-", ref="HEAD"), arguments.source, arguments.ref, arguments.sha256)
    base = fetch_base(source, Path.cwd())
    if not (torch := torch_version(base)):
        raise BadInput(f"{arguments.source} has no version.txt.", "Give the source of PyTorch.")
    name = major_minor(torch)
    lines = {name: {"torch": torch, "revision": 1, "source": stated_keys(base.source)}}
    suites = re.search(r"(?ms)^suites:\n.*?\n\n", (SHIPPED_PROJECT / "fork.yaml").read_text(encoding="utf-8"))
    return templating.render(
        "fork.yaml.j2", lines=yaml.safe_dump({"lines": lines}, sort_keys=False), suites=suites and suites[0]
    ).encode()
