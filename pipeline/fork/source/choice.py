"""A source as it is typed on the command line, and the torch version that it turns out to hold."""

import re
from pathlib import Path

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from pipeline.fork.source import Base
from pipeline.project.fork_yaml import Source
from pipeline.support.errors import BadInput
from pipeline.support.remote import locate

_TARBALL = re.compile(r"\.(tar(\.\w+)?|tgz|txz|tbz2?)(\?.*)?$")
_DEBIAN = re.compile(r"(?P<package>[a-z0-9][a-z0-9+.-]+=[^/]+)(/(?P<suite>[a-z-]+))?")


def override_source(
    current: Source, location: str | None, ref: str | None, sha256: str | None = None
) -> Source:
    """`location` is a git URL or checkout, a tarball, or `package=version[/suite]`."""
    if sha256 and not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise BadInput(f"{sha256!r} is not a sha256.", "Give the 64 digits that sha256sum prints.")
    try:
        chosen = _parse(location, current) if location else current
    except ValueError as error:
        raise BadInput(f"--source {location}: {error}.", "Give it as pytorch=VERSION/SUITE.") from error
    if ref and not chosen.git:
        raise BadInput(f"--ref needs a git source, not a {chosen.kind} one.", "Add --source URL-OR-CHECKOUT.")
    if sha256 and chosen.git:
        raise BadInput("--sha256 does not go with a git source.", "Pin it with --ref COMMIT.")
    return replace(chosen, ref=ref or chosen.ref, sha256=sha256 or chosen.sha256)


def _parse(location: str, current: Source) -> Source:
    if (debian := _DEBIAN.fullmatch(location)) and not Path(location).exists():
        suite = debian["suite"] or current.suite
        return Source(debian=debian["package"], suite=suite, upstream_only=current.upstream_only)
    location = locate(location, Path.cwd())
    if _TARBALL.search(location) and not Path(location).is_dir():
        return Source(tarball=location)
    return Source(git=location, ref=current.ref or "HEAD")


def torch_version(base: Base) -> str | None:
    """What a base says it is. A release's tag or package knows better than version.txt, which lags."""
    try:
        stated = Version((base.repo.read(f"{base.commit}:version.txt") or b"").decode(errors="replace"))
    except InvalidVersion:
        return None
    named = re.search(
        rf"(?:^v|=){stated.major}\.{stated.minor}\.(\d+)", base.source.ref or base.source.debian
    )
    return f"{stated.major}.{stated.minor}.{named[1]}" if named else stated.base_version
