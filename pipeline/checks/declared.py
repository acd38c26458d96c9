"""The checks that a fork's sets declare for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from pipeline.fork.selection import patch_name
from pipeline.fork.series import Fork
from pipeline.patching.landing import Status
from pipeline.project.checks import Check, Checks
from pipeline.project.document import read_document
from pipeline.project.fork_yaml import Line
from pipeline.project.loading import Project
from pipeline.project.sets import in_range
from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.files import key_of, sha256_of

FILE_NAME = "checks.yaml"


@dataclass(frozen=True)
class Declared:
    set_name: str
    folder: Path
    check: Check
    toolchain: str
    patches: tuple[str, ...]  # those that it is for, as `set/patch`
    is_upstream: bool  # none of them changes this base

    @property
    def key(self) -> str:
        """Covers the files beside the check too, since a script may read any of them."""
        files = sorted(file for file in self.folder.rglob("*") if file.is_file())
        kept = [file for file in files if file.suffix not in (".patch", ".pyc") and file.name != "set.yaml"]
        contents = {str(file.relative_to(self.folder)): sha256_of(file) for file in kept}
        contents.pop(FILE_NAME)
        return key_of(msgspec.to_builtins(self.check), contents)


def declared_checks(project: Project, fork: Fork) -> Iterator[Declared]:
    for set_name in project.sets:
        statuses: dict[str, set[Status]] = {}
        for patch in fork.patches:
            if patch.name.startswith(f"{set_name}/") and patch.status != Status.SKIPPED:
                statuses.setdefault(patch_name(patch.name), set()).add(patch.status)
        for check in read_checks(project, set_name):
            patches = [name for name in statuses if not check.patch or name == f"{set_name}/{check.patch}"]
            if patches and in_range(fork.line.torch, check.torch):
                toolchain = _toolchain_name(project, fork.line, check)
                is_upstream = all(statuses[name] == {Status.UPSTREAMED} for name in patches)
                folder = project.set_folder(set_name)
                yield Declared(set_name, folder, check, toolchain, tuple(patches), is_upstream)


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
