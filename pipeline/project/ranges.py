"""Dividing a patch's range, so that one line can have another file than the rest, or none."""

from collections.abc import Sequence
from itertools import product
from typing import get_args

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pipeline.project.fork_yaml import Line
from pipeline.project.sets import OR, PatchEntry, SourceKind, in_range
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
    rest = [each for each in rest if _members(each.torch, each.torch.replace(OR, ","))]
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
    own = [part for part in entry.torch.split(OR) if in_range(line.torch, part)]
    return not any(in_range(other, part) for part in own for other in (before, *after))


def still_needed(entry: PatchEntry, leaving: Line, others: Sequence[Line]) -> str:
    """A pinned entry's range without the alternative that only `leaving` had use for."""
    users = [line.torch for line in others if is_for(entry, line)]
    return OR.join(
        part
        for part in entry.torch.split(OR)
        if not in_range(leaving.torch, part) or any(in_range(torch, part) for torch in users)
    )


def intersect(*ranges: str) -> str:
    """All of the ranges together, without the alternatives and bounds that make no difference."""
    combined = [_shortened(",".join(parts)) for parts in product(*(text.split(OR) for text in ranges))]
    return OR.join([part for part in combined if _members(part, part)] or combined[:1])


def _shortened(text: str) -> str:
    order = {">=": 0, "<": 1}
    parts = sorted(SpecifierSet(text), key=lambda part: (order.get(part.operator, 2), str(part)))
    kept = list(dict.fromkeys(map(str, parts)))
    for part in list(kept):
        others = [other for other in kept if other != part]
        if _members(",".join(others), text) == _members(text, text):
            kept = others
    return ",".join(kept)


def _members(text: str, bounds: str) -> list[str]:
    """The versions in a range, of those at and around each bound. No others can tell ranges apart."""
    samples = ["0", "999"]
    for part in SpecifierSet(bounds):
        major, middle, last = (*Version(part.version.removesuffix(".*")).release, 0, 0)[:3]
        samples += [f"{major}.{middle}.{micro}" for micro in (0, last, last + 1, 999)]
        samples += [f"{major}.{middle + 1}", f"{major}.999", f"{major + 1}"]
    return [version for version in samples if in_range(version, text)]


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
