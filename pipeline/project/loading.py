"""A project: the folder that holds `fork.yaml`, `patches/` and `templates/`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pipeline.project.document import read_document
from pipeline.project.fork_yaml import (
    DebianRoot,
    ForkConfig,
    Line,
    Package,
    PackageLock,
    Profile,
    ToolchainSpec,
)
from pipeline.project.sets import PatchSet
from pipeline.project.transaction import finish_interrupted
from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.folders import SHIPPED_PROJECT, project_folder

T = TypeVar("T")

RESOLUTIONS = "patches/resolutions"  # the one folder there that is no set


@dataclass(frozen=True)
class Project:
    root: Path
    config: ForkConfig
    sets: Mapping[str, PatchSet]  # in the order they land
    read_only: bool = False
    partial: bool = False  # patches were switched off for this run alone

    @classmethod
    def current(cls) -> "Project":
        """The project around the current folder, else the one that ships with torchfork."""
        folder = project_folder()
        return cls.load(folder or SHIPPED_PROJECT, read_only=not folder)

    @classmethod
    def load(cls, root: Path, read_only: bool = False) -> "Project":
        finish_interrupted(root)
        file = root / "fork.yaml"
        config = read_document(file, ForkConfig)
        on_disk = sorted(path.parent.name for path in root.glob("patches/*/set.yaml"))
        for name in config.sets:
            if name not in on_disk:
                raise unknown_name("set", name, on_disk, str(file))
            if config.sets.count(name) > 1:
                raise BadInput(f"{file} lists the set {name!r} twice.", "Keep one of them.")
        sets = {name: read_document(root / "patches" / name / "set.yaml", PatchSet) for name in config.sets}
        project = cls(root, config, sets, read_only)
        project.line_name(None)
        for name, line in config.lines.items():
            project.toolchain(line.toolchain)
            if line.source.tarball and not line.source.sha256:
                raise BadInput(
                    f"{file}: the tarball of line {name} has no sha256.", "Add what sha256sum prints."
                )
        return project

    def line_name(self, name: str | None) -> str:
        """`name` if there is such a line; the default line for None."""
        name = name or self.config.default_line or next(iter(self.config.lines), "")
        self.line(name)
        return name

    def line(self, name: str) -> Line:
        return _choose("line", name, self.config.lines)

    def toolchain(self, name: str) -> ToolchainSpec:
        return _choose("toolchain", name, {"host": ToolchainSpec(), **self.config.toolchains})

    def locked_packages(self, recipe: DebianRoot) -> tuple[Package, ...]:
        return read_document(self.root / recipe.lock, PackageLock).packages if recipe.lock else ()

    def profile(self, name: str) -> Profile:
        return _choose("profile", name, self.config.profiles)

    @property
    def dist_folder(self) -> Path:
        return (Path.cwd() if self.read_only else self.root) / "dist"

    def set_folder(self, name: str) -> Path:
        return self.root / "patches" / name

    def require_writable(self) -> None:
        if self.read_only:
            raise BadInput(
                "There is no fork.yaml here, and the project that ships with torchfork is read-only.",
                "Run `torchfork init` to copy it into this folder.",
            )


def _choose(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise unknown_name(kind, name, known)
    return known[name]
