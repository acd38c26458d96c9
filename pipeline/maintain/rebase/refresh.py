"""Bringing the sets in line with a rebased fork: ranges, retired patches and rewritten files."""

from collections.abc import Collection, Mapping
from itertools import pairwise

from msgspec.structs import replace

from pipeline.fork.series import make_fork
from pipeline.fork.source import is_at_hand
from pipeline.maintain.forks import Forks, by_patch, content_of
from pipeline.maintain.rebase.replay import ReplayedSeries
from pipeline.maintain.variants import Edit, make_edits, split
from pipeline.patching.land.results import UPSTREAM_HAS_IT, PatchResult, Status, Step
from pipeline.patching.patchfile.writer import format_patches
from pipeline.project.draft import Draft, Slot
from pipeline.project.fork_yaml import Line
from pipeline.project.ranges import (
    are_twins,
    divide,
    intersect,
    is_for,
    is_pinned,
    is_superseded,
    minor,
    release,
    still_needed,
    superseded_from,
    takes,
)
from pipeline.project.sets import OR
from pipeline.support.errors import BadInput


def move_pins(draft: Draft, line_name: str, old: Line, skipped: Collection[str]) -> None:
    """A patch that is only for the line's old release goes along, as the other lines allow."""
    new = draft.lines[line_name]
    others = [line for name, line in draft.lines.items() if name != line_name]
    if release(new) in map(release, others):  # that line's patches are this version's
        return
    shared = minor(release(new)) in (minor(release(line)) for line in others)
    versions = f"=={release(new)}" if shared else f"=={minor(release(new))}.*"
    for slots in draft.slots.values():
        # One that is superseded on both bases goes along too, so that it is tried again on each.
        ending = [slot for slot in slots if is_superseded(slot.entry, new) and takes(old, slot.entry)]
        settled = {slot.name for slot in slots if is_for(slot.entry, new) or slot in ending}
        for slot in [slot for slot in slots if slot.name not in skipped]:
            moved = replace(slot.entry, torch=versions)
            if slot.name in settled or not (
                is_for(slot.entry, old) and is_pinned(slot.entry, old) and is_for(moved, new)
            ):
                continue
            settled.add(slot.name)
            if kept := still_needed(slot.entry, old, others):
                split(draft, slot, moved, [replace(slot.entry, torch=kept)])
            else:
                slot.entry = moved


def refresh(
    forks: Forks, line_name: str, old: Line, replayed: ReplayedSeries, reasons: Mapping[str, str]
) -> None:
    draft, results = forks.draft, by_patch(replayed.fork)
    others = draft.other_lines(line_name)
    outdated: list[tuple[Slot, dict[str, str]]] = []
    for name, slot in forks.slots(replayed.fork).items():
        landed = results[name]
        if all(map(_is_upstream_for_sure, landed)):
            by_history = (commit for each in landed if each.choice for commit in each.upstream_commits[:1])
            _retire(
                draft, line_name, slot, "; ".join(f"{each.id[:12]} {each.subject}" for each in by_history)
            )
        elif not any(each.commit for each in landed):
            reason = next((reasons[each.name] for each in landed if each.name in reasons), "")
            _leave_out(draft, line_name, old, slot, reason)
        elif not all(each.status == Status.APPLIED and each.portable for each in landed):
            outdated.append(
                (slot, {each.commit: replayed.bases[each.name] for each in landed if each.commit})
            )
    files = format_patches(replayed.fork.repo, {k: v for _, each in outdated for k, v in each.items()})
    edits = [Edit(slot, b"".join(files[commit] for commit in bases)) for slot, bases in outdated]
    if edits:
        untried = {name for name, line in others.items() if not is_at_hand(line.source, draft.project.root)}
        for edit in edits:
            edit.apart |= untried
        make_edits(draft, line_name, edits, lambda name: _patches_that_stop(forks, name))
    for slots in draft.slots.values():
        _join_repeats(slots)


def _is_upstream_for_sure(result: PatchResult) -> bool:
    return result.status == Status.UPSTREAMED and (
        result.step != Step.SUGGESTED or result.choice == UPSTREAM_HAS_IT
    )


def _join_repeats(slots: list[Slot]) -> None:
    """A new entry that only repeats the one above it for other versions becomes part of that one."""
    for above, slot in reversed(list(pairwise(slots))):
        ranges = above.entry.torch, slot.entry.torch
        if slot.was is None and all(ranges) and replace(slot.entry, torch=ranges[0]) == above.entry:
            above.entry = replace(above.entry, torch=OR.join(ranges))
            slots.remove(slot)


def _patches_that_stop(forks: Forks, line_name: str) -> list[str] | None:
    """Another line shares a refreshed file only if it gets the very same code from it."""
    fork = forks.make(line_name)
    if fork.commit and content_of(fork) == content_of(
        make_fork(forks.draft.project, line_name, base=fork.base)
    ):
        return None
    return [each.name for each in fork.landing.conflicts]


def _retire(draft: Draft, line_name: str, slot: Slot, reason: str) -> None:
    ours, others = draft.lines[line_name], list(draft.other_lines(line_name).values())
    alike = [line for line in others if takes(line, slot.entry) and release(line) == release(ours)]
    if any(are_twins(ours, line) for line in alike):
        return  # no range can part them; landing finds the patch upstream each time
    if alike:
        slot = split(draft, slot, *divide(slot.entry, ours, alike))
    slot.entry = replace(
        slot.entry, superseded=superseded_from(slot.entry, ours, others), superseded_by=reason
    )


def _leave_out(draft: Draft, line_name: str, old: Line, slot: Slot, reason: str) -> None:
    """The file stays, for the versions on the other side of the cut. With a reason, so does its entry."""
    ours = draft.lines[line_name]
    others = {name: line for name, line in draft.other_lines(line_name).items() if takes(line, slot.entry)}
    for name, line in others.items():
        if are_twins(ours, line):
            raise BadInput(
                f"{slot.name} cannot be left out of line {line_name} alone: {name} has the same version.",
                "Resolve the conflict instead, or start again with another --torch VERSION.",
            )
    keeping = [*others.values(), *([] if reason or release(old) == release(ours) else [old])]
    mine, rest = divide(slot.entry, ours, keeping)
    if reason:
        (split(draft, slot, mine, rest) if rest else slot).entry = replace(mine, disabled=reason)
        return
    rest = rest or [replace(slot.entry, torch=intersect(slot.entry.torch, f"!={release(ours)}"))]
    draft.slots[slot.set].remove(split(draft, slot, mine, rest))
