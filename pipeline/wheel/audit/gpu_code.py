"""Whether each GPU that the wheel is for finds its code."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pipeline.project.sets import in_range
from pipeline.support.console import abbreviated_list
from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.bundles import Bundle
from pipeline.wheel.elf import Elf
from pipeline.wheel.gpu_archs import PROCESSOR, GpuArch, covers, listed
from pipeline.wheel.rocm import is_rocm, stem_of

# From 2.9 on, upstream compiles MSLK and composable_kernel's attention for these alone.
_UPSTREAM_SUBSET = (">=2.9", {"gfx942", "gfx950"})
# PyTorch runs without these, except on the GPUs named: there it chooses hipBLASLt by itself.
_OPTIONAL = {"rccl": (), "hipsparselt": (), "hipblaslt": ("gfx90a", "gfx942", "gfx950", "gfx1200", "gfx1201")}
_KPACK = re.compile(rf"amd[-_]torch[-_]device[-_]({PROCESSOR})$|.*/\.kpack/.*_({PROCESSOR})\.kpack$")


def is_optional(wheel: Wheel, library: str, target: GpuArch) -> bool:
    """Upstream's wheels bundle such libraries for fewer GPUs than they serve. Ours must say so."""
    if runtime := wheel.runtime_provenance:
        return str(target) in runtime.lacks.get(stem_of(library), ()) and stem_of(library) != "rocblas"
    needed_on = _OPTIONAL.get(stem_of(library))
    return not wheel.provenance and needed_on is not None and target.processor not in needed_on


@dataclass(frozen=True)
class GpuCode:
    wheel: Wheel
    libraries: Mapping[str, Elf]

    @classmethod
    def of(cls, wheel: Wheel, libraries: Mapping[str, Elf]) -> "GpuCode":
        """A library whose code was split off gets one bundle, for the GPUs whose packages the wheel names."""
        names = (*(each.name.lower() for each in wheel.requirements), *wheel.sizes)
        named = frozenset(GpuArch(found[1] or found[2]) for name in names if (found := _KPACK.match(name)))
        whole = {
            name: replace(elf, bundles=(Bundle(0, 0, named),), bundle_fault="")
            for name, elf in libraries.items()
            if elf.has_kpack and named
        }
        return cls(wheel, {**libraries, **whole})

    def torch_targets(self) -> list[GpuArch]:
        """All that PyTorch's own kernels were compiled for. Bundled ROCm libraries often hold more."""
        own = [elf for name, elf in self.libraries.items() if stem_of(name) == "torch_hip"]
        elves = own or self.libraries.values()
        return sorted({target for elf in elves for bundle in elf.bundles for target in bundle.targets})

    def served(self, targets: Iterable[GpuArch]) -> list[GpuArch]:
        return [each for each in targets if not any(self._faults(name, each) for name in self.libraries)]

    def findings(self, asked: Sequence[GpuArch]) -> Iterator[Finding]:
        if self.wheel.is_torch and not self.torch_targets():
            yield Finding("no-gpu-code", "PyTorch's libraries hold no code for any AMD GPU.")
        for name, elf in self.libraries.items():
            if elf.bundle_fault:
                yield Finding("unreadable-bundle", f"{name}: {elf.bundle_fault}.")
            for target in asked:
                if faults := self._faults(name, target):
                    yield Finding(
                        "missing-arch",
                        f"{name}: {len(faults)} of {len(elf.bundles)} bundles have no code for {target}. "
                        f"The first, at byte {faults[0].offset}, has code for {listed(faults[0].targets)}.",
                    )

    def notes(self, asked: Sequence[GpuArch]) -> Iterator[str]:
        if split := [name for name, elf in self.libraries.items() if elf.has_kpack and elf.bundles]:
            yield f"The GPU code of {abbreviated_list(split)} is in .kpack files, which were not read."
        for target in self.served(asked):
            for name, elf in self.libraries.items():
                if lacking := self._lacking(name, target):
                    yield f"{name}: {len(lacking)} of {len(elf.bundles)} bundles are not meant for {target}."
            if not any(feature.startswith("xnack") for feature in target.features):
                turned_on = GpuArch(target.processor, (*target.features, "xnack+"))
                if names := [name for name in self.libraries if self._faults(name, turned_on)]:
                    yield f"With HSA_XNACK=1, {target} finds no code in {abbreviated_list(names)}."

    def _lacking(self, library: str, target: GpuArch) -> list[Bundle]:
        bundles = self.libraries[library].bundles
        kinds = {kind for kind in {bundle.targets for bundle in bundles} if not covers(kind, target)}
        return [bundle for bundle in bundles if bundle.targets in kinds]

    def _faults(self, library: str, target: GpuArch) -> list[Bundle]:
        lacking = self._lacking(library, target)
        if not lacking or is_optional(self.wheel, library, target):
            return []
        # Subsets are for a few of PyTorch's own kernels.
        if is_rocm(posixpath.basename(library)) or not covers(self.torch_targets(), target):
            return lacking
        return [bundle for bundle in lacking if not self._is_meant_for_others(bundle, target)]

    def _is_meant_for_others(self, bundle: Bundle, target: GpuArch) -> bool:
        processors = {each.processor for each in bundle.targets}
        if stated := self.wheel.provenance:
            return bundle.targets in (frozenset(map(GpuArch.parse, each)) for each in stated.arch_subsets)
        versions, subset = _UPSTREAM_SUBSET
        is_upstreams = bool(processors) and processors <= subset and target.processor not in subset
        return is_upstreams and in_range(str(self.wheel.version), versions)
