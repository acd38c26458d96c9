"""A torch wheel and the wheels that are installed with it, such as a Triton."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path

from packaging.requirements import Requirement
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import canonicalize_name

from pipeline.release.candidate import ReleaseCandidate
from pipeline.release.index import IndexEntry
from pipeline.support.console import abbreviated_list
from pipeline.wheel import rocm
from pipeline.wheel.archive import open_wheel
from pipeline.wheel.contents import read_contents
from pipeline.wheel.elf import Elf
from pipeline.wheel.gpu_archs import GpuArch, covers
from pipeline.wheel.platforms import machine_of


@dataclass(frozen=True)
class WheelSet:
    torch: ReleaseCandidate
    others: Sequence[ReleaseCandidate]

    @property
    def wheels(self) -> list[ReleaseCandidate]:
        return [self.torch, *self.others]

    def disagreements(self) -> Iterator[str]:
        for package, count in Counter(each.package for each in self.others).items():
            if count > 1:
                yield f"{count} wheels of {package} fit it; name one"
        for user in self.others:
            for other in self.others:
                yield from _unmet_pins(user, other, self.torch)

    def lacking(self, listed: Sequence[IndexEntry]) -> list[str]:
        """Requirements with a `+`, which the public index cannot have, that this one lacks too."""
        held = [(each.package, each.version) for each in self.wheels]
        held += [(each.package, each.version) for each in listed if each.yanked is None]
        return [
            f"{pin.name}{pin.specifier}"
            for wheel in self.wheels
            for pin in _requirements(wheel, self.torch)
            if "+" in str(pin.specifier)
            and not any(_names(pin, package) and _allows(pin, version) for package, version in held)
        ]


def sets_of(candidates: Sequence[ReleaseCandidate]) -> list[WheelSet]:
    others = {each.audit.sha256: each for each in candidates if not each.is_torch}.values()
    return [
        WheelSet(torch, [other for other in others if not any(misfits(other, torch))])
        for torch in candidates
        if torch.is_torch
    ]


def misfits(other: ReleaseCandidate, torch: ReleaseCandidate) -> Iterator[str]:
    """Why `other` cannot be installed with this torch."""
    yield from _unmet_pins(other, torch, torch)
    yield from _unmet_pins(torch, other, torch)
    runtime = torch.provenance and torch.provenance.runtime
    if other.runtime_provenance or (runtime and other.path.name == runtime.file):
        if not runtime or runtime.sha256 != other.audit.sha256:
            yield f"it is not the runtime that {torch.path.name} was built and tested with"
        return
    against = other.provenance and other.provenance.built_against
    if against and against.version == torch.version and against.sha256 != torch.audit.sha256:
        yield f"it was built and tested with another file than {torch.path}; build it again"
    python, platforms = _python_of(torch), {tag.platform for tag in other.tags}
    usable = {
        *cpython_tags(python, [tag.abi for tag in torch.tags], platforms),
        *compatible_tags(python, platforms=platforms),
    }
    machines = {machine_of(tag.platform) for tag in torch.tags} | {"any"}
    if not any(machine_of(tag.platform) in machines for tag in other.tags & usable):
        yield f"{torch.path.name} is for another Python or processor"
    served = list(map(GpuArch.parse, other.audit.archs))
    if other.audit.bundles and (
        missing := [arch for arch in torch.audit.asked if not covers(served, GpuArch.parse(arch))]
    ):
        yield f"it has no code for {', '.join(missing)}, which {torch.path.name} serves"
    named = re.search(r"\+.*rocm(\d+\.\d+)", other.version)
    if named and named[1] != torch.rocm:
        yield f"it is for ROCm {named[1]}, and {torch.path.name} for {torch.rocm}"
    yield from _unloadable(other, torch)


def _unloadable(other: ReleaseCandidate, torch: ReleaseCandidate) -> Iterator[str]:
    """By what its libraries ask of the loader, whatever its name and its requirements say."""
    if not other.audit.libraries:
        return
    own, theirs = (_libraries(each.path, each.audit.sha256) for each in (other, torch))
    exports = frozenset().union(*(elf.exports for elf in (*own.values(), *theirs.values())))
    for name, elf in own.items():
        if lacking := sorted(symbol.decode(errors="replace") for symbol in elf.imports - exports):
            yield f"{name} needs symbols that {torch.path.name} lacks: {abbreviated_list(lacking)}"
    wanted, loaded = (
        {name for elf in libraries.values() for name in (elf.soname, *elf.needed) if rocm.is_rocm(name)}
        for libraries in (own, theirs)
    )
    for name, its in product(sorted(wanted - loaded), sorted(loaded)):
        if rocm.mismatched([name, its]):
            yield f"it needs {name}, and {torch.path.name} has {its} of another ROCm"
            break
    # Triton's wheels have held a copy that nothing links, and that stays unused beside a torch.
    linked = {
        rocm.stem_of(name) for elf in own.values() if not rocm.is_rocm(elf.soname) for name in elf.needed
    }
    for stem in linked.intersection(rocm.ONE_IN_A_PROCESS, map(rocm.stem_of, loaded)):
        yield from (f"it brings {copy} beside torch's own" for copy in rocm.copies_of(stem, own))


@lru_cache(maxsize=32)
def _libraries(path: Path, sha256: str) -> dict[str, Elf]:
    """The hash is only the cache's key."""
    with open_wheel(path) as wheel:
        return {name: content.elf for name, content in read_contents(wheel, {}).items() if content.elf}


def _unmet_pins(user: ReleaseCandidate, other: ReleaseCandidate, torch: ReleaseCandidate) -> Iterator[str]:
    for pin in _requirements(user, torch):
        if _names(pin, other.package) and not _allows(pin, other.version):
            yield f"{user.package} requires {pin.name}{pin.specifier}, and not {other.version}"


def _requirements(wheel: ReleaseCandidate, torch: ReleaseCandidate) -> list[Requirement]:
    """Those that apply where that torch is installed."""
    python = "{}.{}".format(*_python_of(torch))
    there = {
        "python_version": python,
        "python_full_version": f"{python}.0",
        "platform_machine": machine_of(next(iter(torch.tags)).platform),
        "extra": "",
    }
    return [each for each in wheel.requirements if not each.marker or each.marker.evaluate(there)]


def _python_of(torch: ReleaseCandidate) -> tuple[int, int]:
    """This one, for a wheel that takes any."""
    minors = re.findall(r"[a-z]3(\d+)", " ".join(tag.interpreter for tag in torch.tags))
    return 3, min(map(int, minors), default=sys.version_info.minor)


def _names(pin: Requirement, package: str) -> bool:
    return canonicalize_name(pin.name) == package


def _allows(pin: Requirement, version: str) -> bool:
    return pin.specifier.contains(version, prereleases=True)
