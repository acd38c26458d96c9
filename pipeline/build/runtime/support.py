"""Which GPUs a toolchain's libraries have code for."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.build.runtime.gpu_code import first_bundle
from pipeline.support.errors import BadInput
from pipeline.toolchain import Toolchain
from pipeline.wheel.audit.library_data import BLAS_DATA, targets_in
from pipeline.wheel.gpu_archs import GpuArch, covers, listed

_WITHOUT = {
    "rocblas": "rocBLAS",
    "hipblaslt": "hipBLASLt (rocBLAS does its matrix products)",
    "rccl": "RCCL (training on several GPUs needs gloo)",
    "rocsolver": "rocSOLVER (linear algebra fails)",
    "rocsparse": "rocSPARSE (sparse products fail)",
    "rocrand": "rocRAND",
    "rocfft": "rocFFT (FFTs fail)",
}


def served_by_library(toolchain: Toolchain) -> dict[str, set[GpuArch]]:
    """A library is left out where it is missing, or keeps its code in a way that is not known here."""
    found = {}
    for stem in _WITHOUT:
        for library in _libraries(toolchain, stem):
            stated = toolchain.env.get(f"{stem.upper()}_TENSILE_LIBPATH")
            data = toolchain.host_path(stated) if stated else library.parent / stem
            names = [name for _, _, files in os.walk(data) for name in files]
            if served := targets_in(names, BLAS_DATA["index"]) or first_bundle(library):
                found[stem] = served
            break
    return found


def lacking(served: dict[str, set[GpuArch]], archs: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """By library, the GPUs that it has nothing for."""
    found = {
        stem: tuple(a for a in archs if not covers(code, GpuArch.parse(a))) for stem, code in served.items()
    }
    return {stem: missing for stem, missing in found.items() if missing}


def describe_support(toolchain: Toolchain, archs: Sequence[str], always: bool = False) -> list[str]:
    """A line for each GPU that something lacks. One that cannot multiply matrices is refused."""
    served = served_by_library(toolchain)
    lacks = lacking(served, archs)
    for arch in lacks.get("rocblas", ()):
        raise BadInput(
            f"The rocBLAS of toolchain {toolchain.name} has no kernels for {arch}, "
            "so matrix products would fail.",
            _nearest(arch, served["rocblas"]),
        )
    lines = []
    for arch in archs:
        if names := [_WITHOUT[stem] for stem, missing in lacks.items() if arch in missing]:
            lines.append(f"{arch}: ROCm {toolchain.rocm_version} has no {', no '.join(names)}")
        elif always:
            lines.append(f"{arch}: {', '.join(served) or 'no library that could be read'} has code for it")
    return lines


def _libraries(toolchain: Toolchain, stem: str) -> Iterator[Path]:
    rocm = toolchain.host_path(toolchain.env["ROCM_PATH"])
    for pattern in ("lib", "lib64", "lib/*-linux-*"):
        yield from filter(Path.is_file, rocm.glob(f"{pattern}/lib{stem}.so"))


def _nearest(arch: str, served: set[GpuArch]) -> str:
    """GPUs of RDNA whose names differ in the last digit run each other's code."""
    processor = GpuArch.parse(arch).processor
    kin = sorted(each.processor for each in served if each.processor[:-1] == processor[:-1])
    if not kin or len(processor) != len("gfx1030"):
        return f"Choose a toolchain whose rocBLAS has it. This one serves {listed(served)}."
    override = f"{kin[0][3:5]}.{kin[0][5]}.{kin[0][6]}"
    return f"Build for the nearest, with --arch {kin[0]}, and run with HSA_OVERRIDE_GFX_VERSION={override}."
