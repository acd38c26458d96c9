"""A line's newest upstream. A line stays on its minor version: 2.6 moves to 2.6.1, never to 2.7."""

from collections.abc import Iterable
from pathlib import Path

from packaging.version import InvalidVersion, Version

from pipeline.fork.source import shared_repository
from pipeline.project.fork_yaml import Source
from pipeline.support.process import run
from pipeline.support.remote import Remote, locate
from pipeline.support.versions import dotted_number, major_minor


class NothingToFollow(Exception):
    """Its argument says why, as the end of a sentence."""


def newest_upstream(source: Source, root: Path) -> str | None:
    """What to give `rebase --onto`; None where the source is the newest already."""
    if source.tarball:
        raise NothingToFollow("a tarball does not say what comes after it")
    if source.debian:
        from pipeline.fork.source.apt import debian_versions

        package, _, current = source.debian.partition("=")
        newer = newest_package(current, debian_versions(source))
        return f"{package}={newer}" if newer else None
    refs = Remote(shared_repository(), locate(source.git, root)).refs(heads=True, tags=True, refs=True)
    tags = [ref.removeprefix("refs/tags/") for ref in refs if ref.startswith("refs/tags/")]
    if source.ref in tags and _release(source.ref):
        return newest_tag(source.ref, tags)
    if source.ref == "HEAD" or f"refs/heads/{source.ref}" in refs:
        return source.ref
    raise NothingToFollow("it is pinned; name its branch under bot.follow in fork.yaml")


def newest_tag(current: str, tags: Iterable[str]) -> str | None:
    """A release candidate is followed by later candidates, a release only by releases."""
    now = _release(current)
    later = {
        version: tag
        for tag in tags
        if (version := _release(tag)) and now and version > now and version.release[:2] == now.release[:2]
        if now.is_prerelease or not version.is_prerelease
    }
    return later[max(later)] if later else None


def newest_package(current: str, versions: Iterable[str]) -> str | None:
    best = current
    for version in versions:
        later = run(["dpkg", "--compare-versions", version, "gt", best], check=False).code == 0
        if later and major_minor(dotted_number(version)) == major_minor(dotted_number(current)):
            best = version
    return None if best == current else best


def _release(tag: str) -> Version | None:
    try:
        version = Version(tag)
    except InvalidVersion:
        return None
    return None if version.local else version
