"""Whether the loader will find every library, on a machine that has only what the wheel declares."""

import fnmatch
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping

from pipeline.support.console import abbreviated_list
from pipeline.wheel import rocm
from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.elf import ORIGIN, Elf, inside_wheel
from pipeline.wheel.platforms import baseline_libraries

_SYSTEM_FOLDER = re.compile(r"/(usr/)?(local/)?lib(64)?(/.*)?|/opt/(rocm[^/]*|amdgpu)(/.*)?")
_IMPORTED_FIRST = ("torch/lib/libtorch_global_deps.so", "torch/_C.*so")
_TORCH_OWN = ("libtorch*", "libc10*")
# What `import torch` has loaded from a ROCm build.
FROM_TORCH = tuple(
    f"lib{name}.so" for name in ("torch", "torch_cpu", "torch_hip", "torch_python", "c10", "c10_hip", "shm")
)


def extends_torch(wheel: Wheel) -> bool:
    return not wheel.is_torch and any(each.name.lower() == "torch" for each in wheel.requirements)


def declared_libraries(wheel: Wheel) -> list[str]:
    """Patterns for the libraries that the wheel says come from outside it."""
    uses_sdk = any(re.match(r"rocm($|[-_.]sdk)", each.name.lower()) for each in wheel.requirements)
    stated = wheel.provenance or wheel.runtime_provenance
    return [
        *((*FROM_TORCH, *rocm.LIBRARIES) if extends_torch(wheel) else ()),
        *(stated.external_libraries if stated else ()),
        *(rocm.LIBRARIES if uses_sdk else ()),  # torch loads those packages before its own libraries
    ]


def check_run_paths(libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    users = defaultdict(list)
    for name, elf in libraries.items():
        for folder in dict.fromkeys(elf.rpath + elf.runpath):
            if not ORIGIN.match(folder) and not _SYSTEM_FOLDER.fullmatch(posixpath.normpath(folder)):
                users[folder].append(name)
    for folder, names in users.items():
        place = "a folder of the build machine" if folder.startswith("/") else "the user's current folder"
        yield Finding(
            "bad-run-path", f"The run path {folder!r} points into {place}, in {abbreviated_list(names)}."
        )


def check_no_copy_of_torch(libraries: Mapping[str, Elf]) -> Iterator[Finding]:
    """auditwheel adds a hash to the name of what it bundles."""
    copies = [
        name for name in libraries if re.sub(r"-[0-9a-f]{8}\b", "", posixpath.basename(name)) in FROM_TORCH
    ]
    if copies:
        yield Finding("bundled-torch", f"A process must not get a second {abbreviated_list(copies)}.")


def check_dependencies(
    wheel: Wheel, libraries: Mapping[str, Elf], external: Collection[str]
) -> Iterator[Finding]:
    users = defaultdict(list)
    baseline = baseline_libraries()
    for user, needed in sorted(_unresolved(libraries)):
        declared = _matches(needed, external) and not (wheel.is_torch and _matches(needed, _TORCH_OWN))
        if needed not in baseline and not declared:
            users[needed].append(user)
    for needed, names in sorted(users.items()):
        if held := [name for name in libraries if posixpath.basename(name) == needed]:
            yield Finding(
                "unreachable-library",
                f"The wheel holds {held[0]}, but no run path leads there from {abbreviated_list(names)}.",
            )
        else:
            yield Finding(
                "missing-library",
                f"{needed} is not in the wheel, the platform's baseline or the declared external libraries. "
                f"It is needed by {abbreviated_list(names)}.",
            )


def _unresolved(libraries: Mapping[str, Elf]) -> set[tuple[str, str]]:
    """(user, needed) pairs: first for `import torch`, then for each other file, loaded after that or run."""
    imported = _Process(libraries)
    for pattern in _IMPORTED_FIRST:
        for name in fnmatch.filter(libraries, pattern):
            imported.load(name)
    unresolved = set(imported.unresolved)
    needed_by_others = {needed for elf in libraries.values() for needed in elf.needed}
    reached = set(imported.files)
    # A library that another one needs may owe its search path to that one, so it is tried alone last.
    for name in sorted(libraries, key=lambda name: posixpath.basename(name) in needed_by_others):
        if name not in reached:
            process = _Process(libraries, () if libraries[name].is_program else imported.names)
            process.load(name)
            unresolved |= process.unresolved
            reached |= process.files
    return unresolved


class _Process:
    """Loads libraries in the order, and with the search rules, of ld.so(8)."""

    def __init__(self, libraries: Mapping[str, Elf], already_loaded: Collection[str] = ()) -> None:
        self.libraries = libraries
        self.names = set(already_loaded)
        self.files: set[str] = set()
        self.unresolved: set[tuple[str, str]] = set()

    def load(self, first: str) -> None:
        self._add(first)
        waiting: deque[tuple[str, list[str]]] = deque([(first, [])])
        while waiting:
            name, inherited = waiting.popleft()
            elf = self.libraries[name]
            rpath = inherited if elf.runpath else inside_wheel(name, elf.rpath) + inherited
            folders = inside_wheel(name, elf.runpath) if elf.runpath else rpath
            for needed in (each for each in elf.needed if each not in self.names):
                candidates = inside_wheel(name, (needed,)) or [
                    posixpath.join(each, needed) for each in folders
                ]
                found = next((each for each in candidates if each in self.libraries), None)
                if found is None:
                    self.unresolved.add((name, needed))
                elif found not in self.files:
                    self._add(found, needed)
                    waiting.append((found, rpath))

    def _add(self, file: str, *names: str) -> None:
        self.files.add(file)
        self.names |= {self.libraries[file].soname, *names}


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
