"""What `--onto` names: another line, a tarball, a Debian version or a git ref."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from pipeline.fork.source import Base, fetch_base
from pipeline.fork.source.choice import override_source, torch_version
from pipeline.project.document import Section
from pipeline.project.fork_yaml import Name, Source
from pipeline.project.loading import TORCH, Project
from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput, MachineLacks, unknown_name
from pipeline.support.privacy import portable_location
from pipeline.support.remote import Remote

_LOCATION = re.compile(r"\.(tar(\.\w+)?|tgz|txz|tbz2?)(\?.*)?$|^[a-z0-9][a-z0-9+.-]+=")
_DEBIAN_VERSION = re.compile(r"\d[\w.+:~-]*-[\w.+~]+(/[a-z-]+)?")
_VERSION_IN_NAME = re.compile(r"(?:^|[v=_/-])(\d+\.\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Request:
    line: str | None
    onto: str | None  # None: the line's own source
    source: str | None = None  # the repository that has the git ref
    sha256: str | None = None
    torch: str | None = None
    new_line: str | None = None


class Move(Section, frozen=True):
    """A line, and where it goes. `new_line` is its own name unless it is to be copied."""

    line: str
    new_line: str
    torch: str
    source: Source


def find_move(project: Project, request: Request) -> Move:
    name = project.line_name(request.line)
    _check_names(project, request)
    names_a_line = request.onto in project.config.lines and not _is_its_own_branch(
        project, name, request.onto
    )
    if not request.source and (request.onto is None or names_a_line):
        other = project.line(request.onto or name)
        return Move(name, request.new_line or name, request.torch or other.torch, other.source)
    current = project.line(name)
    base = fetch_base(_source_of(project, current.source, request), project.root)
    torch = request.torch or torch_version(base) or _version_in_name(base.source, current.torch)
    if not torch:
        warn(f"The new source does not state its version; keeping {current.torch}. --torch sets another.")
    source = _to_record(base, current.source, project.root)
    return Move(name, request.new_line or name, torch or current.torch, source)


def _is_its_own_branch(project: Project, line: str, onto: str | None) -> bool:
    """Whether the line is named like a branch of its upstream, which is then what `onto` means."""
    source = project.line(line).source
    if onto != line or not source.git:
        return False
    base = fetch_base(source, project.root)
    return bool(Remote(base.repo, base.location).refs(f"refs/heads/{line}"))


def _check_names(project: Project, request: Request) -> None:
    try:
        Version(request.torch or "0")
    except InvalidVersion:
        raise BadInput(f"{request.torch!r} is not a version.", "Give one such as 2.7.0.") from None
    if request.new_line in project.config.lines:
        raise BadInput(f"There is a line {request.new_line} already.", "Choose another name.")
    if request.new_line and project.package != TORCH:
        possible = list(map(project.own_line_name, project.whole.lines))
        if request.new_line not in possible:
            raise unknown_name(f"line for {project.package}", request.new_line, possible)
    try:
        msgspec.convert(request.new_line, Name | None)
    except msgspec.ValidationError:
        raise BadInput(
            f"{request.new_line!r} cannot be the name of a line.", "Use one such as 2.7."
        ) from None


def _source_of(project: Project, current: Source, request: Request) -> Source:
    onto = request.onto
    if request.source or onto is None:
        return override_source(current, request.source, onto, request.sha256)
    if current.debian and _DEBIAN_VERSION.fullmatch(onto) and not _LOCATION.search(onto):
        onto = f"{current.debian.partition('=')[0]}={onto}"
    if _LOCATION.search(onto):
        return override_source(current, onto, None, request.sha256)
    known = {line.source.git: line.source for line in project.config.lines.values() if line.source.git}
    if not current.git and len(known) != 1:
        raise BadInput(
            f"{onto!r} is no line, tarball or Debian version, and this line has no git source to look in.",
            f"For a git ref add --source URL-OR-CHECKOUT. The lines are: {', '.join(project.config.lines)}.",
        )
    return override_source(current if current.git else known.popitem()[1], None, onto, request.sha256)


def _version_in_name(source: Source, current: str) -> str | None:
    found = _VERSION_IN_NAME.search(source.ref or source.debian or source.tarball.rpartition("/")[2])
    if found and current.startswith(f"{found[1]}."):  # release/2.6 does not say that 2.6.1 is now 2.6.0
        return current
    return found[1] if found else None


def _to_record(base: Base, current: Source, root: Path) -> Source:
    """The source for fork.yaml: pinned, without passwords, and with paths that move with the project."""
    source = base.source
    if source.git and source != current and not _is_tag(base):
        if source.ref != base.commit:
            say(f"{source.ref} can move, so the line is pinned to its commit, {base.commit[:12]}")
        source = replace(source, ref=base.commit)
    git = source.git if source.git == current.git else portable_location(source.git, root)
    return replace(source, git=git, tarball=portable_location(source.tarball, root))


def _is_tag(base: Base) -> bool:
    tag = f"refs/tags/{base.source.ref.removeprefix('refs/tags/')}"
    try:
        return bool(Remote(base.repo, base.location).refs(tag))
    except MachineLacks:  # the commit id is right in any case
        return False
