"""Putting landed commits into a set, for `apply --into` and `pick --into`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import msgspec

from pipeline.changes import Change
from pipeline.config.fork import Name
from pipeline.config.project import Project
from pipeline.config.sets import PatchEntry
from pipeline.errors import BadInput, Conflict
from pipeline.git import Repository
from pipeline.landing import Landing
from pipeline.maintain.draft import RESOLUTIONS, Draft, Saved, Slot, drafting
from pipeline.maintain.ranges import is_for, minor, release
from pipeline.patchfile import format_patch, read_commit, read_patches, slug, tree_of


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
    if f"patches/{set_name.lower()}" == RESOLUTIONS:
        raise BadInput(f"{RESOLUTIONS} holds recorded resolutions.", "Choose another name.")


def store(
    project: Project,
    set_name: str,
    repo: Repository,
    landing: Landing,
    *,
    line: str | None = None,
    origins: Mapping[str, str] | None = None,
) -> Stored:
    """Add each commit of `landing` to the set: for the release of `line`, or without one for every line."""
    check_destination(project, set_name, line)
    if landing.commit is None:
        raise Conflict("Not every change landed, so nothing was stored.", "Resolve the conflict first.")
    commits = {patch.commit: (origins or {}).get(patch.name, "") for patch in landing.patches if patch.commit}
    with drafting(project) as draft:
        if set_name not in draft.slots and commits:
            purpose = read_commit(repo, next(iter(commits))).message.partition("\n")[0]
            draft.add_set(set_name, purpose)
        added = _add(draft, set_name, repo, landing.base, commits, line) if commits else []
        version = draft.version_of(set_name) if set_name in draft.slots else 0
        saved = draft.save()
    return Stored(set_name, saved.versions.get(set_name, version), tuple(slot.path for slot in added), saved)


def essence(changes: Sequence[Change]) -> tuple[object, ...]:
    """What a patch does, without the line numbers and object ids that other patches shift."""
    return tuple(
        (
            (file.old_path, file.new_path, file.new_mode if file.new_mode != file.old_mode else None),
            tuple(hunk.lines for hunk in file.hunks) or file.new_blob,
        )
        for change in changes
        for file in change.files
    )


def _add(
    draft: Draft, set_name: str, repo: Repository, base: str, commits: Mapping[str, str], line: str | None
) -> list[Slot]:
    slots, tree = draft.slots[set_name], tree_of(repo, base)
    held = Counter(
        essence(read_patches(draft.folder / slot.path, tree))
        for slot in slots
        if not line or is_for(slot.entry, draft.lines[line])
    )
    versions = f"=={minor(release(draft.lines[line]))}.*" if line else ""
    added = []
    for commit, origin in commits.items():
        file = draft.free_file(set_name, slug(read_commit(repo, commit).message.encode()))
        slot = Slot(set_name, PatchEntry(file, torch=versions, origin=origin))
        draft.put(slot.path, format_patch(repo, commit, base))
        change = essence(read_patches(draft.folder / slot.path))
        if held[change]:
            held[change] -= 1
            draft.put(slot.path, None)
        else:
            slots.append(slot)
            added.append(slot)
    return added
