"""Whether this machine can build a line, and what to do where it cannot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pipeline.build.compile import choose_jobs, memory_per_job
from pipeline.build.runtime.support import describe_support
from pipeline.project.fork_yaml import Line, Profile
from pipeline.support import debian, git, machine
from pipeline.support.console import size
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.folders import home
from pipeline.support.offline import offline_folder
from pipeline.toolchain import Provider, Toolchain


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str
    next_step: str = ""


def examine(line: Line, provider: Provider, profile: Profile) -> list[Finding]:
    probes: dict[str, Callable[[], str]] = {
        "git": _git,
        "source": partial(_source, line),
        "toolchain": lambda: f"{provider.name}: {provider.diagnose()}",
        "gpus": lambda: ", ".join(machine.gpu_architectures()) or "no AMD GPU; a build needs none",
        "memory": partial(_memory, profile),
        "disk": partial(_disk, line, provider),
    }
    return [finding(name, probe) for name, probe in probes.items()]


def require_healthy(findings: list[Finding]) -> None:
    if faults := [each for each in findings if not each.ok]:
        raise MachineLacks(
            "\n".join(fault.detail for fault in faults), "\n".join(fault.next_step for fault in faults)
        )


def finding(name: str, probe: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, probe())
    except MachineLacks as error:
        return Finding(name, False, error.problem, error.next_step)


def gpu_finding(toolchain: Toolchain | None, arch: str) -> Finding:
    if not toolchain:
        return Finding(
            arch, True, "not known until the toolchain is there;", "`torchfork verify` provisions it."
        )
    try:
        return Finding(
            arch, True, describe_support(toolchain, [arch], always=True)[0].removeprefix(f"{arch}: ")
        )
    except BadInput as error:
        return Finding(arch, False, error.problem, error.next_step)


def _git() -> str:
    version = git.version()
    shown = ".".join(map(str, version))
    if version < git.MINIMUM_VERSION:
        raise MachineLacks(f"git {shown} is too old.", "Install {}.{} or newer.".format(*git.MINIMUM_VERSION))
    return shown


def _source(line: Line) -> str:
    if line.source.debian and not offline_folder():
        debian.require_apt()
    return f"torch {line.torch}, from a {line.source.kind} source"


def _memory(profile: Profile) -> str:
    free, needed = machine.free_memory(), memory_per_job(profile)
    if free < needed:
        raise MachineLacks(
            f"One compiler needs {size(needed)} of memory; {size(free)} is free.",
            "Close other programs, or build on a larger machine.",
        )
    return f"{size(free)} free and {machine.cores()} cores: {choose_jobs(profile)} jobs"


def _disk(line: Line, provider: Provider) -> str:
    """What earlier runs left counts as there, so that a build that filled the disk can go on."""
    begun = list(home("builds").glob(f"*-{provider.name}-py*"))
    machine.require_disk(home(), line.disk_gb + provider.disk_gb_to_provision(), "the build", begun)
    return f"{size(machine.free_disk(home()))} free for {home()}"
