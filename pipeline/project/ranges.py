"""Dividing a patch's range, so that one line can have another file than the rest, or none."""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace
from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from pipeline.project.fork_yaml import Line
from pipeline.project.sets import PatchEntry, SourceKind, in_range
from pipeline.support.versions import major_minor

_KINDS: tuple[SourceKind, ...] = get_args(SourceKind)


def release(line: Line) -> Version:
    return Version(Version(line.torch).base_version)


def minor(version: Version) -> str:
    return major_minor(f"{version}.0")


def are_twins(one: Line, other: Line) -> bool:
    """Whether no entry of a set can tell the two lines apart."""
    return release(one) == release(other) and one.source.kind == other.source.kind


def is_for(entry: PatchEntry, line: Line) -> bool:
    return in_range(line.torch, entry.torch) and line.source.kind in (entry.sources or _KINDS)


def is_superseded(entry: PatchEntry, line: Line) -> bool:
    return bool(entry.superseded) and in_range(line.torch, entry.superseded)


def takes(line: Line, entry: PatchEntry) -> bool:
    return is_for(entry, line) and not is_superseded(entry, line) and not entry.disabled


def divide(entry: PatchEntry, ours: Line, others: Sequence[Line]) -> tuple[PatchEntry, list[PatchEntry]]:
    """An entry for `ours`, and entries for the rest of the range. `others` holds no twin of `ours`."""
    version = release(ours)
    inside, outside = _cut(version, {release(line) for line in others} - {version})
    mine = replace(entry, torch=intersect(entry.torch, inside))
    rest = [replace(entry, torch=intersect(entry.torch, outside))] if outside else []
    if any(release(line) == version for line in others):
        kinds = tuple(kind for kind in entry.sources or _KINDS if kind != ours.source.kind)
        return replace(mine, sources=(ours.source.kind,)), [*rest, replace(mine, sources=kinds)]
    return mine, rest


def superseded_from(entry: PatchEntry, ours: Line, others: Sequence[Line]) -> str:
    """The `superseded` range that takes in `ours` and changes nothing for `others`."""
    version = release(ours)
    needing = sorted({release(line) for line in others if takes(line, entry)})
    start = str(version) if version.micro else minor(version)
    earlier = [release(line) for line in others if is_superseded(entry, line) and release(line) < version]
    start = min([start, *map(str, earlier)], key=Version)
    return ",".join([f">={start}", *(f"!={other}" for other in needing if other >= Version(start))])


def is_pinned(entry: PatchEntry, line: Line) -> bool:
    """Whether the range only names the release that the patch was made for, as `==2.6.*` does."""
    version = release(line)
    before = f"{version.major}.{version.minor - 1}.99" if version.minor else f"{max(version.major - 1, 0)}.99"
    after = (f"{version.major}.{version.minor + 1}", f"{version.major + 1}.0")
    return not any(in_range(other, entry.torch) for other in (before, *after))


def intersect(*ranges: str) -> str:
    """All of the ranges together, without the bounds that a tighter one makes idle."""
    parts = {part for text in ranges for part in SpecifierSet(text)}
    lower = sorted((part for part in parts if part.operator == ">="), key=_bound)[-1:]
    upper = sorted((part for part in parts if part.operator == "<"), key=_bound)[:1]
    rest = sorted(str(part) for part in parts if part.operator not in (">=", "<"))
    return ",".join([*map(str, lower + upper), *rest])


def _bound(part: Specifier) -> Version:
    return Version(part.version)


def _start(version: Version, below: Sequence[Version]) -> str:
    """Where the range of `version` begins: at its minor release, unless one of `below` shares that."""
    return str(version) if minor(version) in map(minor, below) else minor(version)


def _cut(version: Version, others: set[Version]) -> tuple[str, str]:
    """A range that holds `version` and none of `others`, and its complement ("" where that is empty)."""
    below, above = [v for v in others if v < version], [v for v in others if v > version]
    if below and above:
        only = str(version) if minor(version) in map(minor, others) else f"{minor(version)}.*"
        return f"=={only}", f"!={only}"
    if below:
        return f">={_start(version, below)}", f"<{_start(version, below)}"
    if above:
        return f"<{_start(min(above), [version])}", f">={_start(min(above), [version])}"
    return "", ""
