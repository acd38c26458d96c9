"""Writing a toolchain's lock from what the mirror has today."""

import json
import tempfile
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from pipeline.project import yamlstyle
from pipeline.project.document import read_document
from pipeline.project.fork_yaml import NO_LOCK, DebianRoot, Package, PackageLock
from pipeline.support import debian
from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import write_atomically
from pipeline.support.process import run
from pipeline.support.versions import dotted_number, major_minor
from pipeline.toolchain.debian_versions import ROCM_SUITES, offered_packages, rocm_version_of


class LockChange(NamedTuple):
    name: str
    old: str  # its version; empty where it was not locked
    new: str


def update_lock(
    file: Path, recipe: DebianRoot, rocm: str, added: Sequence[str], write: bool
) -> list[LockChange]:
    old = read_document(file, PackageLock) if file.exists() else NO_LOCK
    names = sorted({*added, *(each.name for each in old.packages)})
    wanted = dict.fromkeys((recipe.suite, *ROCM_SUITES) if names else (), False)
    wanted |= dict.fromkeys(steps := recipe.unpacked_by_suite, True)
    mirror = debian.find_mirror(recipe.mirror)
    offers = {
        suite: _offered(mirror, suite, {*names, *steps.get(suite, ())}, is_needed)
        for suite, is_needed in wanted.items()
    }
    everywhere = [each for offered in offers.values() for each in offered]
    new = PackageLock(
        1,
        tuple(_newest(name, everywhere, old.packages, rocm) for name in names),
        {
            suite: tuple(_newest(name, offers[suite], old.suites.get(suite, ()), "") for name in listed)
            for suite, listed in steps.items()
        },
    )
    changes = list(_changes(old, new))
    if write and (changes or not file.exists()):
        lines = file.read_text("utf-8-sig", "replace").splitlines() if file.exists() else []
        heading = "".join(f"{line}\n" for line in takewhile(lambda line: line.startswith("#"), lines))
        content = json.loads(
            json.dumps(yamlstyle.stated_keys(new))
        )  # with lists, which are written as blocks
        write_atomically(file, heading + yamlstyle.block(content, 0))
    return changes


def _offered(mirror: str, suite: str, names: Collection[str], is_needed: bool) -> list[Package]:
    say(f"Reading the packages of {suite}")
    with tempfile.TemporaryDirectory() as folder:
        try:
            options = debian.private_apt(Path(folder), "deb", mirror, suite, trusted=False)
        except MachineLacks as error:
            if is_needed or "does not have a Release file" not in error.problem:
                raise
            warn(f"the mirror does not serve {suite}")
            return []
        listing = run(["apt-cache", *options, "show", "--", *sorted(names)], check=False)
    return offered_packages(listing.output)


def _newest(name: str, offered: Sequence[Package], locked: Sequence[Package], rocm: str) -> Package:
    """What is locked stays where the mirror has nothing later, since the snapshot archive has it."""

    def line_of(version: str) -> str:
        return major_minor(dotted_number(version))

    known = [each for each in (*locked, *offered) if each.name == name]
    fitting = [each for each in known if line_of(each.version) == rocm]
    # Most of ROCm's packages carry its version. Those that did must go on doing so.
    locked_line = line_of(rocm_version_of((each.name, each.version) for each in locked))
    follows_rocm = rocm and any(each in locked and line_of(each.version) == locked_line for each in known)
    if not (candidates := fitting if fitting or follows_rocm else known):
        raise BadInput(
            f"The mirror has no {name}{f' of ROCm {rocm}' if known else ''}.",
            "Correct its name, or take it out of the lock. A library's name changes with its soname.",
        )
    newest = candidates[0]
    for each in candidates[1:]:
        if not run(["dpkg", "--compare-versions", each.version, "gt", newest.version], check=False).code:
            newest = each
    return newest


def _changes(old: PackageLock, new: PackageLock) -> Iterator[LockChange]:
    def versions(lock: PackageLock) -> dict[str, str]:
        pinned = {
            f"{each.name}/{suite}": each.version for suite, some in lock.suites.items() for each in some
        }
        return {each.name: each.version for each in lock.packages} | pinned

    before, after = versions(old), versions(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            yield LockChange(name, before.get(name, ""), after.get(name, ""))
