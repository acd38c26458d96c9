"""`torchfork init`."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

import yaml

from pipeline.cli.outcome import Outcome
from pipeline.fork.source import fetch_base
from pipeline.fork.source.choice import override_source, torch_version
from pipeline.maintain.adopt.branch import adopt
from pipeline.maintain.adopt.store import check_destination
from pipeline.project.fork_yaml import Source
from pipeline.project.loading import Project
from pipeline.project.yamlstyle import stated_keys
from pipeline.project.yamltext import YamlText
from pipeline.support import templating
from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput
from pipeline.support.files import write_atomically
from pipeline.support.folders import SHIPPED_PROJECT, scratch_folder
from pipeline.support.privacy import portable_location, without_secrets
from pipeline.support.versions import major_minor

_WORKFLOWS = ("bot", "rebase", "review", "review-comment")
_ALWAYS = (
    "advisories/*",
    "suites/**/*",
    "templates/**/*",
    *(f".github/workflows/{name}.yml" for name in _WORKFLOWS),
)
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
    add("--branch", help="an existing fork in that git source: its commits since --ref become a set")
    add("--into", default="local", metavar="SET", help="the name of that set (default: %(default)s)")
    add("--torch", metavar="VERSION", help="the base's version (default: what its version.txt states)")


def run(arguments: Namespace) -> Outcome:
    if Path("fork.yaml").exists():
        raise BadInput("There is a fork.yaml here already.", "Go on with it, or run this in another folder.")
    if not arguments.source and (arguments.ref or arguments.sha256 or arguments.branch or arguments.torch):
        raise BadInput("--ref, --sha256, --branch and --torch describe a source.", "Add --source.")
    if arguments.branch and not arguments.ref:
        raise BadInput("--branch needs the upstream commit that it starts from.", "Add --ref TAG.")
    files = _shipped(*_ALWAYS)
    files |= _own_project(arguments) if arguments.source else _shipped("patches/**/*", "locks/*", "fork.yaml")
    files[Path("fork.yaml")] = files.pop(
        Path("fork.yaml")
    )  # last, so that an interrupted run can be repeated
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


def _own_project(arguments: Namespace) -> dict[Path, bytes]:
    """It is made aside, so that a failure leaves nothing in the user's folder."""
    with scratch_folder("init") as folder:
        write_atomically(folder / "fork.yaml", _own_line(arguments))
        project = Project.load(folder)
        if arguments.branch:
            check_destination(project, arguments.into)
            count = adopt(project, arguments.branch, arguments.into)
            say(f"The fork has {count} patches, and the very tree of {arguments.branch}")
        files = {file.relative_to(folder): file.read_bytes() for file in sorted(folder.glob("patches/*/*"))}
        return files | {Path("fork.yaml"): _with_portable_source(folder / "fork.yaml", project)}


def _with_portable_source(file: Path, project: Project) -> bytes:
    """The file is there to be committed."""
    name = project.line_name(None)
    source, text = project.line(name).source, YamlText(file.read_bytes(), file.name)
    for key, location in {"git": source.git, "tarball": source.tarball}.items():
        if location:
            text.set(("lines", name, "source"), key, portable_location(location, Path.cwd()))
        if without_secrets(location) != location:
            warn(
                "fork.yaml has the address without its secret. Put a password into ~/.netrc or git's helper."
            )
    return text.encode()


def _own_line(arguments: Namespace) -> bytes:
    source = override_source(Source(git="-", ref="HEAD"), arguments.source, arguments.ref, arguments.sha256)
    base = fetch_base(source, Path.cwd())
    if not (torch := arguments.torch or torch_version(base)):
        raise BadInput(f"{arguments.source} has no version.txt.", "Give its version with --torch.")
    name = major_minor(torch) or "main"
    lines = {name: {"torch": torch, "revision": 1, "source": stated_keys(base.source)}}
    shipped = (SHIPPED_PROJECT / "fork.yaml").read_text(encoding="utf-8")
    suites = "".join(re.findall(r"(?ms)^(?:suites|devices):\n.*?\n\n", shipped))
    return templating.render(
        "fork.yaml.j2", lines=yaml.safe_dump({"lines": lines}, sort_keys=False), suites=suites
    ).encode()
