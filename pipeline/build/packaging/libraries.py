"""Which libraries a wheel bundles, and making its own ones load them.

`auditwheel repair` refuses a toolchain whose glibc is newer than its policies, as Debian's ROCm has. So we
take the policies from it, and run patchelf ourselves.
"""

import fnmatch
import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.build.packaging.symbols import make_imports_optional
from pipeline.build.target import BuildTarget
from pipeline.project.release import Libraries
from pipeline.support import machine
from pipeline.support.errors import Failed
from pipeline.support.files import key_of, sha256_of
from pipeline.support.process import workers
from pipeline.toolchain import Toolchain
from pipeline.wheel import rocm
from pipeline.wheel.elf import Elf, inside_wheel, read_elf
from pipeline.wheel.platforms import baseline_libraries

# These come from the machine, or from the runtime wheel.
_ROCM = (*rocm.LIBRARIES, "libdrm*")
_PYTHON = "libpython3*"  # the interpreter that imports torch has these symbols already
_MPI, _MPI_SYMBOL = "libmpi.so*", re.compile(r"P?MPI_|ompi_")
_MOST_PATCHELFS = 2  # each holds a whole library in memory
_TEXT = (".h", ".hpp", ".cuh", ".py", ".pyi")  # most of a wheel; the audit still looks into each
_KEPT_RUN_PATH = re.compile(r"\$\{?ORIGIN\b|/opt/rocm")


@dataclass(frozen=True)
class Linked:
    elves: Mapping[str, Elf]  # every library and program, by its path in the wheel
    sources: Mapping[str, Path]  # where each of those lies
    edits: Mapping[str, list[list[str]]]  # patchelf's options, for each of its calls
    bundled: Mapping[str, str]  # soname to its path in the toolchain
    external: tuple[str, ...]
    for_runtime: Mapping[str, str]  # those of `external` that ROCm has or needs, with their paths


def bundle_libraries(
    folder: Path,
    names: Iterable[str],
    copies: str,
    target: BuildTarget,
    rules: Libraries,
    in_torch: Collection[str],
    kept: Path,
) -> Linked:
    """`names` are the wheel's files in `folder`, which stays as it is. What they need goes under `copies`.

    `in_torch` names the files that a companion finds loaded, since it imports torch first. `kept` is the
    folder of `rewriting`.
    """
    toolchain = target.toolchain
    kept.mkdir(exist_ok=True)
    own = {
        name: elf for name in sorted(names) if not name.endswith(_TEXT) and (elf := read_file(folder / name))
    }
    sources = {name: folder / name for name in own}
    uses_mpi = any(fnmatchcase(soname, _MPI) for elf in own.values() for soname in elf.needed)
    inside = {Path(name).name for name in own} | baseline_libraries()
    located = locate([f"./{name}" for name in own], toolchain, folder)
    declared = (*_ROCM, *rules.external, *in_torch)
    # What an external library needs is on the machine anyway. With a second copy in the process, each
    # would call the other's functions on its own data, as libnuma does at start-up.
    outside = [
        path
        for soname, path in located.items()
        if _listed(soname, declared) and not _listed(soname, rules.bundled)
    ]
    not_ours = (*declared, *locate(outside, toolchain, folder))
    elves, bundled, external, renamed = dict(own), {}, set(), {}
    waiting = list(own.items())
    while waiting:
        user, elf = waiting.pop()
        for soname in elf.needed:
            if soname in inside or soname in renamed or fnmatchcase(soname, _PYTHON):
                continue
            if _listed(soname, not_ours) and not _listed(soname, rules.bundled):
                external.add(soname)
                continue
            if soname not in located:
                raise Failed(
                    f"{user} needs {soname}, which toolchain {toolchain.name} does not have.",
                    "Install it, or list it under release > libraries > external in fork.yaml.",
                )
            source = located[soname]
            renamed[soname] = own_name(toolchain.host_path(source), soname)
            if renamed[soname] in in_torch:  # a second OpenMP runtime, for one, would abort the process
                external.add(renamed[soname])
                continue
            bundled[soname] = source
            name = f"{copies}/{renamed[soname]}"
            sources[name] = toolchain.host_path(source)
            if library := read_file(sources[name]):
                if not uses_mpi and library.soname.startswith("libgloo"):
                    sources[name], library = _without_mpi(
                        sources[name], library, toolchain, kept / renamed[soname]
                    )
                elves[name] = library
                waiting.append((soname, library))
    found = {soname: located[soname] for soname in sorted(external) if soname in located}
    rocms = [path for soname, path in found.items() if _listed(soname, _ROCM)]
    of_rocm = (*_ROCM, *locate(rocms, toolchain, folder)) if target.ships_runtime and rocms else ()
    for_runtime = {
        soname: path
        for soname, path in found.items()
        if _listed(soname, of_rocm) and not _listed(soname, rules.external)
    }
    # For programs, which do not import torch first.
    held = [*elves, *(f"{rocm.RUNTIME_LIBRARIES}/{soname}" for soname in for_runtime)]
    edits = {name: _patchelf_edits(name, elf, held, name not in own, renamed) for name, elf in elves.items()}
    return Linked(elves, sources, edits, dict(sorted(bundled.items())), tuple(sorted(external)), for_runtime)


