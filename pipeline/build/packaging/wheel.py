"""The package stage: bundled libraries, ROCm's loader, the platform tag, requirements and provenance."""

import fnmatch
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pipeline.build.packaging.archive import WheelWriter
from pipeline.build.packaging.libraries import Linked, bundle_libraries
from pipeline.build.packaging.notices import collect_notices
from pipeline.project.loading import Project
from pipeline.support.console import say
from pipeline.support.files import code_key, key_of, replacing
from pipeline.toolchain import Toolchain
from pipeline.wheel.archive import Wheel, open_wheel
from pipeline.wheel.elf import MAGIC
from pipeline.wheel.gpu_archs import GpuArch
from pipeline.wheel.platforms import machine_of, oldest_policy
from pipeline.wheel.provenance import FILE_NAME, Provenance
from pipeline.wheel.rocm import is_rocm

_LOADER = "torch/_rocm_init"


def package(
    raw: Path, provenance: Provenance, requirements: Sequence[str], project: Project, toolchain: Toolchain
) -> Path:
    """The finished wheel, kept beside `raw`. It is written again only when an input has changed."""
    rules = project.config.release.libraries
    requirements = [*requirements, *_rocm_requirement(toolchain, provenance.archs)]
    inputs = msgspec.to_builtins((provenance, requirements, rules, code_key(__file__)))
    folder = raw.parent / "packaged" / key_of(inputs)
    if done := next(folder.glob("*.whl"), None):
        return done
    say("Packaging")
    shutil.rmtree(folder.parent, ignore_errors=True)
    folder.mkdir(parents=True)
    with open_wheel(raw) as wheel, tempfile.TemporaryDirectory(dir=folder) as scratch:
        _unpack_elf_files(wheel, Path(scratch))
        linked = bundle_libraries(Path(scratch), toolchain, rules)
        notices = collect_notices(linked.bundled, toolchain, rules.notices, project.root)
        platform = _platform(wheel, linked, toolchain)
        subsets = _subsets_in(linked, provenance.arch_subsets)
        stated = replace(provenance, external_libraries=linked.external, arch_subsets=subsets)
        info = {
            "METADATA": _with_requirements(wheel.read(wheel.info_path("METADATA")), requirements),
            "WHEEL": _with_platform(wheel.read(wheel.info_path("WHEEL")), platform),
            FILE_NAME: msgspec.json.format(msgspec.json.encode(stated)) + b"\n",
            **{f"licenses/bundled/{name}": text for name, text in notices.items()},
        }
        path = folder / f"{raw.stem.rpartition('-')[0]}-{platform}.whl"
        added = {wheel.info_path(name): text for name, text in info.items()}
        _write(path, wheel, Path(scratch), added | _rocm_loader(wheel, linked, toolchain))
    return path


def _rocm_requirement(toolchain: Toolchain, archs: Sequence[str]) -> list[str]:
    if not (sdk := toolchain.sdk):
        return []
    devices = sorted({f"device-{arch.partition(':')[0]}" for arch in archs if sdk.has_device_packages})
    return [f"rocm[{','.join(['libraries', *devices])}]=={sdk.version}"]


def _subsets_in(linked: Linked, asked: Sequence[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    """A kept build folder also remembers those of a patch that has been removed since."""
    found = {bundle.targets for elf in linked.elves.values() for bundle in elf.bundles}
    return tuple(subset for subset in asked if frozenset(map(GpuArch.parse, subset)) in found)


def _unpack_elf_files(wheel: Wheel, folder: Path) -> None:
    for member in wheel.members:
        with wheel.archive.open(member) as content:
            is_elf = content.read(len(MAGIC)) == MAGIC
        if is_elf:
            Path(wheel.archive.extract(member, folder)).chmod(0o755)


def _platform(wheel: Wheel, linked: Linked, toolchain: Toolchain) -> str:
    """Beyond auditwheel's policies, all that is known to work is the glibc that it was built on."""
    machine = machine_of(next(iter(wheel.tags)).platform)
    if policy := oldest_policy(machine, linked.elves):
        return f"{policy}_{machine}"
    major, minor = toolchain.glibc_version()
    return f"manylinux_{major}_{minor}_{machine}"


def _rocm_loader(wheel: Wheel, linked: Linked, toolchain: Toolchain) -> dict[str, bytes]:
    """Nothing where the wheel bundles HIP, or where a patch has brought a loader of its own."""
    runtime = fnmatch.filter(linked.external, "libamdhip64.so*")
    if not runtime or f"{_LOADER}.py" in wheel.sizes:
        return {}
    needs = {
        "rocm": toolchain.rocm_line,
        "sdk": toolchain.sdk and toolchain.sdk.version,
        "runtime": runtime[0],
        "libraries": list(filter(is_rocm, linked.external)),
    }
    return {
        f"{_LOADER}.py": Path(__file__).with_name("rocm_init.py").read_bytes(),
        f"{_LOADER}.json": msgspec.json.encode(needs),
    }


def _with_requirements(metadata: bytes, requirements: Sequence[str]) -> bytes:
    headers, _, description = metadata.partition(b"\n\n")
    added = "".join(f"Requires-Dist: {requirement}\n" for requirement in requirements)
    return headers.rstrip(b"\n") + b"\n" + added.encode() + b"\n" + description


def _with_platform(wheel_file: bytes, platform: str) -> bytes:
    return re.sub(rb"(?m)^(Tag: \S+-)\S+", rb"\g<1>" + platform.encode(), wheel_file)


def _write(path: Path, raw: Wheel, relinked: Path, added: dict[str, bytes]) -> None:
    record = raw.info_path("RECORD")
    files = {str(file.relative_to(relinked)): file for file in relinked.rglob("*") if file.is_file()}
    names = {*raw.sizes, *files, *added} - {record}
    with replacing(path) as output:
        writer = WheelWriter(output)
        for name in sorted(names, key=lambda name: (".dist-info/" in name, name)):
            if name in added:
                writer.add_bytes(name, added[name])
            elif name in files:
                with files[name].open("rb") as content:
                    writer.add(name, content, files[name].stat().st_size, executable=True)
            else:
                member = raw.archive.getinfo(name)
                with raw.archive.open(member) as content:
                    writer.add(name, content, member.file_size, bool(member.external_attr >> 16 & 0o100))
        writer.finish(record)
