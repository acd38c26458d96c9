"""The patch files of an import: which tree each is for, and its changes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePosixPath

from pipeline.fork.series import Fork
from pipeline.fork.source.submodules import Module, submodules_of
from pipeline.maintain.forks import Layer
from pipeline.maintain.stop.progress import Incoming
from pipeline.patching.changes import Change
from pipeline.patching.patchfile import Tree, read_series, tree_of
from pipeline.project.sets import require_inner_path
from pipeline.support.errors import BadInput, unknown_name

_STAGES = {"base": False, "hipified": True}  # TheRock's names for before and after hipify


def find_incoming(paths: Sequence[Path], fork: Fork, submodule: str, after_hipify: bool) -> list[Incoming]:
    """Each path as it is, or the parts of a folder in TheRock's layout."""
    submodule, modules = _inner_folder(submodule), _submodules(fork)
    is_folder = submodule and tree_of(fork.repo, fork.require_commit())(submodule) is not None
    if submodule and not is_folder and not _is_in(submodule, modules):
        raise unknown_name("submodule", submodule, modules)
    found = []
    for path in map(Path.absolute, paths):
        stages = _stage_folders(path)
        if not stages:
            found.append(Incoming(str(path), submodule, after_hipify))
        for folder in stages:
            owner = "/".join(folder.relative_to(path).parts[:-1])
            # The project's own patches lie in a folder with its name, which is no path of the tree.
            under = owner if "/" in owner or owner in modules else ""
            found.append(
                Incoming(str(folder), _joined(submodule, under), after_hipify or _STAGES[folder.name])
            )
    return found


def by_layer(files: Sequence[Incoming], fork: Fork) -> dict[Layer, list[Incoming]]:
    """In the order in which a fork lands them. A tarball has its submodules as plain folders."""
    modules = _submodules(fork)
    layers: dict[Layer, list[Incoming]] = {}
    for each in files:
        submodule = each.under if _is_in(each.under, modules) and not each.after_hipify else ""
        layers.setdefault(Layer(submodule, each.after_hipify), []).append(each)
    return dict(sorted(layers.items(), key=lambda pair: (pair[0].after_hipify, pair[0].submodule)))


def read_incoming(files: Sequence[Incoming], layer: Layer, tree: Tree, strip: int | None) -> list[Change]:
    changes = []
    for under, group in groupby(files, lambda each: each.under):
        folder = "" if layer.submodule else under
        paths = [Path(each.path) for each in group]
        for change in read_series(paths, _below(tree, folder), strip):
            moved = (
                replace(
                    file,
                    old_path=file.old_path and _joined(folder, file.old_path),
                    new_path=file.new_path and _joined(folder, file.new_path),
                )
                for file in change.files
            )
            base = None if folder else change.base  # a commit of the submodule has other paths
            changes.append(replace(change, name=_joined(under, change.name), files=tuple(moved), base=base))
    return changes


def _stage_folders(path: Path) -> list[Path]:
    if not path.is_dir() or (path / "series").exists() or any(path.glob("*.patch")):
        return []
    folders = {file.parent for stage in _STAGES for file in path.glob(f"**/{stage}/*.patch")}
    found = sorted(folders, key=lambda folder: (len(folder.parts), folder))
    if any(_is_in_a_version(folder.relative_to(path.parent).parts) for folder in found):
        raise BadInput(f"{path} holds the patches of several versions.", "Name the folder of one.")
    return found


def _is_in_a_version(parts: Sequence[str]) -> bool:
    """Whether a path ends with `<project>/<version>/<project>/<stage>`."""
    return len(parts) >= 4 and parts[-2] == parts[-4]


def _submodules(fork: Fork) -> list[str]:
    return [
        each.path for each in submodules_of(fork.repo, Module.top(fork.require_commit(), fork.base.location))
    ]


def _is_in(path: str, modules: Collection[str]) -> bool:
    return any(f"{path}/".startswith(f"{module}/") for module in modules)


def _inner_folder(text: str) -> str:
    try:
        require_inner_path(text or ".")
    except ValueError as error:
        raise BadInput(f"--submodule: {error}.", "Give its path from the top of the tree.") from None
    return "/".join(PurePosixPath(text).parts)


def _below(tree: Tree, folder: str) -> Tree:
    return lambda path: tree(_joined(folder, path))


def _joined(*parts: str) -> str:
    return "/".join(filter(None, parts))
