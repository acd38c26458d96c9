"""Whether each GPU that the wheel is for finds its code, and its rocBLAS and hipBLASLt data."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding, some
from pipeline.wheel.elf import Elf
from pipeline.wheel.gpu_archs import PROCESSOR, Target, covers, listed

_BLAS_LIBRARIES = {"rocblas": "rocBLAS", "hipblaslt": "hipBLASLt"}
# hipBLASLt has no kernels for GPUs without matrix instructions; PyTorch uses rocBLAS on them.
_BEFORE_HIPBLASLT = re.compile(r"gfx([78]\d\d|90[02469c]|10\d\d|(9|10-\d)-generic)")
_TARGET_IN_NAME = re.compile(rf"({PROCESSOR})((?:-(?:sramecc|xnack)[+-])*)(?![0-9a-z])")
_BLAS_DATA = {
    "index": r"TensileLibrary(_lazy)?(_gfx[^_]+)?\.(dat|yaml)(\.\w+)?",
    "kernels": r".*\.(hsaco|co)",
}
_INDEX_FOR_ALL = ("TensileLibrary.dat", "TensileLibrary.yaml")  # older releases have just one


def torch_targets(libraries: Mapping[str, Elf]) -> list[Target]:
    """All that PyTorch's own kernels were compiled for. Bundled ROCm libraries often hold more."""
    own = [elf for name, elf in libraries.items() if _is_library(name, "torch_hip")] or libraries.values()
    return sorted({target for elf in own for bundle in elf.bundles for target in bundle.targets})


def in_every_bundle(libraries: Mapping[str, Elf], targets: Iterable[Target]) -> list[Target]:
    kinds = {bundle.targets for elf in libraries.values() for bundle in elf.bundles}
    return [target for target in targets if all(covers(kind, target) for kind in kinds)]


def check_bundles(libraries: Mapping[str, Elf], asked: Sequence[Target]) -> Iterator[Finding]:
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


def xnack_notes(libraries: Mapping[str, Elf], asked: Sequence[Target]) -> Iterator[str]:
    for target in in_every_bundle(libraries, asked):
        if not any(feature.startswith("xnack") for feature in target.features):
            turned_on = Target(target.processor, (*target.features, "xnack+"))
            if names := [
                name for name, elf in libraries.items() if not in_every_bundle({name: elf}, [turned_on])
            ]:
                yield f"With HSA_XNACK=1, {target} finds no code in {some(names)}."


def check_blas_data(wheel: Wheel, libraries: Mapping[str, Elf], asked: Sequence[Target]) -> Iterator[Finding]:
    for stem, title in _BLAS_LIBRARIES.items():
        if not any(_is_library(name, stem) for name in libraries):
            continue
        files = [name for name, size in wheel.sizes.items() if size and stem in name.split("/")[:-1]]
        held = {kind: _targets_in(files, pattern) for kind, pattern in _BLAS_DATA.items()}
        if any(posixpath.basename(name) in _INDEX_FOR_ALL for name in files):
            del held["index"]
        for target in asked:
            if stem == "hipblaslt" and _BEFORE_HIPBLASLT.fullmatch(target.processor):
                continue
            if lacking := [kind for kind, targets in held.items() if not covers(targets, target)]:
                yield Finding(
                    "missing-blas-data",
                    f"{title} is bundled without its {' and '.join(lacking)} for {target}.",
                )


def _targets_in(files: Iterable[str], pattern: str) -> set[Target]:
    """File names write `gfx90a:xnack+` as `gfx90a-xnack+`."""
    return {
        Target(processor, tuple(re.findall(r"(?:sramecc|xnack)[+-]", features)))
        for name in files
        if re.fullmatch(pattern, posixpath.basename(name))
        for processor, features in _TARGET_IN_NAME.findall(name)[-1:]
    }


def _is_library(path: str, stem: str) -> bool:
    """auditwheel puts a hash into the name of a library that it bundles."""
    return bool(re.match(rf"lib{stem}(-[0-9a-f]+)?\.so", posixpath.basename(path)))
