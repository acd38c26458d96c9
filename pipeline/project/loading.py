"""A project: the folder that holds `fork.yaml`, `patches/` and `templates/`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import structs

from pipeline.project.document import read_document
from pipeline.project.fork_yaml import NO_LOCK, ForkConfig, Line, PackageLock, Profile, ToolchainSpec
from pipeline.project.sets import PatchSet
from pipeline.project.transaction import finish_interrupted
from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.folders import SHIPPED_PROJECT, project_folder
from pipeline.support.privacy import note_secrets

T = TypeVar("T")


RESOLUTIONS = "patches/resolutions"  # the one folder there that is no set
TORCH = "torch"


@dataclass(frozen=True)
class Project:
    """As one package sees it. For a companion, `config` holds its lines, sets and suites in place of torch's.

    So every stage treats both alike. A companion's line is called LINE-COMPANION, as in 2.6-torchvision.
    """

    root: Path
    config: ForkConfig
    sets: Mapping[str, PatchSet]  # in the order they land
    whole: ForkConfig  # as fork.yaml has it
    read_only: bool = False
    partial: bool = False  # patches were switched off for this run alone
    package: str = TORCH

    @classmethod
    def current(cls, line: str | None = None) -> "Project":
        """The project around the current folder, else the one that ships with torchfork."""
        folder = project_folder()
        return cls.load(folder or SHIPPED_PROJECT, read_only=not folder).for_line(line)

    @classmethod
    def load(cls, root: Path, read_only: bool = False) -> "Project":
        finish_interrupted(root)
        file = root / "fork.yaml"
        config = read_document(file, ForkConfig)
        note_secrets(msgspec.to_builtins(config))
        project = cls(root, config, {}, config, read_only)
        on_disk = sorted(path.parent.name for path in root.glob("patches/*/set.yaml"))
        views = [project._config_of(package) for package in project.packages]
        listed = [name for view in views for name in view.sets]
        for name in listed:
            if name not in on_disk:
                raise unknown_name("set", name, on_disk, str(file))
            if listed.count(name) > 1:
                raise BadInput(f"{file} lists the set {name!r} twice.", "Keep one of them.")
        project.line_name(None)
        project._check_companions(file)
        for name, line in (each for view in views for each in view.lines.items()):
            project.toolchain(line.toolchain)
            if line.source.tarball and not line.source.sha256:
                raise BadInput(
                    f"{file}: the tarball of line {name} has no sha256.", "Add what sha256sum prints."
                )
        return project._with_sets()

    @property
    def packages(self) -> list[str]:
        return [TORCH, *self.whole.companions]

    def of_package(self, package: str) -> "Project":
        if package == self.package:
            return self
        return replace(self, config=self._config_of(package), package=package)._with_sets()

    def for_line(self, name: str | None) -> "Project":
        """As the package that has this line sees it."""
        owners = (package for package in self.packages if name in self._config_of(package).lines)
        return self.of_package(next(owners, self.package))

    def package_with_set(self, name: str) -> str | None:
        return next((package for package in self.packages if name in self._config_of(package).sets), None)

    def companions_of(self, line: str, names: Sequence[str]) -> list[str]:
        """Those named that have this line of torch."""
        for name in set(names) - {"all"}:
            _choose("companion", name, self.whole.companions)
        wanted = self.whole.companions if "all" in names else dict.fromkeys(names)
        return [name for name in wanted if line in self.whole.companions[name].lines]

    def own_line_name(self, torch_line: str) -> str:
        return _line_name(torch_line, self.package)

    def torch_line_name(self, own_line: str) -> str:
        return own_line.removesuffix(_line_name("", self.package))

    def _config_of(self, package: str) -> ForkConfig:
        if package == TORCH:
            return self.whole
        companion = _choose("companion", package, self.whole.companions)
        return structs.replace(
            self.whole,
            lines={_line_name(name, package): line for name, line in companion.lines.items()},
            default_line=None,
            sets=companion.sets,
            suites=companion.suites,
            release=structs.replace(self.whole.release, suites=()),
        )

    def _with_sets(self) -> "Project":
        files = {name: self.set_folder(name) / "set.yaml" for name in self.config.sets}
        return replace(self, sets={name: read_document(file, PatchSet) for name, file in files.items()})

    def _check_companions(self, file: Path) -> None:
        for package, companion in self.whole.companions.items():
            if package in (TORCH, "all"):
                raise BadInput(f"{file}: no companion can be called {package}.", "Give its wheel's name.")
            for line in companion.lines:
                if line not in self.whole.lines:
                    raise unknown_name("line", line, self.whole.lines, f"{file}, under companion {package}")
                if (name := _line_name(line, package)) in self.whole.lines:
                    raise BadInput(f"{file}: {name} is the name of {package}'s line.", "Rename torch's.")

    def line_name(self, name: str | None) -> str:
        """`name` if there is such a line; the default line for None."""
        name = name or self.config.default_line or next(iter(self.config.lines), "")
        self.line(name)
        return name

    def line(self, name: str) -> Line:
        return _choose("line", name, self.config.lines)

    def toolchain(self, name: str) -> ToolchainSpec:
        return _choose("toolchain", name, {"host": ToolchainSpec(), **self.config.toolchains})

    def package_lock(self, toolchain: ToolchainSpec) -> PackageLock:
        file = toolchain.debian and toolchain.debian.lock
        return read_document(self.root / file, PackageLock) if file else NO_LOCK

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


def _line_name(torch_line: str, package: str) -> str:
    return torch_line if package == TORCH else f"{torch_line}-{package}"


def _choose(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise unknown_name(kind, name, known)
    return known[name]
