"""This machine's GPUs. The other kinds of device change how a command starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from pipeline.project.devices import DeviceSpec
from pipeline.support import machine
from pipeline.support.errors import MachineLacks
from pipeline.support.process import Command, Finished
from pipeline.toolchain.interface import Toolchain

_RUNTIME_SETTINGS = ("HSA_", "NCCL_", "RCCL_")


@dataclass(frozen=True)
class Job:
    toolchain: Toolchain
    command: Command
    cwd: Path
    folder: Path  # it may write only here and to `writable`
    env: Mapping[str, str] = field(default_factory=dict)
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    timeout: float | None = None


@dataclass(frozen=True)
class Device:
    name: str = ""
    spec: DeviceSpec = field(default_factory=DeviceSpec)

    emulated: ClassVar[bool] = False

    def run(self, job: Job) -> Finished:
        """Raises MachineLacks where the job could not be started, which says nothing about the job."""
        timeout = job.timeout and job.timeout * self.spec.slowness
        return self._start(replace(job, env=self._environment(job.env), timeout=timeout))

    def describe(self, toolchain: Toolchain) -> str:
        """What it is, in a few words. Raises MachineLacks where it is plain that it cannot be used."""
        if not (gpus := machine.gpu_architectures()):
            raise MachineLacks("This machine has no AMD GPU.", "Name another device with --device.")
        return ", ".join(gpus)

    def for_cpu_tests(self) -> "Device":
        return self

    def settings(self, env: Mapping[str, str]) -> dict[str, str]:
        """Those of ROCm's runtime and of RCCL that a job with `env` gets."""
        return _runtime_settings(self._environment(env))

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return {**self.spec.env, **_runtime_settings(os.environ), **env}

    def _start(self, job: Job) -> Finished:
        return job.toolchain.run(
            job.command,
            cwd=job.cwd,
            env=job.env,
            readable=job.readable,
            writable=[job.folder, *job.writable],
            timeout=job.timeout,
            check=False,
        )


def _runtime_settings(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in sorted(env) if name.startswith(_RUNTIME_SETTINGS)}
