"""Changing one line's patches while every other line keeps working.

An edit is shared with the other lines where they can take it. The rest keep the old file, as a variant.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from pipeline.fork.selection import patch_name
from pipeline.project.draft import Draft, Slot
from pipeline.project.fork_yaml import Line
from pipeline.project.ranges import are_twins, divide, minor, release, takes
from pipeline.project.sets import PatchEntry
from pipeline.support.errors import BadInput


@dataclass(eq=False)
class Edit:
    """New content for a slot, or None to drop it. A slot that is in no set yet is added `before` another."""

    slot: Slot
    content: bytes | None
    before: Slot | None = None
    apart: set[str] = field(default_factory=set)  # the lines that it must not reach
    reason: str = ""  # with it, a slot that is dropped stays, as disabled


# Given another line's name: None if it works with the draft, else the names of the changes that stop it.
LineTrouble = Callable[[str], Collection[str] | None]


def make_edits(
    draft: Draft,
    line_name: str,
    edits: Sequence[Edit],
    trial: LineTrouble,
    reorder: Callable[[], None] | None = None,
) -> None:
    others = draft.other_lines(line_name)
    before = {name: draft.inputs(line) for name, line in others.items()}
    for edit in edits:
        if edit.content is None:  # nobody asked to drop it from the others
            edit.apart |= _takers(edit, others)
    if reorder:
        reorder()
    go_back = draft.checkpoint()
    while True:
        for edit in edits:
            _make(draft, line_name, edit, others)
        reached = (name for name, line in others.items() if draft.inputs(line) != before[name])
        failure = next(((name, stops) for name in reached if (stops := trial(name)) is not None), None)
        if failure is None:
            return
        go_back()
        name, stops = failure
        shared = [edit for edit in edits if name in _takers(edit, others) - edit.apart]
        if not shared:
            raise _inseparable(line_name, name, "the series")
        for edit in [edit for edit in shared if edit.slot.name in map(patch_name, stops)] or shared:
            edit.apart.add(name)


def _takers(edit: Edit, others: dict[str, Line]) -> set[str]:
    return {name for name, line in others.items() if takes(line, edit.slot.entry)}


def _make(draft: Draft, line_name: str, edit: Edit, others: dict[str, Line]) -> None:
    slot, slots, ours = edit.slot, draft.slots[edit.slot.set], draft.lines[line_name]
    apart = sorted(edit.apart & _takers(edit, others))
    for name in apart:
        if are_twins(ours, others[name]):
            raise _inseparable(line_name, name, slot.name)
    mine, rest = divide(slot.entry, ours, [others[name] for name in apart])
    if slot not in slots:
        file = draft.free_file(slot.set, slot.entry.label)
        slots.insert(
            slots.index(edit.before) if edit.before else len(slots),
            added := Slot(slot.set, replace(mine, file=file)),
        )
        draft.put(added.path, edit.content)
        return
    if rest:
        slot = split(draft, slot, mine, rest)
    if edit.content is None and edit.reason:
        slot.entry = replace(slot.entry, disabled=edit.reason)
        return
    alone = not any(other.entry.file == slot.entry.file and other is not slot for other in slots)
    if edit.content is None:
        slots.remove(slot)
    elif not alone:
        stem = re.sub(r"[^\w.+-]+", "-", f"{slot.entry.label}-{minor(release(ours))}")
        slot.entry = replace(slot.entry, file=draft.free_file(slot.set, stem), name=slot.entry.label)
    if alone or edit.content is not None:
        draft.put(slot.path, edit.content)


def split(draft: Draft, slot: Slot, mine: PatchEntry, rest: Sequence[PatchEntry]) -> Slot:
    """`slot` keeps the rest of its range. The slot returned, just below it, is for `mine`."""
    slots = draft.slots[slot.set]
    slot.entry = rest[0]
    added = [Slot(slot.set, entry) for entry in (*rest[1:], mine)]
    at = slots.index(slot) + 1
    slots[at:at] = added
    return added[-1]


def _inseparable(ours: str, other: str, what: str) -> BadInput:
    return BadInput(
        f"This change to {what} is not for line {other}, which set.yaml cannot tell from line {ours}.",
        "Keep the order of patches that both use, or give them different versions (`rebase --torch`).",
    )
