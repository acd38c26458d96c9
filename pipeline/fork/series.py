"""Landing a line's series: on the base, then on its submodules, then on the hipified tree."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from pipeline.fork.hipify import hipify, late_edits, neutral_path
from pipeline.fork.selection import SeriesEntry, choose_series, patch_name
from pipeline.fork.source import Base, fetch_base
from pipeline.fork.source.submodules import Module, fetch_submodule, submodules_of
from pipeline.patching.changes import Change
from pipeline.patching.land.render import landing_text
from pipeline.patching.land.results import NOT_REACHED, Landing, PatchResult, Status
from pipeline.patching.land.series import LandOptions, land_exactly
from pipeline.patching.patchfile import tree_of
from pipeline.project.fork_yaml import CompanionLine, Line
from pipeline.project.loading import RESOLUTIONS, Project
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.files import key_of
from pipeline.support.git import Repository
from pipeline.support.trees import scratch_index

# Lands the changes for one tree (the top, a submodule, or the hipified whole) on a commit.
LandLayer = Callable[[str, Sequence[Change]], Landing]


@dataclass(frozen=True)
class Fork:
    line_name: str
    line: Line
    base: Base
    commit: str | None  # None where a patch conflicted
    patches: tuple[PatchResult, ...]  # every patch of every set, in the order of the series
    series: tuple[SeriesEntry, ...]
    submodules: Mapping[str, str] = field(default_factory=dict)  # the patched ones: path to commit
    after_hipify: str | None = None  # the hipified tree with its own patches, where it has any
    changes: Mapping[str, Change] = field(default_factory=dict)  # those that were tried, as read, by name

    @property
    def repo(self) -> Repository:
        return self.base.repo

    @property
    def landing(self) -> Landing:
        return Landing(self.base.commit, self.commit, self.commit or self.base.commit, self.patches)

    @property
    def series_key(self) -> str:
        return series_key(self.commit, self.submodules, self.after_hipify)

    def changes_of(self, patch: str) -> list[Change]:
        return [change for name, change in self.changes.items() if patch_name(name) == patch]

    def require_commit(self) -> str:
        if self.commit is None:
            raise Conflict(landing_text(self.landing, self.line_name), rebase_hint(self.line_name))
        return self.commit

    def whole_tree(self) -> str:
        """A commit with every submodule's files in place of its pin. Fetches them as needed."""
        return whole_tree(self.base, self.require_commit(), self.submodules)

    def hipified(self) -> str:
        """The commit whose files are compiled. A companion's own build does its hipify."""
        if isinstance(self.line, CompanionLine):
            return self.whole_tree()
        return self.after_hipify or hipify(self.repo, self.whole_tree())


def rebase_hint(line_name: str) -> str:
    return f"A fork never guesses. `torchfork rebase --line {line_name}` refreshes the patch."


def series_key(commit: str | None, submodules: Mapping[str, str], after_hipify: str | None) -> str:
    """Names a whole fork. Its commit alone leaves out patched submodules and what follows hipify."""
    return key_of(commit, dict(submodules), after_hipify)


def make_fork(
    project: Project,
    line_name: str,
    line: Line | None = None,
    unpatched: bool = False,
    *,
    base: Base | None = None,
    keep_going: bool = False,
    land_layer: LandLayer | None = None,
) -> Fork:
    """The one way from a line to its fork. It lands exactly, unless a rebase gives its own `land_layer`.

    `line` stands in for the one in fork.yaml, and `base` spares the fetch. `keep_going` also tries the
    patches after a conflict.
    """
    line = line or project.line(line_name)
    series = choose_series(project, line.torch, line.source.kind, unpatched)
    base = base or fetch_base(line.source, project.root)
    options = LandOptions(project.root / RESOLUTIONS, keep_going=keep_going)
    run = _SeriesRun(base, series, land_layer or partial(land_exactly, base.repo, options=options))
    fork = Fork(line_name, line, base, None, (), tuple(series), changes=run.changes)
    try:
        commit = run.land_module(Module.top(base.commit, base.location))
        run.require_no_patch_left()
        after_hipify = run.land_after_hipify(commit)
    except _Stopped:
        return replace(fork, patches=run.report())
    for kept in filter(None, (commit, after_hipify, *run.submodules.values())):
        base.repo.set_ref(f"refs/forks/{kept}", kept)  # wheels name these
    return replace(
        fork, commit=commit, patches=run.report(), submodules=run.submodules, after_hipify=after_hipify
    )


