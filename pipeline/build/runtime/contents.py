"""Gathering a runtime's files from the toolchain, and making them find each other and nothing else."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pipeline.build.packaging.libraries import locate, own_name, read_file, real_paths
from pipeline.build.packaging.symbols import lower_glibc
from pipeline.build.runtime.gpu_code import copy_for, require_unchanged, wanted_by
from pipeline.build.runtime.headers import headers_for
from pipeline.build.target import BuildTarget
from pipeline.support.errors import Failed
from pipeline.toolchain import Toolchain
from pipeline.wheel import rocm
from pipeline.wheel.elf import Elf
from pipeline.wheel.gpu_archs import PROCESSOR, GpuArch
from pipeline.wheel.platforms import baseline_libraries

# No library names these as needed: HIP, hipRTC and rocSOLVER open them while they run.
_OPENED_LATER = ("libamd_comgr.so", "libhiprtc-builtins.so", "librocsparse.so")
# These are opened without their version too. A wheel holds no links, so a tiny library stands in.
_UNVERSIONED = ("amdhip64", "hsa-runtime64", "hiprtc-builtins")
_WITH_DATA = ("rocblas", "hipblaslt", "rocfft")  # in a folder of that name beside the library
_FORTIFY = Path(__file__).with_name("fortify.c")
_FORTIFY_LIBRARY = "libtorchfork-fortify.so"
_GPU_NAMES = "/usr/share/libdrm/amdgpu.ids"


@dataclass
class Contents:
    """`folder` becomes the package. In `settings`, {folder} stands for the place that it is installed to."""

    folder: Path
    target: BuildTarget
    origins: dict[str, str] = field(default_factory=dict)  # by the name that a notice is given under
    headers: list[str] = field(default_factory=list)  # their paths in the toolchain
    external: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def toolchain(self) -> Toolchain:
        return self.target.toolchain

    def gather(
        self, needed: Mapping[str, str], external: Collection[str], lacks: Mapping[str, tuple[str, ...]]
    ) -> None:
        """`needed` has the path of each library that torch names."""
        linker = self._linker()
        libraries = self._with_dependencies(needed, linker, external)
        # Any other gets a name of its own, so that it never stands in for the system's, such as Mesa's LLVM.
        names = {
            soname: soname if rocm.is_rocm(soname) or soname in needed else own_name(self._file(path), soname)
            for soname, path in libraries.items()
        }
        for soname, path in libraries.items():
            self._add(path, f"lib/{names[soname]}", names)
            stem = rocm.stem_of(soname)
            if stem in _WITH_DATA and lacks.get(stem) != self.target.archs:
                for data in self._data_for_these_gpus(f"{posixpath.dirname(path)}/{stem}"):
                    self._add(data, f"lib/{posixpath.relpath(data, posixpath.dirname(path))}", names)
            if (plain := soname.partition(".so")[0]).removeprefix(
                "lib"
            ) in _UNVERSIONED and soname != f"{plain}.so":
                self._link(f"{plain}.so", "-nostdlib", "-Wl,--no-as-needed", self.folder / "lib" / soname)
            if soname.startswith("libMIOpen"):
                self._add_headers(self.folder / "lib" / soname)
            if soname.startswith("libdrm_amdgpu") and self._file(_GPU_NAMES).is_file():
                self._add(_GPU_NAMES, "share/amdgpu.ids", names)
                self.settings["AMDGPU_ASIC_ID_TABLE_PATH"] = "{folder}/share/amdgpu.ids"
        self.origins |= libraries
        for path in linker:
            self._add(path, "bin/ld.lld", names)
            self.origins["ld.lld"] = path
            self.settings["TRITON_HIP_LLD_PATH"] = "{folder}/bin/ld.lld"

    def _file(self, path: str) -> Path:
        return self.toolchain.host_path(path)

    def _add_headers(self, library: Path) -> None:
        """After the machine's own, so that they change nothing for another user of hipRTC."""
        places = set()
        for place, name, path in headers_for(library, self.target, self.folder.parent):
            self._add(path, f"include/{place}/{name}", {})
            self.headers.append(path)
            places.add(place)
        if places:
            options = (f"-idirafter{{folder}}/include/{place}" for place in sorted(places))
            self.settings["HIPRTC_COMPILE_OPTIONS_APPEND"] = " ".join(options)

    def _linker(self) -> list[str]:
        """Triton links each kernel that it compiles."""
        env = self.toolchain.env
        folder = env.get("HIP_CLANG_PATH") or f"{env['ROCM_PATH']}/llvm/bin"
        return [
            path for path in real_paths([f"{folder}/ld.lld"], self.toolchain) if self._file(path).is_file()
        ]

    def _with_dependencies(
        self, needed: Mapping[str, str], programs: list[str], external: Collection[str]
    ) -> dict[str, str]:
        folders = dict.fromkeys(
            posixpath.dirname(path) for name, path in needed.items() if rocm.is_rocm(name)
        )
        later = real_paths(
            [f"{folder}/{name}" for folder in folders for name in _OPENED_LATER], self.toolchain
        )
        found = dict(needed) | {self._read(path).soname: path for path in later if self._file(path).is_file()}
        located = locate([*found.values(), *programs], self.toolchain, self.folder)
        waiting, baseline = [*found.values(), *programs], baseline_libraries()
        while waiting:
            for soname in self._read(user := waiting.pop()).needed:
                if soname in found or soname in baseline:
                    continue
                if any(fnmatchcase(soname, pattern) for pattern in external):
                    self.external.append(soname)
                elif soname in located:
                    found[soname] = located[soname]
                    waiting.append(located[soname])
                else:
                    raise Failed(
                        f"{user} needs {soname}, which toolchain {self.toolchain.name} does not have.",
                        "Install it, or list it under release > libraries > external in fork.yaml.",
                    )
        return dict(sorted(found.items()))

    def _read(self, path: str) -> Elf:
        if not (elf := read_file(self._file(path))):
            raise Failed(f"{path} is not a library.", f"Repair toolchain {self.toolchain.name}.")
        return elf

    def _data_for_these_gpus(self, folder: str) -> Iterator[str]:
        wanted = wanted_by(self.target.archs)
        for file in sorted(filter(Path.is_file, self._file(folder).rglob("*"))):
            path = file.relative_to(self._file(folder)).as_posix()
            named = re.findall(PROCESSOR, path)
            if not named or any(wanted(GpuArch(each)) for each in named):
                yield f"{folder}/{path}"

    def _add(self, path: str, name: str, names: Mapping[str, str]) -> None:
        copy = self.folder / name
        hashes = copy_for(self._file(path), copy, wanted_by(self.target.archs))
        if not (elf := read_file(copy)):
            return
        copy.chmod(0o755)
        supplied = _FORTIFY.read_text()
        untied = lower_glibc(copy, self.toolchain.glibc_version(), lambda symbol: f"{symbol}(" in supplied)
        edits = [["--set-soname", copy.name]] if elf.soname not in ("", copy.name) else []
        renamed = [(each, names[each]) for each in elf.needed if names.get(each, each) != each]
        edits.append([word for pair in renamed for word in ("--replace-needed", *pair)])
        if any(f"{symbol}(" in supplied for symbol in untied):
            self._link(_FORTIFY_LIBRARY, "-O2", _FORTIFY)
            edits.append(["--add-needed", _FORTIFY_LIBRARY])
        way = posixpath.relpath("lib", posixpath.dirname(name))
        # DT_RPATH, since LD_LIBRARY_PATH outranks DT_RUNPATH.
        edits.append(["--force-rpath", "--set-rpath", f"$ORIGIN/{way}".removesuffix("/.")])
        for edit in filter(None, edits):  # one kind a call: patchelf has damaged files when given several
            self.toolchain.run(["patchelf", *edit, copy], writable=[self.folder])
        if hashes:
            require_unchanged(copy, hashes)

    def _link(self, name: str, *inputs: str | Path) -> None:
        compiler = shlex.split(self.target.settings.get("CC", "cc"))
        options = [
            "-shared",
            "-fPIC",
            "-s",
            f"-Wl,-soname,{name},-z,noexecstack,--disable-new-dtags,-rpath,$ORIGIN",
        ]
        command = [*compiler, *options, *inputs, "-o", self.folder / "lib" / name]
        self.toolchain.run(command, readable=[_FORTIFY], writable=[self.folder])
