"""Putting landed commits into a set."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import msgspec

from pipeline.maintain.forks import Layer
from pipeline.patching.patchfile import format_patch, read_commit, read_patches, slug, tree_of
from pipeline.project.draft import Draft, Saved, Slot
from pipeline.project.fork_yaml import Name
from pipeline.project.loading import RESOLUTIONS, Project
from pipeline.project.ranges import is_for, minor, release
from pipeline.project.sets import PatchEntry
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository


@dataclass(frozen=True)
class Stored:
    set: str
    version: int
    files: tuple[str, ...]  # the new patch files
    saved: Saved

    def json(self) -> dict[str, object]:
        return {"set": self.set, "version": self.version, "files": self.files, **asdict(self.saved)}

    def text(self) -> str:
        return self.saved.text() if self.files else f"The set {self.set} has nothing new to take."


def check_destination(project: Project, set_name: str, line: str | None = None) -> None:
    project.require_writable()
    if line:
        project.line(line)
    try:
        msgspec.convert(set_name, Name)
    except msgspec.ValidationError:
        raise BadInput(
            f"{set_name!r} cannot be the name of a set.", "Use letters and digits, joined by - _ or a dot."
        ) from None
    if (owner := project.package_with_set(set_name)) not in (None, project.package):
        raise BadInput(f"The set {set_name} patches {owner}.", "Name one of its lines with --line.")
    if f"patches/{set_name.lower()}" == RESOLUTIONS:
        raise BadInput(f"{RESOLUTIONS} holds recorded resolutions.", "Choose another name.")


def add_to_set(
    draft: Draft,
    set_name: str,
    repo: Repository,
    base: str,
    origins: Mapping[str, str],
    line: str | None,
    layer: Layer,
) -> list[Slot]:
    """Each commit of `origins` that the set lacks: for the release of `line`, or without one for all."""
    if set_name not in draft.slots:
        draft.add_set(set_name, read_commit(repo, next(iter(origins))).message.partition("\n")[0])
    slots, tree = draft.slots[set_name], tree_of(repo, base)

    def edits_of(slot: Slot) -> tuple[object, ...]:
        return tuple(f.edits for change in read_patches(draft.folder / slot.path, tree) for f in change.files)

    alike = (s for s in slots if layer.holds(s.entry) and (not line or is_for(s.entry, draft.lines[line])))
    held = Counter(map(edits_of, alike))
    versions = f"=={minor(release(draft.lines[line]))}.*" if line else ""
    added = []
    for commit, origin in origins.items():
        file = draft.free_file(set_name, slug(read_commit(repo, commit).message.encode()))
        entry = PatchEntry(
            file, torch=versions, submodule=layer.submodule, after_hipify=layer.after_hipify, origin=origin
        )
        slot = Slot(set_name, entry)
        draft.put(slot.path, format_patch(repo, commit, base))
        if held[edits := edits_of(slot)]:
            held[edits] -= 1
            draft.put(slot.path, None)
        else:
            slots.append(slot)
            added.append(slot)
    return added
