"""Whether each GPU that the wheel is for finds its code."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pipeline.support.console import abbreviated_list
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.elf import Elf
from pipeline.wheel.gpu_archs import GpuArch, covers, listed
from pipeline.wheel.rocm import stem_of


def torch_targets(libraries: Mapping[str, Elf]) -> list[GpuArch]:
    """All that PyTorch's own kernels were compiled for. Bundled ROCm libraries often hold more."""
    own = [elf for name, elf in libraries.items() if stem_of(name) == "torch_hip"] or libraries.values()
    return sorted({target for elf in own for bundle in elf.bundles for target in bundle.targets})


def in_every_bundle(libraries: Mapping[str, Elf], targets: Iterable[GpuArch]) -> list[GpuArch]:
    kinds = {bundle.targets for elf in libraries.values() for bundle in elf.bundles}
    return [target for target in targets if all(covers(kind, target) for kind in kinds)]


def check_bundles(libraries: Mapping[str, Elf], asked: Sequence[GpuArch]) -> Iterator[Finding]:
    if not torch_targets(libraries):
        yield Finding("no-gpu-code", "PyTorch's libraries hold no code for any AMD GPU.")
    for name, elf in libraries.items():
        if elf.bundle_fault:
            yield Finding("unreadable-bundle", f"{name}: {elf.bundle_fault}.")
        for target in asked:
            if lacking := [bundle for bundle in elf.bundles if not covers(bundle.targets, target)]:
                yield Finding(
                    "missing-arch",
                    f"{name}: {len(lacking)} of {len(elf.bundles)} bundles have no code for {target}. "
                    f"The first, at byte {lacking[0].offset}, has code for {listed(lacking[0].targets)}.",
                )


def xnack_notes(libraries: Mapping[str, Elf], asked: Sequence[GpuArch]) -> Iterator[str]:
    for target in in_every_bundle(libraries, asked):
        if not any(feature.startswith("xnack") for feature in target.features):
            turned_on = GpuArch(target.processor, (*target.features, "xnack+"))
            if names := [
                name for name, elf in libraries.items() if not in_every_bundle({name: elf}, [turned_on])
            ]:
                yield f"With HSA_XNACK=1, {target} finds no code in {abbreviated_list(names)}."
