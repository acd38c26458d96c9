"""The package stage: bundled libraries, ROCm's loader, the platform tag, requirements and provenance."""

import fnmatch
import posixpath
import re
import shutil
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import Version

from pipeline.build.packaging.archive import WheelWriter
from pipeline.build.packaging.built import BuiltWheel
from pipeline.build.packaging.libraries import Linked, bundle_libraries, rewriting
from pipeline.build.packaging.notices import collect_notices, stated_notices
from pipeline.build.packaging.paths import require_no_builder, without_builder
from pipeline.build.runtime.wheel import RUNTIME_KEY, place_runtime
from pipeline.build.target import BuildTarget
from pipeline.build.workspace import Workspace
from pipeline.project.loading import Project
from pipeline.support.console import say
from pipeline.support.errors import Failed
from pipeline.support.files import code_key, key_of, replacing, sha256_of
from pipeline.toolchain import Toolchain
from pipeline.wheel import sbom
from pipeline.wheel.archive import is_torch, open_wheel
from pipeline.wheel.gpu_archs import GpuArch
from pipeline.wheel.platforms import is_newer, machine_of, oldest_policy
from pipeline.wheel.provenance import FILE_NAME, Provenance, RuntimeFile
from pipeline.wheel.rocm import RUNTIME_PACKAGE, is_rocm

_LOADER = "torch/_rocm_init"
_SCRIPTS = {
    f"{_LOADER}.py": "rocm_init.py",
    "torch/_rocm_triton.py": "rocm_triton.py",
    "torch/rocm_selftest.py": "rocm_selftest.py",
}


def package(raw: Path, provenance: Provenance, project: Project, workspace: Workspace) -> Path:
    """The finished wheel, kept in the workspace. It is written again only when an input has changed."""
    target = workspace.target
    rules, toolchain = project.config.release.libraries, target.toolchain
    texts = stated_notices(rules.notices, project.root)
    inputs = msgspec.to_builtins(
        (raw.parent.name, provenance, target.requirements, target.ships_runtime, rules, texts)
    )
    packer = key_of(code_key(__file__), RUNTIME_KEY, zlib.ZLIB_RUNTIME_VERSION)
    folder = workspace.folder / "packaged" / f"{packer}-{key_of(inputs)}"
    if done := next(folder.glob(f"{raw.name.partition('-')[0]}-*.whl"), None):
        return done
    say("Packaging")
    folder.mkdir(parents=True, exist_ok=True)
    # Only from a wheel that has passed the audit, which read every member back.
    audited = (each.with_suffix(".whl") for each in folder.parent.glob(f"{packer}-*/*.audited-*"))
    earlier = next(filter(Path.exists, audited), None)
    wheel = BuiltWheel(raw)
    _require_as_stated(wheel, project.package, target)
    name = wheel.name.replace("-", "_")
    in_torch, kept = _torch_libraries(target), workspace.folder / "relinked"
    linked = bundle_libraries(wheel.folder, wheel.files, f"{name}.libs", target, rules, in_torch, kept)
    notices = collect_notices(linked.bundled, toolchain, texts, workspace.system_headers())
    runtime = None
    if linked.for_runtime and not target.torch:
        runtime = place_runtime(folder, linked.for_runtime, target, rules.external, texts)
    requirements = [*target.requirements, *_rocm_requirement(toolchain, provenance.archs, runtime)]
    platform = _platform(wheel, linked, target)
    subsets = _subsets_in(linked, provenance.arch_subsets)
    stated = replace(provenance, external_libraries=linked.external, arch_subsets=subsets, runtime=runtime)
    info = {
        "METADATA": _metadata(wheel.read_info("METADATA"), target.version, requirements),
        "WHEEL": _with_platform(wheel.read_info("WHEEL"), platform),
        FILE_NAME: msgspec.json.format(msgspec.json.encode(stated)) + b"\n",
        sbom.FILE_NAME: sbom.bill_of_materials(
            name, target.version, notices.sources, notices.distribution, stated
        ),
        **{f"licenses/bundled/{file}": text for file, text in notices.files().items()},
    }
    path = folder / f"{name}-{target.version}-{wheel.python}-{wheel.abi}-{platform}.whl"
    added = {f"{wheel.dist_info}/{file}": text for file, text in info.items()}
    added |= _rocm_loader(wheel, linked, toolchain, runtime)
    with rewriting(linked, toolchain, kept) as libraries:  # while the other files are written
        _write(path, wheel, libraries, added, earlier, workspace)
    for each in set(folder.parent.iterdir()) - {folder}:
        shutil.rmtree(each)
    return path


def _require_as_stated(wheel: BuiltWheel, package_name: str, target: BuildTarget) -> None:
    """The local version is ours to set, since not every companion lets its build be told one."""
    stated = Version(target.version).base_version
    if wheel.name != canonicalize_name(package_name) or Version(wheel.version.base_version) != Version(
        stated
    ):
        raise Failed(
            f"Line {target.line_name} is {package_name} {stated}, but its source built {wheel.file_name}.",
            "Correct the name or the version in fork.yaml.",
        )


