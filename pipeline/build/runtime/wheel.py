"""Writing the runtime's wheel, once for a toolchain and a list of GPUs."""

import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from pipeline.build import packaging
from pipeline.build.packaging.archive import WheelWriter
from pipeline.build.packaging.libraries import read_file
from pipeline.build.packaging.notices import collect_notices
from pipeline.build.runtime.contents import Contents
from pipeline.build.runtime.support import lacking, served_by_library
from pipeline.build.target import BuildTarget, archs_label
from pipeline.support import machine
from pipeline.support.console import say
from pipeline.support.files import code_key, key_of, locked, replacing, sha256_of
from pipeline.support.folders import home, scratch_folder
from pipeline.wheel import bundles, sbom
from pipeline.wheel.platforms import oldest_policy
from pipeline.wheel.provenance import RUNTIME_FILE_NAME, RuntimeFile, RuntimeProvenance
from pipeline.wheel.rocm import RUNTIME_PACKAGE

RUNTIME_KEY = key_of([code_key(each) for each in (__file__, packaging.__file__, bundles.__file__)])
_DISK_GB = 3


def place_runtime(
    folder: Path,
    needed: Mapping[str, str],
    target: BuildTarget,
    external: Collection[str],
    stated_notices: Mapping[str, bytes],
) -> RuntimeFile:
    """Link it into `folder`, beside the torch that needs those libraries."""
    toolchain = target.toolchain
    inputs = (toolchain.key, target.survey.files * bool(target.survey.header_folders), target.archs, needed)
    kept = home("runtimes", key_of(inputs, external, stated_notices, RUNTIME_KEY, zlib.ZLIB_RUNTIME_VERSION))
    with locked(home("locks", f"runtime-{kept.name}"), "the runtime"):
        if not any(kept.glob("*.whl")):
            say(f"Cutting ROCm {toolchain.rocm_version} down to {', '.join(target.archs)}")
            machine.require_disk(home(), _DISK_GB, "the runtime")
            with scratch_folder("runtime") as scratch:
                (scratch / RUNTIME_PACKAGE).mkdir()
                _write(Contents(scratch / RUNTIME_PACKAGE, target), kept, needed, external, stated_notices)
    [wheel] = kept.glob("*.whl")
    (folder / wheel.name).unlink(missing_ok=True)
    (folder / wheel.name).symlink_to(wheel)
    return RuntimeFile(wheel.name, wheel.name.split("-")[1], sha256_of(wheel), tuple(needed))


def _write(
    contents: Contents,
    kept: Path,
    needed: Mapping[str, str],
    external: Collection[str],
    stated_notices: Mapping[str, bytes],
) -> None:
    target, toolchain = contents.target, contents.toolchain
    lacks = lacking(served_by_library(toolchain), target.archs)
    contents.gather(needed, external, lacks)
    notices = collect_notices(contents.origins, toolchain, stated_notices, contents.headers)
    provenance = RuntimeProvenance(
        rocm=toolchain.rocm_version,
        archs=target.archs,
        sources=notices.sources,
        lacks=lacks,
        settings=contents.settings,
        external_libraries=tuple(sorted(set(contents.external))),
    )
    found = sorted(filter(Path.is_file, contents.folder.rglob("*")))
    files = {file.relative_to(contents.folder.parent).as_posix(): file for file in found}
    elves = {name: elf for name, file in files.items() if (elf := read_file(file))}
    processor = toolchain.ask("uname", "-m")
    policy = oldest_policy(processor, elves) or "manylinux_{}_{}".format(*toolchain.glibc_version())
    tag = f"py3-none-{policy}_{processor}"
    info = {RUNTIME_FILE_NAME: msgspec.json.format(msgspec.json.encode(provenance)) + b"\n"}
    info |= {f"licenses/{name}": text for name, text in notices.files().items()}
    # The content names the version, so that a published file never needs to be replaced. PyPI bars a `+`.
    unversioned = sbom.bill_of_materials(RUNTIME_PACKAGE, "0", notices.sources, notices.distribution)
    digest = key_of({name: sha256_of(file) for name, file in files.items()}, info, unversioned)[:8]
    version = f"{toolchain.rocm_version}+{archs_label(target.archs)}.h{digest}"
    summary = f"ROCm {toolchain.rocm_version} for {', '.join(target.archs)}, as PyTorch needs it"
    info["METADATA"] = (
        f"Metadata-Version: 2.1\nName: rocm-runtime\nVersion: {version}\nSummary: {summary}\n".encode()
    )
    info[sbom.FILE_NAME] = sbom.bill_of_materials(
        RUNTIME_PACKAGE, version, notices.sources, notices.distribution
    )
    info["WHEEL"] = f"Wheel-Version: 1.0\nGenerator: torchfork\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    module = f'"""{summary}."""\n\n__version__ = {version!r}\nSETTINGS = {contents.settings!r}\n'
    stem = f"{RUNTIME_PACKAGE}-{version}"
    with replacing(kept / f"{stem}-{tag}.whl") as output, WheelWriter(output) as writer:
        writer.add_bytes(f"{RUNTIME_PACKAGE}/__init__.py", module.encode())
        for name, file in files.items():
            writer.add_file(name, file, executable=name in elves)
        for name, text in sorted(info.items()):
            writer.add_bytes(f"{stem}.dist-info/{name}", text)
        writer.finish(f"{stem}.dist-info/RECORD")
