"""Whether this machine can build a line, and what to do where it cannot."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pipeline import debian, git, machine
from pipeline.build.compile import choose_jobs, memory_per_job
from pipeline.config.fork import Line, Profile, ToolchainSpec
from pipeline.console import size
from pipeline.errors import MachineLacks
from pipeline.home import home
from pipeline.toolchain import find_toolchain, sandbox
from pipeline.toolchain.host import host_toolchain


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    next_step: str = ""


def examine(line: Line, toolchain: str, spec: ToolchainSpec, profile: Profile) -> list[Finding]:
    probes: dict[str, Callable[[], str]] = {
        "git": _git,
        "source": partial(_source, line),
        "toolchain": partial(_toolchain, toolchain, spec),
        "gpus": lambda: ", ".join(machine.gpu_architectures()) or "no AMD GPU; a build needs none",
        "memory": partial(_memory, profile),
        "disk": partial(_disk, line, toolchain, spec),
    }
    return [_finding(name, probe) for name, probe in probes.items()]


def require_healthy(findings: list[Finding]) -> None:
    if faults := [finding for finding in findings if not finding.ok]:
        raise MachineLacks(
            "\n".join(fault.detail for fault in faults), "\n".join(fault.next_step for fault in faults)
        )


def _finding(name: str, probe: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, probe())
    except MachineLacks as error:
        return Finding(name, False, error.problem, error.next_step)


def _git() -> str:
    version = git.version()
    shown = ".".join(map(str, version))
    if version < git.MINIMUM_VERSION:
        raise MachineLacks(f"git {shown} is too old.", "Install {}.{} or newer.".format(*git.MINIMUM_VERSION))
    return shown


def _source(line: Line) -> str:
    if line.source.debian:
        debian.require_apt()
    return f"torch {line.torch}, from a {line.source.kind} source"


def _toolchain(name: str, spec: ToolchainSpec) -> str:
    if not spec.debian:
        found = host_toolchain(name, spec)
        compiler = found.env.get("CXX", "c++")
        if not shutil.which(compiler):
            raise MachineLacks(f"There is no {compiler}.", "Install a C++ compiler, or set CXX to one.")
        if not shutil.which("patchelf"):
            raise MachineLacks("There is no patchelf, which packaging needs.", "Install it.")
        return f"{name}: ROCm {found.rocm_version} in {found.env['ROCM_PATH']}"
    ready = find_toolchain(name, spec)
    missing = debian.installable_packages("bwrap", *([] if ready else ["mmdebstrap"]))
    if shutil.which("bwrap"):
        sandbox.require_usable()
    state = f"ROCm {ready.rocm_version} in {ready.root}" if ready else "the first build provisions it"
    return f"{name}: {state}" + (f", after installing {', '.join(missing)}" if missing else "")


def _memory(profile: Profile) -> str:
    free, needed = machine.free_memory(), memory_per_job(profile)
    if free < needed:
        raise MachineLacks(
            f"One compiler needs {size(needed)} of memory; {size(free)} is free.",
            "Close other programs, or build on a larger machine.",
        )
    return f"{size(free)} free and {machine.cores()} cores: {choose_jobs(profile)} jobs"


def _disk(line: Line, toolchain: str, spec: ToolchainSpec) -> str:
    """What earlier runs left counts as there, so that a build that filled the disk can go on."""
    pending = spec.debian.disk_gb if spec.debian and not find_toolchain(toolchain, spec) else 0
    begun = [
        *home("builds").glob(f"*-{toolchain}-py*"),
        *(home("toolchains").glob(f"{toolchain}-*") if pending else ()),
    ]
    machine.require_disk(home(), line.disk_gb + pending, "the build", begun)
    return f"{size(machine.free_disk(home()))} free for {home()}"
