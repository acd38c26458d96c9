"""Which patches a line takes, and why it leaves the others."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from msgspec import structs

from pipeline.patching.changes import Change
from pipeline.patching.patchfile import Tree, read_patches
from pipeline.project.loading import Project
from pipeline.project.sets import PatchEntry, SourceKind, in_range
from pipeline.support.errors import BadInput, unknown_name

DISABLED = "disabled: "


@dataclass(frozen=True)
class SeriesEntry:
    set_name: str
    entry: PatchEntry
    file: Path
    verdict: Literal["land", "skipped", "upstreamed"] = "land"
    reason: str = ""

    @property
    def name(self) -> str:
        return f"{self.set_name}/{self.entry.label}"

    @property
    def is_disabled(self) -> bool:
        return self.reason.startswith(DISABLED)

    def changes(self, tree: Tree) -> list[Change]:
        """Named `set/patch`, or `set/patch#2` where the file holds several commits.

        `tree` settles the -p level of a patch that does not state it.
        """
        found = read_patches(self.file, tree)
        return [
            replace(change, name=self.name if len(found) == 1 else f"{self.name}#{number}")
            for number, change in enumerate(found, 1)
        ]


def patch_name(change_name: str) -> str:
    """`set/patch#2` is the second commit in the file of `set/patch`."""
    name, mark, number = change_name.rpartition("#")
    return name if mark and number.isdecimal() else change_name


def choose_series(
    project: Project, torch: str, kind: SourceKind, unpatched: bool = False
) -> list[SeriesEntry]:
    """One choice for each patch, in landing order. `unpatched` keeps only the sets needed to build."""
    series = []
    for set_name, patch_set in project.sets.items():
        folder = project.set_folder(set_name)
        choices = [
            _judge(SeriesEntry(set_name, entry, folder / entry.file), torch, kind)
            for entry in patch_set.patches
        ]
        for choice in _one_variant_each(choices, torch):
            if unpatched and not patch_set.needed_to_build:
                choice = replace(choice, verdict="skipped", reason="not needed to build")
            series.append(choice)
    return series


def part_of(project: Project, without: Collection[str] = (), until: str | None = None) -> Project:
    """The project with some patches switched off. Each name is a set's, or `set/patch`."""
    patches = [f"{name}/{entry.label}" for name, each in project.sets.items() for entry in each.patches]

    def named(name: str) -> list[str]:
        if found := [patch for patch in patches if name in (patch, patch.partition("/")[0])]:
            return found
        raise unknown_name("set or patch", name, dict.fromkeys([*project.sets, *patches]))

    reasons = {patch: "left out with --without" for name in without for patch in named(name)}
    if until:
        end = max(at for at, patch in enumerate(patches) if patch in named(until))
        reasons |= {
            patch: f"comes after --until {until}"
            for patch in patches[end:]
            if patch not in patches[: end + 1]
        }

    def switched(set_name: str, entry: PatchEntry) -> PatchEntry:
        return structs.replace(entry, disabled=entry.disabled or reasons.get(f"{set_name}/{entry.label}", ""))

    sets = {
        name: structs.replace(each, patches=tuple(switched(name, entry) for entry in each.patches))
        for name, each in project.sets.items()
    }
    return replace(project, sets=sets, partial=bool(reasons))


def _judge(choice: SeriesEntry, torch: str, kind: SourceKind) -> SeriesEntry:
    entry = choice.entry
    if not choice.file.is_file():
        raise BadInput(
            f"{choice.file} is missing.", f"Restore it, or take it out of {choice.set_name}'s set.yaml."
        )
    if entry.sources and kind not in entry.sources:
        return replace(choice, verdict="skipped", reason=f"only for {' or '.join(entry.sources)} sources")
    if not in_range(torch, entry.torch):
        return replace(choice, verdict="skipped", reason=f"only for torch {entry.torch}")
    if entry.disabled:
        return replace(choice, verdict="skipped", reason=DISABLED + entry.disabled)
    if entry.superseded and in_range(torch, entry.superseded):
        return replace(choice, verdict="upstreamed", reason=f"set.yaml: in upstream {entry.superseded}")
    return choice


def _one_variant_each(choices: list[SeriesEntry], torch: str) -> list[SeriesEntry]:
    by_name: dict[str, list[SeriesEntry]] = {}
    for choice in choices:
        by_name.setdefault(choice.name, []).append(choice)
    kept = []
    for name, variants in by_name.items():
        fitting = [choice for choice in variants if choice.verdict != "skipped" or choice.is_disabled]
        landing = [choice for choice in fitting if choice.verdict == "land"]
        if len(landing) > 1:
            raise BadInput(
                f"{name} has {len(landing)} variants for torch {torch}: "
                f"{', '.join(choice.entry.file for choice in landing)}.",
                "Narrow their `torch` ranges in set.yaml, or give them different names.",
            )
        kept.append((landing or fitting or variants)[0])
    position = {choice: number for number, choice in enumerate(choices)}
    return sorted(kept, key=position.__getitem__)
