"""Forks of a draft, and the parts of a fork that one branch can show."""

from dataclasses import dataclass, replace

from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork, LandLayer, make_fork
from pipeline.fork.source import Base, fetch_base
from pipeline.fork.source.submodules import Module, fetch_submodule, submodules_of
from pipeline.patching.land.results import PatchResult
from pipeline.project.draft import Draft, Slot
from pipeline.project.fork_yaml import Source
from pipeline.project.loading import Project
from pipeline.project.sets import PatchEntry
from pipeline.support.errors import unknown_name


class Forks:
    """Lands the lines of a draft as it changes, fetching each base once."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._bases: dict[Source, Base] = {}

    def know(self, source: Source, base: Base) -> None:
        self._bases[source] = base

    def base(self, line_name: str) -> Base:
        source = self.draft.lines[line_name].source
        if source not in self._bases:
            self._bases[source] = fetch_base(source, self.draft.project.root)
        return self._bases[source]

    def make(self, line_name: str, land_layer: LandLayer | None = None) -> Fork:
        return make_fork(self.draft.as_project(), line_name, base=self.base(line_name), land_layer=land_layer)

    def up_to(self, line_name: str, set_name: str) -> Fork:
        """The line's fork without the later sets: where a new patch of that set lands."""
        project = self.draft.as_project()
        return make_fork(up_to_set(project, set_name), line_name, base=self.base(line_name))

    def slots(self, fork: Fork) -> dict[str, Slot]:
        """The entry behind each patch that `fork` tried to land, by name."""
        by_entry = {(slot.set, slot.entry): slot for slots in self.draft.slots.values() for slot in slots}
        tried = (choice for choice in fork.series if choice.verdict == "land")
        return {choice.name: by_entry[choice.set_name, choice.entry] for choice in tried}


def up_to_set(project: Project, set_name: str) -> Project:
    names = list(project.sets)
    kept = names[: names.index(set_name) + 1] if set_name in names else names
    return replace(project, sets={name: project.sets[name] for name in kept})


def by_patch(fork: Fork) -> dict[str, list[PatchResult]]:
    groups: dict[str, list[PatchResult]] = {}
    for landed in fork.patches:
        groups.setdefault(patch_name(landed.name), []).append(landed)
    return groups


def content_of(fork: Fork) -> dict[str, str] | None:
    """The trees of a fork, which stay the same when only its messages or its order change."""
    if fork.commit is None:
        return None
    commits = {"": fork.commit, "/hipified": fork.after_hipify, **fork.submodules}
    return {part: fork.repo.resolve(commit, "tree") for part, commit in commits.items() if commit}


@dataclass(frozen=True)
class Layer:
    """The patches that land on one tree: the top's, a submodule's, or the hipified whole."""

    submodule: str = ""
    after_hipify: bool = False

    def holds(self, entry: PatchEntry) -> bool:
        if self.after_hipify or entry.after_hipify:
            return self.after_hipify == entry.after_hipify
        return entry.submodule.rstrip("/") == self.submodule

    def tip(self, fork: Fork) -> str:
        if self.after_hipify:
            return fork.hipified()
        return self._submodule(fork).commit if self.submodule else fork.require_commit()

    def commits(self, fork: Fork) -> dict[str, str]:
        """Each change's commit, in order."""
        names = {choice.name for choice in fork.series if self.holds(choice.entry)}
        return {
            each.name: each.commit for each in fork.patches if each.commit and patch_name(each.name) in names
        }

    def base(self, fork: Fork) -> str:
        first = next(iter(self.commits(fork).values()), None)
        return fork.repo.resolve(f"{first}^") if first else self.tip(fork)

    def _submodule(self, fork: Fork) -> Module:
        module = Module.top(fork.require_commit(), fork.base.location)
        while module.path != self.submodule:
            children = submodules_of(fork.repo, module)
            inner = [child for child in children if f"{self.submodule}/".startswith(f"{child.path}/")]
            if not inner:
                raise unknown_name("submodule", self.submodule, [child.path for child in children])
            fetch_submodule(fork.repo, inner[0], fork.base.location)
            commit = fork.submodules.get(inner[0].path, inner[0].commit)
            module = Module(inner[0].path, commit, inner[0].url, inner[0].checkout)
        return module
