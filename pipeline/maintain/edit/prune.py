"""Patch files that no line uses."""

from dataclasses import dataclass

from pipeline.checks.declared import read_checks
from pipeline.project.draft import Draft, Saved, drafting
from pipeline.project.loading import Project
from pipeline.project.ranges import is_for, is_superseded


@dataclass(frozen=True)
class Pruned:
    unused: dict[str, str]  # each file, and why no line uses it
    kept: dict[str, str]  # unused too, but a check names them
    saved: Saved


def prune(project: Project, delete: bool) -> Pruned:
    """A disabled patch counts as used: someone meant to keep it."""
    unused: dict[str, str] = {}
    kept: dict[str, str] = {}
    with drafting(project) as draft:
        for set_name in project.sets:
            _prune_set(draft, set_name, unused, kept)
        for path in unused:
            draft.put(path, None)
        return Pruned(unused, kept, draft.save(dry_run=not delete))


def _prune_set(draft: Draft, set_name: str, unused: dict[str, str], kept: dict[str, str]) -> None:
    slots, project = draft.slots[set_name], draft.project
    lines = {slot: [line for line in draft.lines.values() if is_for(slot.entry, line)] for slot in slots}
    used = [
        slot
        for slot in slots
        if slot.entry.disabled or not all(is_superseded(slot.entry, line) for line in lines[slot])
    ]
    checked = {check.patch for check in read_checks(project, set_name)} - {slot.entry.label for slot in used}
    for slot in [slot for slot in slots if slot not in used]:
        why = "upstream has it" if lines[slot] else "no line is in its range"
        if slot.entry.label in checked:
            kept[slot.path] = f"{why}, but checks.yaml names it"
        else:
            slots.remove(slot)
            unused[slot.path] = why
    listed = {(project.root / slot.path).resolve() for slot in slots}
    for file in sorted(project.set_folder(set_name).rglob("*.patch")):
        unused.setdefault(file.relative_to(project.root).as_posix(), "set.yaml does not list it")
    for path in [path for path in unused if (project.root / path).resolve() in listed]:
        del unused[path]
