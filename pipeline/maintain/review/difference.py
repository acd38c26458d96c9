"""What differs between two sides: the base, the patched source, checks, settings and kernels."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from pipeline.checks.declared import declared_checks
from pipeline.fork.source import shared_repository
from pipeline.maintain.review.interdiff import source_diff
from pipeline.maintain.review.sides import Side
from pipeline.wheel.gpu_archs import GpuArch
from pipeline.wheel.kernels import Comparison, KernelChange, compare, files_of_wheels

Kind = Literal["added", "dropped", "changed"]

_WHOLE_SERIES = "(the order of the series)"
_GPU_SOURCE = re.compile(r"^(---|\+\+\+) .*\.(cu|cuh|hip|h|hpp)$", re.MULTILINE)


class Item(msgspec.Struct, frozen=True):
    name: str
    change: Kind
    reason: str = ""
    diff: str = ""


class Review(msgspec.Struct, frozen=True, kw_only=True):
    old: str
    new: str
    base: tuple[str, str] | None = None  # where it differs
    patches: tuple[Item, ...] = ()
    checks: tuple[Item, ...] = ()
    known_failures: tuple[Item, ...] = ()
    settings: tuple[Item, ...] = ()
    kernels: tuple[KernelChange, ...] = ()
    kernels_read: dict[str, int] | None = None  # None where they were not compared
    unchecked_archs: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was not compared, or only in part
    instructions: str = ""
    verification: str = ""


def review(old: Side, new: Side) -> Review:
    """All but the kernels."""
    if unknown := [side.label for side in (old, new) if side.wheel and not side.line]:
        notes = (f"{label} does not say which patches it has." for label in unknown)
        return Review(old=old.label, new=new.label, notes=tuple(notes))
    facts = {
        kind: tuple(_items(old.facts[kind], each)) for kind, each in new.facts.items() if kind in old.facts
    }
    base = (_base(old), _base(new)) if _base_differs(old, new) else None
    patches = tuple(_patches(old, new))
    blind = [each.name for each in patches if each.change == "changed" and not each.diff]
    causes = (side.no_source for side in (old, new) if any(name not in side.spans for name in blind))
    conflicts = new.fork.landing.conflicts if new.fork else ()
    return Review(
        old=old.label,
        new=new.label,
        base=base,
        patches=patches,
        checks=facts.get("checks", ()),
        known_failures=facts.get("known_failures", ()),
        settings=facts.get("settings", ()) + facts.get("wheel", ()),
        warnings=(
            *(f"{each.name} does not land on {new.label}: {each.reason}" for each in conflicts),
            *_numbers_not_raised(old, new, patches, bool(base)),
        ),
        notes=tuple(f"Patches were compared only as files, since {cause}" for cause in causes),
    )


def kernels_of_wheels(old: Side, new: Side) -> Comparison | None:
    return compare(*files_of_wheels(old.wheel, new.wheel)) if old.wheel and new.wheel else None


def with_kernels(found: Review, kernels: Comparison | None, new: Side) -> Review:
    if not kernels:
        return found
    unchecked = tuple(_unchecked_archs(found, kernels, new))
    warnings = [f"The code for {arch} changed, and no check of the change looks at it." for arch in unchecked]
    if worse := sum(each.worse for each in kernels.changes):
        warnings.insert(0, f"Kernels with a new spill or a lower occupancy: {worse}.")
    return replace(
        found,
        kernels=kernels.changes,
        kernels_read=kernels.counts,
        unchecked_archs=unchecked,
        warnings=(*warnings, *found.warnings),
        notes=(*found.notes, *kernels.notes),
    )


def _unchecked_archs(found: Review, kernels: Comparison, new: Side) -> Iterator[str]:
    """Each differing patch of GPU code needs a check of its own for the GPU."""
    if not (new.project and new.fork):
        return
    patches = [each.name for each in found.patches if _GPU_SOURCE.search(each.diff)]
    looked_at = {
        (patch, GpuArch.parse(arch).processor)
        for each in declared_checks(new.project, new.fork)
        if (how := each.check.compile or each.check.launch)
        for patch in each.patches
        for arch in how.archs
    }
    for arch in sorted({each.arch for each in kernels.changes}):
        if not patches or any((patch, GpuArch.parse(arch).processor) not in looked_at for patch in patches):
            yield arch


def _base_differs(old: Side, new: Side) -> bool:
    if old.base and new.base:
        return (old.version, old.base) != (new.version, new.base)
    return (old.version, _source_name(old)) != (new.version, _source_name(new))


def _source_name(side: Side) -> str:
    source = side.source
    return (source.ref or source.debian or source.tarball.rpartition("/")[2]) if source else ""


def _base(side: Side) -> str:
    details = ", ".join(filter(None, [_source_name(side), side.base and f"commit {side.base[:12]}"]))
    return f"{side.version} ({details})" if details else side.version or "none"


def _patches(old: Side, new: Side) -> Iterator[Item]:
    repo, found = shared_repository(), False
    for name in {**new.fates, **old.fates}:
        before, now = old.fates.get(name), new.fates.get(name)
        spans = old.spans.get(name), new.spans.get(name)
        if before and before.landed and not (now and now.landed):
            reason = f"{now.status}: {now.reason}".rstrip(": ") if now else "removed"
            is_taken = now and now.status == "upstreamed"  # the source then still has it
            item = Item(name, "dropped", reason, "" if is_taken else source_diff(repo, *spans))
        elif not (now and now.landed):
            continue
        elif not (before and before.landed):
            item = Item(name, "added", "", source_diff(repo, *spans))
        elif all(spans) and spans[0] != spans[1] and (diff := source_diff(repo, *spans)):
            item = Item(name, "changed", "", diff)
        elif not all(spans) and before.sha256 != now.sha256:
            item = Item(name, "changed", "its file differs")
        else:
            continue
        found = True
        yield item
    tips = (old.fork and old.fork.commit, new.fork and new.fork.commit)
    if (
        not found
        and old.base == new.base
        and tips[0]
        and tips[1]
        and (diff := source_diff(repo, None, (tips[0], tips[1])))
    ):
        yield Item(_WHOLE_SERIES, "changed", "", diff)


def _numbers_not_raised(old: Side, new: Side, patches: tuple[Item, ...], new_base: bool) -> Iterator[str]:
    if old.line != new.line or old.revision is None or new.revision is None:
        return
    if (patches or new_base) and old.version == new.version and old.revision == new.revision:
        yield f"The fork of line {new.line} changed, and its revision is still {new.revision}."

    def is_edit(name: str) -> bool:
        """A new base alone can drop a patch or bring one in."""
        return (
            not new_base
            or len({side.fates[name].sha256 if name in side.fates else "" for side in (old, new)}) > 1
        )

    for name in dict.fromkeys(each.name.partition("/")[0] for each in patches if is_edit(each.name)):
        if name in new.sets and old.sets.get(name) == new.sets[name]:
            yield f"The set {name} changed, and its version is still {new.sets[name]}."


def _items(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[Item]:
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        if old != new:
            change: Kind = "added" if name not in before else "dropped" if name not in now else "changed"
            yield Item(name, change, diff="\n".join(_value_diff(old, new)))


def _value_diff(old: Any, new: Any, key: str = "") -> Iterator[str]:
    """A line for each value that went or came, under its dotted key."""
    if isinstance(old or new, dict) and isinstance(new or old, dict):
        for name in {**(old or {}), **(new or {})}:
            yield from _value_diff((old or {}).get(name), (new or {}).get(name), f"{key}.{name}".lstrip("."))
    elif _are_records(old) and _are_records(new) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True), 1):
            yield from _value_diff(*pair, f"{key}.{number}".lstrip("."))
    elif old != new and (old or new):
        lines = list(unified_diff(_lines(old), _lines(new), n=0))[2:]
        yield from (line[0] + f"{key}: " * bool(key) + line[1:] for line in lines if line[0] != "@")


def _are_records(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(each, dict) for each in value)


def _lines(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple) else [] if value in (None, "") else [value]
    return [each if isinstance(each, str) else json.dumps(each) for each in items]
