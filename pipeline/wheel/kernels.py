"""How the GPU code of two wheels, or of two sets of object files, differs."""

import hashlib
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import IO, Literal

import msgspec
import pycxxfilt
from elftools.elf.elffile import ELFFile

from pipeline.support.errors import BadInput
from pipeline.support.folders import home
from pipeline.wheel.archive import UNREADABLE_MEMBER, open_wheel
from pipeline.wheel.bundles import MAGICS, entries_of, read_bundles
from pipeline.wheel.code_object import CodeObject, Kernel, Resources
from pipeline.wheel.elf import MAGIC

# Gives the name and the content of each file that may hold GPU code.
Files = Callable[[], Iterable[tuple[str, IO[bytes]]]]

_PACKED = (".kpack", ".aks2")  # TheRock's and AOTriton's own archives


class KernelChange(msgspec.Struct, frozen=True):
    id: str  # for --kernel
    name: str
    template: str
    symbol: str
    arch: str
    change: Literal["added", "removed", "changed"]
    worse: bool  # it spills more, or has a lower occupancy
    before: Resources | None
    after: Resources | None


@dataclass(frozen=True)
class Comparison:
    changes: tuple[KernelChange, ...]  # the worse ones first
    counts: dict[str, int]  # the kernels that were read, by architecture
    notes: tuple[str, ...]  # what was left out
    files: tuple[Files, Files]
    pairs: dict[KernelChange, tuple[Kernel | None, Kernel | None]]


def files_of_wheels(old: Path, new: Path) -> tuple[Files, Files]:
    """A file that both have, with the same size and checksum, is not unpacked."""
    return lambda: _members(old, new), lambda: _members(new, old)


def _members(path: Path, other: Path) -> Iterator[tuple[str, IO[bytes]]]:
    home("tmp").mkdir(parents=True, exist_ok=True)
    with open_wheel(path) as wheel, open_wheel(other) as twin:
        same = {(each.filename, each.file_size, each.CRC) for each in twin.members}
        for member in (m for m in wheel.members if (m.filename, m.file_size, m.CRC) not in same):
            try:
                with wheel.archive.open(member) as source:
                    start = source.read(max(map(len, MAGICS)))
                    if start.startswith((MAGIC, *MAGICS)) or member.filename.endswith(_PACKED):
                        with tempfile.TemporaryFile(dir=home("tmp")) as copy:  # ELF needs random access
                            copy.write(start)
                            shutil.copyfileobj(source, copy, 1 << 20)
                            yield member.filename, copy
            except UNREADABLE_MEMBER as error:
                raise BadInput(
                    f"{path.name}: {member.filename} is damaged ({error}).",
                    "Download, copy or build it again.",
                ) from error


def code_in(name: str, file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each code object, with its architecture where a bundle states it."""
    if name.endswith(_PACKED):
        raise ValueError("this kind of archive is not known")
    start, end = 0, file.seek(0, 2)
    file.seek(0)
    if file.read(len(MAGIC)) == MAGIC:
        if (elf := ELFFile(file))["e_machine"] == "EM_AMDGPU":
            file.seek(0)
            yield "", file.read()
        if not (section := elf.get_section_by_name(".hip_fatbin")):
            return
        if section["sh_type"] == "SHT_NOBITS":
            raise ValueError("its GPU code was split off into other files")
        start, end = section["sh_offset"], section["sh_offset"] + section["sh_size"]
    for bundle in list(read_bundles(file, start, end)):
        yield from (
            (str(entry.target), code) for entry, code in entries_of(file, bundle) if entry.target and code
        )


def compare(old: Files, new: Files) -> Comparison:
    known: dict[tuple[str, bytes], list[Kernel]] = {}  # most code objects are on both sides
    unread: dict[str, None] = {}

    def read(files: Files) -> Counter[Kernel]:
        found: Counter[Kernel] = Counter()
        for name, file in files():
            try:
                for arch, code in code_in(name, file):
                    if not code.startswith(MAGIC):
                        unread[f"{name}: its code for {arch} is no machine code"] = None
                        continue
                    if (key := (arch, hashlib.sha256(code).digest())) not in known:
                        known[key] = CodeObject(code, arch).kernels()
                    found.update(known[key])
            except Exception as error:  # on damaged input pyelftools raises nearly any kind
                unread[f"{name}: {str(error) or type(error).__name__}"] = None
        return found

    before, after = read(old), read(new)
    pairs = {_change(*pair): pair for pair in _pairs(before, after)}
    changes = sorted(pairs, key=lambda each: (not each.worse, each.arch, each.template, each.name))
    counts = Counter(arch for arch, _ in {kernel[:2] for kernel in (*before, *after)})
    notes = tuple(f"Not compared: {each}." for each in unread)
    return Comparison(tuple(changes), dict(sorted(counts.items())), notes, (old, new), pairs)


def code_object_of(files: Files, kernel: Kernel) -> CodeObject:
    """Read again, since all of a wheel's would not fit into memory."""
    for name, file in files():
        with suppress(Exception):  # `compare` has reported it
            for arch, code in code_in(name, file):
                may_have_it = arch in ("", kernel.arch) and kernel.symbol.encode() in code
                if may_have_it and kernel in (found := CodeObject(code, arch)).kernels():
                    return found
    raise BadInput("A file has changed while it was read.", "Run the same command again.")


def _pairs(before: Counter[Kernel], after: Counter[Kernel]) -> Iterator[tuple[Kernel | None, Kernel | None]]:
    """Several files may each have a kernel of one name. One more or less of the same copy is no change."""
    differing: dict[tuple[str, str], tuple[list[Kernel], list[Kernel]]] = defaultdict(lambda: ([], []))
    for side, kernels in enumerate((before - after, after - before)):
        for kernel in kernels:
            differing[kernel[:2]][side].append(kernel)
    for gone, come in differing.values():
        for old, new in zip_longest(gone, come):
            if (old and old not in after) or (new and new not in before):
                yield old, new


def _change(old: Kernel | None, new: Kernel | None) -> KernelChange:
    kernel = new or old
    assert kernel
    name, before, after = kernel.symbol, old and old.resources, new and new.resources
    with suppress(ValueError):
        name = (
            name.startswith("_Z") and pycxxfilt.demangle(name)
        ) or name  # or a kernel `f` would be a float
    return KernelChange(
        hashlib.sha256(kernel.symbol.encode()).hexdigest()[:8],
        name,
        split_name(name)[0],
        kernel.symbol,
        kernel.arch,
        "changed" if old and new else "added" if new else "removed",
        after is not None and _is_worse(before, after),
        before,
        after,
    )


def _is_worse(before: Resources | None, after: Resources) -> bool:
    if not before:
        return bool(after.vgpr_spills or after.sgpr_spills)
    spills = after.vgpr_spills > before.vgpr_spills or after.sgpr_spills > before.sgpr_spills
    return spills or (after.occupancy or 0) < (before.occupancy or 0)


def split_name(name: str) -> tuple[str, str]:
    """A kernel's template, and what tells it from that template's other kernels."""
    name = name.replace("(anonymous namespace)::", "").removeprefix("void ")
    name = re.sub(r"^std::enable_if<.*?>::type ", "", name)
    template = re.split(r"[<(]", name, maxsplit=1)[0]
    return template, name[len(template) :]
