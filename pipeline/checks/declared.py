"""The checks that a fork's sets declare for it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork
from pipeline.patching.land.results import Status
from pipeline.project.checks import Check, Checks
from pipeline.project.document import read_document
from pipeline.project.fork_yaml import Line
from pipeline.project.loading import Project
from pipeline.project.sets import in_range
from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.files import copy_files, files_under, key_of, locked, sha256_of
from pipeline.support.folders import home

FILE_NAME = "checks.yaml"


@dataclass(frozen=True)
class Readable:
    """What a set's checks may read of the project: all of `patches/` but the other sets' series."""

    set_folder: Path
    with_own_series: bool

    @cached_property
    def files(self) -> list[Path]:
        patches = self.set_folder.parent

        def is_of_a_series(file: Path) -> bool:
            return (
                file.suffix == ".patch"
                or file.name in ("set.yaml", FILE_NAME)
                or file.parent == patches / "resolutions"
            )

        return [
            file
            for file in files_under(patches)
            if (self.with_own_series and file.is_relative_to(self.set_folder)) or not is_of_a_series(file)
        ]

    @cached_property
    def key(self) -> str:
        patches = self.set_folder.parent
        return key_of(
            {
                str(file.relative_to(patches)): (sha256_of(file), os.access(file, os.X_OK))
                for file in self.files
            }
        )

    @cached_property
    def copy(self) -> Path:
        """Checks run from here, so that they cannot come to depend on a file that the key lacks."""
        folder = home("checks", "files", self.key)
        with locked(home("locks", "check-files"), ""):
            if not folder.exists():
                shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
                draft.mkdir(parents=True)
                copy_files(self.files, self.set_folder.parent, draft)
                draft.rename(folder)
        (own := folder / self.set_folder.name).mkdir(exist_ok=True)
        return own


@dataclass(frozen=True)
class Declared:
    set_name: str
    readable: Readable
    check: Check
    toolchain: str
    patches: tuple[str, ...]  # those that it is for, as `set/patch`
    is_upstream: bool  # none of them changes this base

    @property
    def folder(self) -> Path:
        return self.readable.copy

    @property
    def key(self) -> str:
        return key_of(msgspec.to_builtins(self.check), self.readable.key, self.toolchain)


def declared_checks(project: Project, fork: Fork) -> Iterator[Declared]:
    return checks_of_series(project, fork.line, [(patch.name, patch.status) for patch in fork.patches])


def checks_of_series(project: Project, line: Line, fates: Sequence[tuple[str, str]]) -> Iterator[Declared]:
    """`fates` has each patch's name and status."""
    for set_name in project.sets:
        statuses: dict[str, set[str]] = {}
        for name, status in fates:
            if name.startswith(f"{set_name}/") and status != Status.SKIPPED:
                statuses.setdefault(patch_name(name), set()).add(status)
        readable = {own: Readable(project.set_folder(set_name), own) for own in (True, False)}
        for check in read_checks(project, set_name):
            patches = [name for name in statuses if not check.patch or name == f"{set_name}/{check.patch}"]
            if patches and in_range(line.torch, check.torch):
                toolchain = _toolchain_name(project, line, check)
                is_upstream = all(statuses[name] == {Status.UPSTREAMED} for name in patches)
                yield Declared(
                    set_name, readable[check.reads is None], check, toolchain, tuple(patches), is_upstream
                )


def _toolchain_name(project: Project, line: Line, check: Check) -> str:
    if check.toolchain and in_range(line.torch, project.toolchain(check.toolchain).torch):
        return check.toolchain
    return line.toolchain if check.toolchain or check.compile or check.launch else ""


def read_checks(project: Project, set_name: str) -> tuple[Check, ...]:
    file = project.set_folder(set_name) / FILE_NAME
    if not file.exists():
        return ()
    checks = read_document(file, Checks).checks
    labels = dict.fromkeys(entry.label for entry in project.sets[set_name].patches)
    for check in checks:
        if check.patch and check.patch not in labels:
            raise unknown_name("patch", check.patch, labels, str(file))
        if check.toolchain:
            project.toolchain(check.toolchain)
        own = check.compile.probe if check.compile else next(iter((check.launch or check).script), "")
        if own and not (file.parent / own).is_file():
            raise BadInput(f"{file}: check {check.name} needs {own}.", f"Put it in {file.parent}.")
    return checks
