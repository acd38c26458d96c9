"""Whether the wheel holds the files that RECORD lists and that torch needs."""

import fnmatch
import re
import stat
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from pipeline.project.sets import in_range
from pipeline.support.console import abbreviated_list
from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding
from pipeline.wheel.contents import Content

# The build makes these, and git ignores them, so a build back end can leave them out without a word.
# Each has the torch versions that ship it.
_BUILT_FILES = {
    "torch/version.py": "",
    "torch/_C.*so": "",
    "torch/_C/__init__.pyi": "",
    "torch/_C/_VariableFunctions.pyi": "",
    "torch/nn/functional.pyi": "",
    "torch/testing/_internal/generated/annotated_fn_args.py": "",
    "torch/bin/torch_shm_manager": "",
    "torch/include/ATen/Config.h": "",
    "torch/include/ATen/Functions.h": "",
    "torch/include/ATen/hip/HIPContext.h": "",
    "torch/include/c10/hip/HIPStream.h": "",
    "torch/include/c10/macros/cmake_macros.h": "",
    "torch/include/torch/csrc/autograd/generated/variable_factories.h": "",
    "torch/share/cmake/Torch/TorchConfig.cmake": "",
    "torchgen/packaged/ATen/native/native_functions.yaml": ">=1.13",
    "torch/lib/libc10.so*": "",
    "torch/lib/libc10_hip.so*": "",
    "torch/lib/libtorch.so*": "",
    "torch/lib/libtorch_cpu.so*": "",
    "torch/lib/libtorch_hip.so*": "",
    "torch/lib/libtorch_python.so*": "",
    "torch/lib/libtorch_global_deps.so": "",
}
_SIGNATURES = ("RECORD", "RECORD.jws", "RECORD.p7s")


def check_built_files(wheel: Wheel, contents: Mapping[str, Content]) -> Iterator[Finding]:
    filled = [name for name, size in wheel.sizes.items() if size]
    # A link that was stored as a small text file is no library. A damaged one has a finding of its own.
    libraries = [name for name, content in contents.items() if content.elf or content.damage]
    for pattern, versions in _BUILT_FILES.items():
        present, fault = (
            (libraries, "not a library") if pattern.rstrip("*").endswith("so") else (filled, "empty")
        )
        if in_range(str(wheel.version), versions) and not fnmatch.filter(present, pattern):
            yield Finding("missing-file", f"{pattern} is missing or {fault}.")


def check_run_bits(wheel: Wheel, contents: Mapping[str, Content]) -> Iterator[Finding]:
    """An installer takes the bit from the zip file, except for what it puts into bin/."""
    for member in wheel.members:
        name, mode, elf = member.filename, member.external_attr >> 16, contents[member.filename].elf
        is_program = elf and elf.is_program and not re.search(r"\.so\b|\.data/scripts/", name)
        if is_program and not (stat.S_ISREG(mode) and mode & 0o111):
            yield Finding(
                "not-executable", f"{name} is a program, and would be installed without its run bit."
            )


def check_record(
    wheel: Wheel, record: Mapping[str, tuple[str, str]], contents: Mapping[str, Content]
) -> Iterator[Finding]:
    for name, content in contents.items():
        if content.damage:
            yield Finding("damaged-file", f"{name} cannot be read: {content.damage}.")
    counts = Counter(member.filename for member in wheel.members)
    if twice := [name for name, count in counts.items() if count > 1]:
        yield Finding("bad-path", f"The wheel holds more than one {abbreviated_list(twice)}.")
    if outside := [name for name in counts if name.startswith("/") or ".." in PurePosixPath(name).parts]:
        yield Finding(
            "bad-path", f"These would be installed outside the environment: {abbreviated_list(outside)}."
        )
    if not record:
        yield Finding("record-mismatch", "RECORD is missing, empty or not CSV.")
        return
    exempt = set(map(wheel.info_path, _SIGNATURES))
    hashed = {name: content.digest for name, content in contents.items() if name not in exempt}
    faults = {
        "does not list": [name for name in hashed if name not in record],
        "lists files that are not there:": [name for name in record if name not in contents],
        "has another hash or size for": [
            name
            for name, digest in hashed.items()
            if digest and name in record and not _agrees(record[name], digest, wheel.sizes[name])
        ],
    }
    for fault, names in faults.items():
        if names:
            yield Finding("record-mismatch", f"RECORD {fault} {abbreviated_list(names)}.")


def _agrees(stated: tuple[str, str], digest: str, size: int) -> bool:
    return stated[0].rstrip("=") == digest and stated[1] in ("", str(size))
