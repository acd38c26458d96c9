"""From the commits of an edited branch to edits of the sets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork
from pipeline.maintain.adopt.store import check_destination
from pipeline.maintain.edit.matching import Commit
from pipeline.maintain.forks import Layer
from pipeline.maintain.variants import Edit
from pipeline.patching.land.series import UNEXPLAINED, land_exactly
from pipeline.patching.patchfile import format_patch, slug
from pipeline.project.draft import Draft, Slot
from pipeline.project.ranges import takes
from pipeline.project.sets import PatchEntry

DEFAULT_SET = "local"

_TAGS = re.compile(r"^(\[[^]]*\]\s*)+(?=\S)")  # such as [ROCm], which would start every file's name


@dataclass(frozen=True)
class Planner:
    draft: Draft
    fork: Fork
    layer: Layer
    slots: Mapping[str, Slot]
    originals: Mapping[str, Commit]
    commits: Sequence[Commit]
    names: Mapping[str, str]  # by commit id
    into: str | None

    def reorder(self) -> None:
        """The patches on the branch trade places within their set; the others stay where they are."""
        order = list(dict.fromkeys(slot for commit in self.commits if (slot := self._slot(commit))))
        for set_name, slots in self.draft.slots.items():
            moving = [slot for slot in order if slot.set == set_name]
            among, following = set(moving), iter(moving)
            slots[:] = [next(following) if slot in among else slot for slot in slots]

    def edits(self) -> list[Edit]:
        base = self.layer.base(self.fork)
        groups: dict[str, list[Commit]] = {patch_name(name): [] for name in self.originals}
        additions = []
        for at, commit in enumerate(self.commits):
            if commit.id in self.names:
                groups[patch_name(self.names[commit.id])].append(commit)
            else:
                additions.append(self._addition(at, self._file([commit], base)))
        before: dict[str, list[str]] = {}
        for name in self.originals:
            before.setdefault(patch_name(name), []).append(name)
        changed = (
            name for name, group in groups.items() if not self._file_still_serves(name, before[name], group)
        )
        return [
            *additions,
            *(Edit(self.slots[name], self._file(groups[name], base) or None) for name in changed),
        ]

    def _slot(self, commit: Commit) -> Slot | None:
        return self.slots[patch_name(self.names[commit.id])] if commit.id in self.names else None

    def _file(self, commits: Sequence[Commit], base: str) -> bytes:
        return b"".join(format_patch(self.fork.repo, commit.id, base, commit.message) for commit in commits)

    def _file_still_serves(self, name: str, before: list[str], commits: list[Commit]) -> bool:
        if [self.names[commit.id] for commit in commits] != before:
            return False
        pairs = [(commit, self.originals[old]) for commit, old in zip(commits, before, strict=True)]
        if any((new.author, new.message) != (old.author, old.message) for new, old in pairs):
            return False
        if all(new.files == old.files for new, old in pairs):
            return True
        # Perhaps only an earlier patch changed the same files.
        repo = self.fork.repo
        again = land_exactly(repo, commits[0].parent, self.fork.changes_of(name), UNEXPLAINED)
        wanted = repo.resolve(commits[-1].id, "tree")
        return all(each.portable for each in again.patches) and repo.find(again.last_good, "tree") == wanted

    def _addition(self, at: int, content: bytes) -> Edit:
        commit = self.commits[at]
        above = next(filter(None, map(self._slot, reversed(self.commits[:at]))), None)
        below = [slot for slot in map(self._slot, self.commits[at + 1 :]) if slot]
        claimed_set, _, claimed_name = patch_name(commit.claims[0] if commit.claims else "").partition("/")
        set_name = claimed_set or self.into or ((above or below[0]).set if below else DEFAULT_SET)
        if set_name not in self.draft.slots:
            check_destination(self.draft.project, set_name)
            self.draft.add_set(set_name, "Local changes." if set_name == DEFAULT_SET else commit.subject)
        is_part = f"{claimed_set}/{claimed_name}" in self.slots  # the rest of a commit that was split
        title = _TAGS.sub("", commit.subject) if is_part or not claimed_name else claimed_name
        entry = PatchEntry(
            f"{slug(title.encode())}.patch",
            submodule=self.layer.submodule,
            after_hipify=self.layer.after_hipify,
        )
        entry = self._with_range_of_set(entry, set_name)
        return Edit(
            Slot(set_name, entry), content, next((slot for slot in below if slot.set == set_name), None)
        )

    def _with_range_of_set(self, entry: PatchEntry, set_name: str) -> PatchEntry:
        """Where a set's patches are all for the same versions and sources, so is a new one."""
        ranges = {(slot.entry.torch, slot.entry.sources) for slot in self.draft.slots[set_name]}
        if len(ranges) != 1:
            return entry
        torch, sources = ranges.pop()
        narrowed = replace(entry, torch=torch, sources=sources)
        return narrowed if takes(self.fork.line, narrowed) else entry
