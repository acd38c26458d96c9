"""Whether the loader will take the libraries once it has found them."""

import posixpath
from collections.abc import Iterator, Mapping

from pipeline.support.console import abbreviated_list
from pipeline.wheel import rocm
from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.audit.linking import FROM_TORCH, extends_torch
from pipeline.wheel.elf import Elf


def check_loadable(wheel: Wheel, libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    by_name = {posixpath.basename(name): elf for name, elf in libraries.items()}
    exports = frozenset().union(*(elf.exports for elf in libraries.values()))
    for name, elf in libraries.items():
        if elf.refusal and ".so" in posixpath.basename(name):
            yield Finding("unloadable-library", f"{name} cannot be loaded: {elf.refusal}.")
        for library, version in sorted(elf.versions):
            if library not in elf.needed:
                yield Finding(
                    "unloadable-library", f"{name} needs {version} of {library}, but does not load that file."
                )
            # A library without any versions gets a warning from the loader, and no refusal.
            if (
                library in by_name
                and (defined := by_name[library].defined_versions)
                and version not in defined
            ):
                yield Finding(
                    "unloadable-library", f"{name} needs {version}, which the wheel's {library} lacks."
                )
        undefined = sorted(symbol.decode(errors="replace") for symbol in elf.imports - exports)
        if undefined and wheel.is_torch:  # any other wheel gets them from torch
            yield Finding(
                "unloadable-library",
                f"{name} needs symbols that no library has: {abbreviated_list(undefined)}.",
            )


def check_one_hip(wheel: Wheel, libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    """Two runtimes in a process share no streams and no memory."""
    for stem in rocm.ONE_IN_A_PROCESS:
        held = rocm.copies_of(stem, libraries)
        needed = {each for elf in libraries.values() for each in elf.needed}
        inside = {each for name, elf in libraries.items() for each in (posixpath.basename(name), elf.soname)}
        others = sorted(each for each in needed - inside if rocm.stem_of(each) == stem)
        if extends_torch(wheel) or (not wheel.is_torch and needed.intersection(FROM_TORCH)):
            others = ["torch's"]
        if held and len(both := [*held, *others]) > 1:
            yield Finding("second-runtime", f"A process would get both {both[0]} and {both[1]}.")


def check_one_rocm(wheel: Wheel, libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    for older, newer in _mismatched(libraries):
        if not _as_a_distribution_has_them(wheel, older, newer):
            yield Finding("mixed-rocm", f"{older} and {newer} belong to different releases of ROCm.")


def mixed_rocm_notes(wheel: Wheel, libraries: Mapping[str, Elf]) -> Iterator[str]:
    pairs = [pair for pair in _mismatched(libraries) if _as_a_distribution_has_them(wheel, *pair)]
    for older, newer in pairs[:1]:
        yield (
            f"{older} and {newer} belong to different releases of ROCm. The wheel will load with its "
            "toolchain's packages, and with no ROCm of AMD's."
        )


def _mismatched(libraries: Mapping[str, Elf]) -> list[tuple[str, str]]:
    return rocm.mismatched({name for elf in libraries.values() for name in (elf.soname, *elf.needed)})


def _as_a_distribution_has_them(wheel: Wheel, older: str, newer: str) -> bool:
    """A distribution may move its libraries to a new ROCm one by one, and each then works with the others."""
    stated = wheel.provenance
    if not stated or not stated.toolchain_packages or rocm.stem_of(older) == rocm.stem_of(newer):
        return False
    return {older, newer} <= set(stated.external_libraries)