def _torch_libraries(target: BuildTarget) -> list[str]:
    if not target.torch:
        return []
    with open_wheel(target.torch.path) as torch:
        return fnmatch.filter(map(posixpath.basename, torch.sizes), "lib*.so*")


def _rocm_requirement(toolchain: Toolchain, archs: Sequence[str], runtime: RuntimeFile | None) -> list[str]:
    if runtime:
        return [f"{canonicalize_name(RUNTIME_PACKAGE)}=={runtime.version}"]
    return toolchain.sdk.requirements(archs) if toolchain.sdk else []


def _subsets_in(linked: Linked, asked: Sequence[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    """A kept build folder also remembers those of a patch that has been removed since."""
    found = {bundle.targets for elf in linked.elves.values() for bundle in elf.bundles}
    return tuple(subset for subset in asked if frozenset(map(GpuArch.parse, subset)) in found)


def _platform(wheel: BuiltWheel, linked: Linked, target: BuildTarget) -> str:
    """Beyond auditwheel's policies, all that is known to work is the glibc that it was built on."""
    if wheel.platform == "any":
        return wheel.platform
    machine = machine_of(wheel.platform.partition(".")[0])
    policy = oldest_policy(machine, linked.elves) or "manylinux_{}_{}".format(
        *target.toolchain.glibc_version()
    )
    platform = f"{policy}_{machine}"
    if target.torch and is_newer(platform, theirs := target.torch.path.stem.rpartition("-")[2]):
        raise Failed(
            f"{wheel.name} needs {platform}, so it would not install wherever its torch does ({theirs}).",
            "Build it without the library that needs the newer system, or list that one as external.",
        )
    return platform


def _rocm_loader(
    wheel: BuiltWheel, linked: Linked, toolchain: Toolchain, shipped: RuntimeFile | None
) -> dict[str, bytes]:
    """Nothing where the wheel bundles HIP, or where a patch has brought a loader of its own."""
    runtime = fnmatch.filter(linked.external, "libamdhip64.so*")
    if not is_torch(wheel.name, wheel.files) or not runtime or f"{_LOADER}.py" in wheel.files:
        return {}
    needs = {
        "rocm": toolchain.rocm_line,
        "sdk": toolchain.sdk and toolchain.sdk.version,
        "shipped": shipped and shipped.version,
        "runtime": runtime[0],
        "libraries": list(shipped.libraries if shipped else filter(is_rocm, linked.external)),
    }
    scripts = {name: Path(__file__).with_name(file).read_bytes() for name, file in _SCRIPTS.items()}
    return scripts | {f"{_LOADER}.json": msgspec.json.encode(needs)}


def _metadata(metadata: bytes, version: str, requirements: Sequence[str]) -> bytes:
    headers, _, description = metadata.partition(b"\n\n")
    lines = (
        re.sub(rb"(?m)^Version: .*", f"Version: {version}".encode(), headers, count=1)
        .rstrip(b"\n")
        .split(b"\n")
    )
    lines += [line for each in requirements if (line := f"Requires-Dist: {each}".encode()) not in lines]
    return b"\n".join([*lines, b"", description])


def _with_platform(wheel_file: bytes, platform: str) -> bytes:
    return re.sub(rb"(?m)^(Tag: \S+-)\S+", rb"\g<1>" + platform.encode(), wheel_file)


def _write(
    path: Path,
    built: BuiltWheel,
    libraries: Mapping[str, Future[Path]],
    added: Mapping[str, bytes],
    earlier: Path | None,
    workspace: Workspace,
) -> None:
    record = f"{built.dist_info}/RECORD"
    names = {*built.files, *libraries, *added} - {record}
    # The .dist-info and .data folders carry the version.
    old, new = built.dist_info.removesuffix(".dist-info"), "-".join(path.name.split("-")[:2])
    renamed = partial(re.compile(rf"^{re.escape(old)}(?=\.(dist-info|data)/)").sub, new)
    with replacing(path) as output, WheelWriter(output, earlier) as writer:
        for name in sorted(names, key=lambda name: (".dist-info/" in name, name)):
            if name in added:
                writer.add_bytes(renamed(name), added[name])
            elif name in libraries:
                if writer.add_file(renamed(name), file := libraries[name].result(), executable=True):
                    require_no_builder(name, file, workspace)
            else:
                file = built.files[name]
                executable = bool(file.stat().st_mode & 0o100)
                if not writer.add_unchanged(renamed(name), bytes.fromhex(sha256_of(file)), executable):
                    data = without_builder(name, file.read_bytes(), workspace)
                    writer.add_bytes(renamed(name), data, executable)
        writer.finish(renamed(record))