def _without_mpi(library: Path, elf: Elf, toolchain: Toolchain, copy: Path) -> tuple[Path, Elf]:
    """Debian's gloo can start through MPI, which a torch without MPI never asks it to do. Open MPI would
    bring UCX along, and that takes over SIGHUP and SIGSEGV as soon as it is loaded."""
    if not (mpi := fnmatch.filter(elf.needed, _MPI)):
        return library, elf
    shutil.copyfile(library, copy)
    make_imports_optional(copy, _MPI_SYMBOL)
    toolchain.run(["patchelf", "--remove-needed", *mpi, copy], writable=[copy.parent])
    return copy, read_file(copy) or elf


@contextmanager
def rewriting(linked: Linked, toolchain: Toolchain, kept: Path) -> Iterator[dict[str, Future[Path]]]:
    """Each library as the wheel is to hold it. `kept` holds those files from one run to the next."""
    sources, edits, patchelf = linked.sources, linked.edits, toolchain.ask("patchelf", "--version")

    def rewrite(name: str) -> Path:
        if not edits.get(name):
            return sources[name]
        result = kept / key_of(name, sha256_of(sources[name]), edits[name], patchelf)
        if not result.exists():
            draft = shutil.copyfile(sources[name], f"{result}-{posixpath.basename(name)}")
            for edit in edits[name]:  # one kind a call: patchelf has damaged files when given several
                toolchain.run(["patchelf", *edit, draft], writable=[kept])
            with open(draft, "rb") as written:
                os.fsync(written.fileno())
            os.replace(draft, result)
        return result

    with workers(min(machine.cores(), _MOST_PATCHELFS)) as pool:
        yield (files := {name: pool.submit(rewrite, name) for name in sources})
        in_use = {file.result() for file in files.values()}
    for outdated in set(kept.iterdir()) - in_use:
        outdated.unlink()


def read_file(file: Path) -> Elf | None:
    with file.open("rb") as stream:
        return read_elf(stream)


def _listed(soname: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(soname, pattern) for pattern in patterns)


def locate(files: Sequence[str], toolchain: Toolchain, folder: Path) -> dict[str, str]:
    """Where the toolchain's own loader finds each library that `files` need, directly or not."""
    if any((folder / file).is_relative_to(folder) for file in files):
        listing = toolchain.run(["ldd", *files], cwd=folder, check=False)
    else:
        listing = toolchain.inspect("ldd", *files)
    paths = dict(re.findall(r"^\s+(\S+) => (/.*) \(0x", listing.output, re.MULTILINE))
    return dict(zip(paths, real_paths(list(paths.values()), toolchain), strict=True))


def real_paths(paths: Sequence[str], toolchain: Toolchain) -> list[str]:
    """Followed inside the toolchain: from the host, an absolute link would lead out of its root."""
    return toolchain.run(["realpath", "-m", "--", *paths]).output.splitlines() if paths else []


def own_name(source: Path, soname: str) -> str:
    """So that another wheel's build of the library is never taken for it."""
    stem, dot, ending = soname.partition(".")
    return f"{stem}-{sha256_of(source)[:8]}{dot}{ending}"


def _run_path(name: str, needed: Iterable[str], held: Collection[str], kept: list[str]) -> list[str]:
    """`kept`, and a way to each needed library of the wheel that those do not reach. Some packages, such as
    torchaudio, otherwise rely on loading their libraries in the right order."""
    wanted = list(kept)
    for soname in needed:
        files = [file for file in held if posixpath.basename(file) == soname]
        if files and set(map(posixpath.dirname, files)).isdisjoint(inside_wheel(name, wanted)):
            way = posixpath.relpath(Path(files[0]).parent, Path(name).parent)
            wanted.append(f"$ORIGIN/{way}".removesuffix("/."))
    return wanted


def _patchelf_edits(
    name: str, elf: Elf, held: Collection[str], is_copy: bool, renamed: Mapping[str, str]
) -> list[list[str]]:
    edits = [["--set-soname", posixpath.basename(name)]] if is_copy else []
    replaced = [soname for soname in elf.needed if soname in renamed]
    edits.append([word for soname in replaced for word in ("--replace-needed", soname, renamed[soname])])
    edits += [["--remove-needed", soname] for soname in elf.needed if fnmatchcase(soname, _PYTHON)]

    stated = list(elf.runpath or elf.rpath)
    kept = [] if is_copy else list(filter(_KEPT_RUN_PATH.match, stated))
    wanted = _run_path(name, (renamed.get(soname, soname) for soname in elf.needed), held, kept)
    if wanted != stated:
        kind = ["--force-rpath"] if elf.rpath and not elf.runpath else []
        # Setting it blots out the old text, which removing it would leave in the file.
        edits += [[*kind, "--set-rpath", ":".join(wanted)], [] if wanted else ["--remove-rpath"]]
    return list(filter(None, edits))
