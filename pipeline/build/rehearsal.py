"""Packaging an empty library that is linked as the configured build's are, before the hours of compiling."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

from pipeline.build.packaging.libraries import Linked, bundle_libraries, rewriting
from pipeline.build.packaging.notices import collect_notices, stated_notices
from pipeline.build.runtime.wheel import place_runtime
from pipeline.build.target import BuildTarget
from pipeline.build.workspace import Workspace
from pipeline.project.loading import Project
from pipeline.support.console import say, warn
from pipeline.support.errors import Failed
from pipeline.support.files import key_of
from pipeline.support.folders import scratch_folder
from pipeline.wheel import rocm
from pipeline.wheel.audit.cmake_files import builders_paths
from pipeline.wheel.gpu_archs import GpuArch, covers

_LINK_STEP = re.compile(r"(?m)^build .*: \w+_(?:SHARED|MODULE)_LIBRARY_LINKER.*\n((?:  .*\n)*)")
_NAMES_A_LIBRARY = re.compile(r"/.*\.so[.\d]*|-l.+|-L/.*|-fopenmp(=.*)?")
_STAND_IN = "libtorch.so"


def rehearse_packaging(project: Project, workspace: Workspace) -> None:
    """Raises what packaging or the audit would say about the libraries that come from outside the tree."""
    target, rules = workspace.target, project.config.release.libraries
    if target.torch or not (workspace.build_folder / "build.ninja").exists():
        return
    for file in workspace.build_folder.glob("**/CMakeFiles/Export/**/*.cmake"):
        if paths := [each for each in builders_paths(file.read_text()) if str(workspace.folder) not in each]:
            raise _would_fail(f"{file.name} names {paths[0]}, which the wheel's users do not have.")
    words, texts = _link_arguments(workspace), stated_notices(rules.notices, project.root)
    key = key_of(words, msgspec.to_builtins(rules), texts, workspace.inputs_key)
    if (passed := workspace.folder / "rehearsed" / key).exists():
        return
    say("Trying the packaging on an empty library")
    with scratch_folder("rehearsal") as scratch:
        (folder := scratch / "wheel").mkdir()
        places = [word for word in words if word.startswith(("-L", "-Wl,"))]
        # What cannot be linked yet is made or downloaded by the build itself.
        if not _link(words, folder, target) and not _link(
            [word for word in words if _link([*places, word], folder, target)], folder, target
        ):
            warn("that library cannot be linked, so the packaging is not tried")
            return
        linked = bundle_libraries(
            folder, [_STAND_IN], "torch.libs", target, rules, (), kept := scratch / "kept"
        )
        with rewriting(linked, target.toolchain, kept):
            collect_notices(linked.bundled, target.toolchain, texts)
        for fault in _audit_faults(linked, target):
            raise _would_fail(fault)
        if linked.for_runtime:  # it is kept, and the real packaging finds it ready
            place_runtime(scratch, linked.for_runtime, target, rules.external, texts)
    passed.mkdir(parents=True)


def _link_arguments(workspace: Workspace) -> list[str]:
    steps = "".join(_LINK_STEP.findall((workspace.build_folder / "build.ninja").read_text(errors="replace")))
    values = re.findall(
        r"(?m)^  (?:LANGUAGE_COMPILE_FLAGS|LINK_FLAGS|LINK_PATH|LINK_LIBRARIES) = (.*)", steps
    )
    words = (word for value in dict.fromkeys(values) for word in shlex.split(value))
    outside = [
        each for each in words if _NAMES_A_LIBRARY.fullmatch(each) and str(workspace.folder) not in each
    ]
    folders = [each[2:] if each.startswith("-L") else Path(each).parent for each in outside if "/" in each]
    return list(dict.fromkeys([*outside, *(f"-Wl,-rpath,{each}" for each in folders)]))


def _link(words: list[str], folder: Path, target: BuildTarget) -> bool:
    compiler = shlex.split(target.settings.get("CXX", "c++"))
    options = ["-shared", "-o", _STAND_IN, "-xc", "/dev/null", "-xnone", "-Wl,--no-as-needed", *words]
    return not target.toolchain.run([*compiler, *options], cwd=folder, writable=[folder], check=False).code


def _audit_faults(linked: Linked, target: BuildTarget) -> Iterator[str]:
    if not target.toolchain.packages:  # a distribution's own mixture works
        for older, newer in rocm.mismatched(linked.external):
            yield f"{older} and {newer} belong to different releases of ROCm."
    for name, elf in linked.elves.items():
        if elf.refusal and name != _STAND_IN:
            yield f"{name} cannot be loaded: {elf.refusal}."
        for arch in target.archs:
            if not all(covers(bundle.targets, GpuArch.parse(arch)) for bundle in elf.bundles):
                yield f"{name} would be bundled, and has no code for {arch}."


def _would_fail(fault: str) -> Failed:
    return Failed(
        f"The wheel would fail its audit: {fault}",
        "Build without that library, or with another build of it. The compile was stopped at its start.",
    )
