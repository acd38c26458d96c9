"""Whether each bundled ROCm library finds its kernels and tables, which it looks for beside itself."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.audit.gpu_code import is_optional
from pipeline.wheel.elf import Elf
from pipeline.wheel.gpu_archs import PROCESSOR, SPIRV, GpuArch, covers
from pipeline.wheel.rocm import stem_of

_BLAS_LIBRARIES = {"rocblas": "rocBLAS", "hipblaslt": "hipBLASLt"}
# hipBLASLt has no kernels for GPUs without matrix instructions; PyTorch uses rocBLAS on them.
_BEFORE_HIPBLASLT = re.compile(r"gfx([78]\d\d|90[02469c]|10\d\d|(9|10-\d)-generic)")
_TARGET_IN_NAME = re.compile(rf"({PROCESSOR})((?:-(?:sramecc|xnack)[+-])*)(?![0-9a-z])")
BLAS_DATA = {
    "index": r"TensileLibrary(_lazy)?(_gfx[^_]+)?\.(dat|yaml)(\.\w+)?",
    "kernels": r".*\.(hsaco|co)",
}
_INDEX_FOR_ALL = ("TensileLibrary.dat", "TensileLibrary.yaml")  # older releases have just one
_AOTRITON_WITH_IMAGES = (0, 8)  # before that, its kernels were inside the library


def check_blas_data(
    wheel: Wheel, libraries: Mapping[str, Elf], asked: Sequence[GpuArch]
) -> Iterator[Finding]:
    for library in libraries:
        if not (title := _BLAS_LIBRARIES.get(stem := stem_of(library))):
            continue
        debians = f"{stem}/{libraries[library].soname.rpartition('.')[2]}/library"
        places = (f"{stem}/library", debians, f"../{stem}/library", "library", "../../Tensile/library")
        folders = [_beside(library, place) for place in places]
        files = _files_under(wheel, folders)
        held = {kind: targets_in(files, pattern) for kind, pattern in BLAS_DATA.items()}
        if any(posixpath.basename(name) in _INDEX_FOR_ALL for name in files):
            del held["index"]
        for target in asked:
            is_too_old = stem == "hipblaslt" and _BEFORE_HIPBLASLT.fullmatch(target.processor)
            if is_too_old or target.processor == SPIRV or is_optional(wheel, library, target):
                continue
            if lacking := [kind for kind, targets in held.items() if not covers(targets, target)]:
                yield Finding(
                    "missing-blas-data",
                    f"{title} is bundled without its {' and '.join(lacking)} for {target}. "
                    f"It looks in {folders[0]}.",
                )


def check_aotriton_images(wheel: Wheel, libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    for library, elf in libraries.items():
        version = tuple(map(int, re.findall(r"\.(\d+)", elf.soname)))
        folder = _beside(library, "aotriton.images")
        if (
            stem_of(library) == "aotriton_v2"
            and version >= _AOTRITON_WITH_IMAGES
            and not _files_under(wheel, [folder])
        ):
            yield Finding("missing-library-data", f"AOTriton is bundled without its kernels in {folder}.")


def _beside(library: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(library), path))


def _files_under(wheel: Wheel, folders: Iterable[str]) -> list[str]:
    starts = tuple(f"{folder}/" for folder in folders)
    return [name for name, size in wheel.sizes.items() if size and name.startswith(starts)]


def targets_in(files: Iterable[str], pattern: str) -> set[GpuArch]:
    """File names write `gfx90a:xnack+` as `gfx90a-xnack+`."""
    return {
        GpuArch(processor, tuple(re.findall(r"(?:sramecc|xnack)[+-]", features)))
        for name in files
        if re.fullmatch(pattern, posixpath.basename(name))
        for processor, features in _TARGET_IN_NAME.findall(name)[-1:]
    }