def whole_tree(base: Base, commit: str, patched_submodules: Mapping[str, str]) -> str:
    pending = submodules_of(base.repo, Module.top(commit, base.location))
    if not pending:
        return commit
    with scratch_index(base.repo, commit) as index:
        while pending:
            module = pending.pop()
            fetch_submodule(base.repo, module, base.location)
            module = replace(module, commit=patched_submodules.get(module.path, module.commit))
            index.remove(module.path)
            index.graft(module.path, module.commit)
            pending += submodules_of(base.repo, module)
        return base.repo.commit_tree(index.tree(), [commit], "Submodules as files")


class _Stopped(Exception):
    pass


class _SeriesRun:
    def __init__(self, base: Base, series: Sequence[SeriesEntry], land_layer: LandLayer) -> None:
        self._base = base
        self._series = series
        self._land_layer = land_layer
        self._pending = [choice for choice in series if choice.verdict == "land"]
        self._landed: dict[str, list[PatchResult]] = {}
        self.submodules: dict[str, str] = {}
        self.changes: dict[str, Change] = {}

    def land_module(self, module: Module) -> str:
        """The parent goes first, since its patches may move a submodule's pin."""
        commit = self._land(module.commit, self._waiting(lambda path: path == module.path))
        if module.path and commit != module.commit:
            self.submodules[module.path] = commit
        if self._waiting(bool):
            for child in submodules_of(self._base.repo, replace(module, commit=commit)):
                if self._waiting_under(child.path):
                    fetch_submodule(self._base.repo, child, self._base.location)
                    self.land_module(child)
        return commit

    def require_no_patch_left(self) -> None:
        for choice in self._waiting(bool):
            raise BadInput(
                f"{choice.name} is for the submodule {choice.entry.submodule}, which this source lacks.",
                "Correct `submodule` in set.yaml, or limit the patch with `sources` or `torch`.",
            )

    def land_after_hipify(self, commit: str) -> str | None:
        if not self._pending:
            return None
        hipified = hipify(self._base.repo, whole_tree(self._base, commit, self.submodules))
        for name, fault in late_edits(self._base.repo, hipified, self._read(hipified, self._pending)).items():
            raise BadInput(
                f"{name} {fault}.", "Remove `after_hipify` from that patch in set.yaml, or edit the copy."
            )
        return self._land(hipified, list(self._pending))

    def report(self) -> tuple[PatchResult, ...]:
        return tuple(
            each for choice in self._series for each in self._landed.get(choice.name, [_idle(choice)])
        )

    def _waiting(self, for_submodule: Callable[[str], bool]) -> list[SeriesEntry]:
        early = (choice for choice in self._pending if not choice.entry.after_hipify)
        return [choice for choice in early if for_submodule(choice.entry.submodule.rstrip("/"))]

    def _waiting_under(self, folder: str) -> list[SeriesEntry]:
        return self._waiting(lambda path: f"{path}/".startswith(f"{folder}/"))

    def _read(self, onto: str, choices: list[SeriesEntry]) -> list[Change]:
        tree = tree_of(self._base.repo, onto)
        return [change for choice in choices for change in choice.changes(tree)]

    def _land(self, onto: str, choices: list[SeriesEntry]) -> str:
        if not choices:
            return onto
        changes = self._read(onto, choices)
        self.changes.update((change.name, change) for change in changes)
        landing = self._land_layer(onto, changes)
        names = {choice.name for choice in choices}
        self._pending = [choice for choice in self._pending if choice.name not in names]
        for each in landing.patches:
            self._landed.setdefault(each.name if each.name in names else patch_name(each.name), []).append(
                each
            )
        if landing.commit is None:
            raise _Stopped
        return landing.commit


def _idle(choice: SeriesEntry) -> PatchResult:
    status = Status.UPSTREAMED if choice.verdict == "upstreamed" else Status.SKIPPED
    return PatchResult(choice.name, status, reason=choice.reason or NOT_REACHED)


def patches_touching(fork: Fork, path: str) -> list[str]:
    """A HIP copy counts as the CUDA file that it was made from."""
    landed = {patch.name for patch in fork.patches if patch.commit}
    return [
        change.name
        for choice in fork.series
        for change in fork.changes_of(choice.name)
        if change.name in landed
        and any(
            neutral_path(posixpath.join(choice.entry.submodule, file.new_path)) == neutral_path(path)
            for file in change.files
            if file.new_path
        )
    ]
