"""Putting landed commits into a set, for `apply --into` and `pick --into`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import msgspec

from pipeline.fork.series import Fork, make_fork
from pipeline.maintain.checked import as_conflict, failed_checks
from pipeline.maintain.forks import Forks
from pipeline.patching.changes import Change
from pipeline.patching.landing import Landing, Status
from pipeline.patching.patchfile import format_patch, read_commit, read_patches, slug, tree_of
from pipeline.project.draft import Draft, Saved, Slot, drafting
from pipeline.project.fork_yaml import Name
from pipeline.project.loading import RESOLUTIONS, Project
from pipeline.project.ranges import is_for, minor, release
from pipeline.project.sets import PatchEntry
from pipeline.support.errors import BadInput, Conflict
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


class CheckRefused(Conflict):
    """A check fails after an automatic resolution."""

    def __init__(self, landing: Landing) -> None:
        super().__init__("A check fails after an automatic resolution, so nothing was stored.")
        self.landing = landing


def end_of_set(project: Project, set_name: str, line: str) -> Fork:
    """The line's fork without the later sets: where a new patch of that set lands."""
    names = list(project.sets)
    kept = names[: names.index(set_name) + 1] if set_name in names else names
    return make_fork(replace(project, sets={name: project.sets[name] for name in kept}), line)


def broken_patches(project: Project, line: str) -> list[str]:
    """The patches of later sets that no longer land, now that the project on disk has the new ones."""
    return [patch.name for patch in make_fork(Project.load(project.root), line).landing.conflicts]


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
        if added and line:
            _require_checks(draft, set_name, line, repo, landing)
        version = draft.version_of(set_name) if set_name in draft.slots else 0
        saved = draft.save()
    return Stored(set_name, saved.versions.get(set_name, version), tuple(slot.path for slot in added), saved)


def _require_checks(draft: Draft, set_name: str, line: str, repo: Repository, landing: Landing) -> None:
    guessed = [patch.name for patch in landing.patches if patch.status == Status.RESOLVED]
    if not guessed or not (fork := Forks(draft).make(line)).commit:
        return
    if failed := failed_checks(draft.as_project(), fork, {set_name}):
        patches = (
            as_conflict(repo, each, failed) if each.name in guessed else each for each in landing.patches
        )
        raise CheckRefused(replace(landing, commit=None, patches=tuple(patches)))


def edits_without_positions(changes: Sequence[Change]) -> tuple[object, ...]:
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
        edits_without_positions(read_patches(draft.folder / slot.path, tree))
        for slot in slots
        if not line or is_for(slot.entry, draft.lines[line])
    )
    versions = f"=={minor(release(draft.lines[line]))}.*" if line else ""
    added = []
    for commit, origin in commits.items():
        file = draft.free_file(set_name, slug(read_commit(repo, commit).message.encode()))
        slot = Slot(set_name, PatchEntry(file, torch=versions, origin=origin))
        draft.put(slot.path, format_patch(repo, commit, base))
        change = edits_without_positions(read_patches(draft.folder / slot.path))
        if held[change]:
            held[change] -= 1
            draft.put(slot.path, None)
        else:
            slots.append(slot)
            added.append(slot)
    return added
