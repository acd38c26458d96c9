"""What every kind of toolchain offers: a `Provider` makes it ready, and a `Toolchain` runs commands."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from pipeline.project.fork_yaml import Package, ToolchainSpec
from pipeline.support import process
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import key_of
from pipeline.support.versions import major_minor

# All that a command takes from the user's environment, so that a stray CFLAGS cannot change a wheel.
GPU_CHOICE = (
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
)
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPLUS_INCLUDE_PATH", "PKG_CONFIG_PATH")


@dataclass(frozen=True)
class Access:
    """What a command may touch, besides the toolchain itself. Shared folders keep their paths."""

    cwd: Path | None = None
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    network: bool = False


@dataclass(frozen=True)
class Sdk:
    """AMD's `rocm-sdk` wheels, where they are the toolchain's ROCm."""

    version: str
    devices: tuple[str, ...]  # the GPUs whose kernels are a package of their own
    settings: Mapping[str, str]  # that only a build may have, since the wheel's users do not

    def requirements(self, archs: Sequence[str]) -> list[str]:
        """Each GPU's package is named itself, since pip passes over an extra that `rocm` lacks."""
        processors = sorted({arch.partition(":")[0] for arch in archs if self.devices})
        if lacking := [each for each in processors if each not in self.devices]:
            raise BadInput(
                f"AMD's wheels {self.version} have no kernels for {', '.join(lacking)}.",
                f"Choose --arch from {', '.join(self.devices)}, or other wheels.",
            )
        names = ["rocm[libraries]", *(f"rocm-sdk-device-{each}" for each in processors)]
        return [f"{name}=={self.version}" for name in names]


@dataclass(frozen=True)
class Survey:
    """Keys for what a build reads from outside its tree."""

    compilers: str  # the same on machines that have the same compilers
    files: str = ""  # changes with any header, library or tool
    header_folders: tuple[str, ...] = ()  # those in which a header may appear


@dataclass(frozen=True)
class Toolchain(ABC):
    """A toolchain that is ready for use."""

    name: str
    python: str  # the interpreter's path, as commands see it
    rocm_version: str = ""  # in full, such as 7.2.4
    env: Mapping[str, str] = field(default_factory=dict)
    packages: tuple[Package, ...] = ()
    sdk: Sdk | None = None
    hip_clang: str = ""  # where ROCm has no hipcc

    @abstractmethod
    def host_command(self, command: process.Command, access: Access) -> process.Command:
        """What to start on this machine, so that `command` runs in the toolchain."""

    @abstractmethod
    def host_path(self, path: str | Path) -> Path:
        """Where this machine sees one of the toolchain's own files."""

    @abstractmethod
    def with_python(self, wanted: str | None) -> "Toolchain":
        """With another interpreter: a version such as 3.12, or a program."""

    @abstractmethod
    def pip_install(
        self, venv: Path, requirements: Sequence[str], wheels: Sequence[Path] = ()
    ) -> process.Finished:
        """Into a virtual environment of this toolchain's Python, which needs no pip of its own."""

    def folders(self) -> tuple[Path, ...]:
        """Those of this machine that it is made of."""
        return ()

    def missing_build_requirements(self, backend: str, requirements: Sequence[str]) -> Sequence[str]:
        """Those that pip must install before PyTorch's build can start."""
        return requirements

    def survey(self, settings: Mapping[str, str]) -> Survey:
        """A root or an image never changes under its key."""
        return Survey(self.key, self.python_version())

    def for_tests(self) -> "Toolchain":
        """As the wheel's users have it."""
        return replace(self, sdk=None)

    def let_load_rocm(self, venv: Path) -> None:  # noqa: B027
        """Let that environment's Python import torch during a build, as a companion's setup.py does."""

    @property
    def hipcc(self) -> str:
        return self.hip_clang or f"{self.env['ROCM_PATH']}/bin/hipcc"

    @property
    def rocm_line(self) -> str:
        return major_minor(self.rocm_version)

    @property
    def key(self) -> str:
        """What was asked for. `survey` also sees what has been upgraded in place."""
        rocm = self.sdk.version if self.sdk else self.rocm_version
        return key_of(rocm, dict(self.env), [package.sha256 for package in self.packages])

    def inspect(self, *command: str) -> process.Finished:
        """Run a command that reads nothing but the toolchain's own files. It may fail."""
        return self.run(command, check=False)

    def ask(self, *command: str) -> str:
        """The last line that it prints; empty where it fails or is missing."""
        finished = self.run(["sh", "-c", '"$@" 2>/dev/null', "sh", *command], check=False)
        return "" if finished.code else finished.output.strip().rpartition("\n")[2]

    def which(self, program: str) -> str:
        return self.ask("command", "-v", "--", program)

    def require_build_tools(self, compiler: str = "") -> None:
        for program in ((compiler or self.env.get("CXX") or "c++").split()[0], "patchelf"):
            if not self.which(program):
                raise MachineLacks(
                    f"Toolchain {self.name} has no {program}.",
                    "A build needs a C++ compiler (c++, or the one in CXX) and patchelf. Install it.",
                )

    def python_version(self) -> str:
        """In full, such as 3.12.8."""
        script = "import sys; print(*sys.version_info[:3], sep='.')"
        return self.run([self.python, "-IS", "-c", script]).output.split()[-1]

    def glibc_version(self) -> tuple[int, int]:
        major, minor = self.run(["getconf", "GNU_LIBC_VERSION"]).output.split()[-1].split(".")[:2]
        return int(major), int(minor)

    def has_python(self, wanted: str | None) -> bool:
        return wanted is None or wanted == major_minor(self.python_version())

    def create_venv(self, venv: Path) -> None:
        """An empty one. It gets no pip of its own, which would bring setuptools with it."""
        venv.mkdir(parents=True, exist_ok=True)
        self.run([self.python, "-m", "venv", "--clear", "--without-pip", venv], writable=[venv])

    def environment(self, added: Mapping[str, str] | None = None) -> dict[str, str]:
        basics = {"PATH": "/usr/bin:/usr/sbin:/bin", "HOME": "/tmp", "LC_ALL": "C.UTF-8"}
        env = {**basics, **self.inherited_environment(), **self.env}
        for name, value in self.sdk.settings.items() if self.sdk else ():
            is_list = name in env and name in SEARCH_PATHS
            env[name] = f"{value}:{env[name]}" if is_list else env.get(name, value)
        return {**env, **(added or {})}

    def inherited_environment(self) -> dict[str, str]:
        return {name: os.environ[name] for name in GPU_CHOICE if name in os.environ}

    def run(
        self,
        command: process.Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        network: bool = False,
        **options: Any,
    ) -> process.Finished:
        """`options` are those of `process.run`."""
        words = self.host_command(command, Access(cwd, readable, writable, network))
        return process.run(words, cwd=cwd, env=self.environment(env), title=Path(command[0]).name, **options)


@dataclass(frozen=True)
class Provider(ABC):
    """A toolchain as `fork.yaml` describes it. It may not be on this machine yet."""

    name: str
    spec: ToolchainSpec

    brings_rocm: ClassVar[bool]  # whether `require` can download it

    @abstractmethod
    def find(self) -> Toolchain | None:
        """The toolchain if it is ready for use. Nothing is installed."""

    @abstractmethod
    def require(self) -> Toolchain:
        """The toolchain, provisioned first if need be. Raises MachineLacks where it cannot be had."""

    @abstractmethod
    def diagnose(self) -> str:
        """Its state in one line, or MachineLacks with what a build would miss. Nothing is installed."""

    def require_for_tests(self, python: str | None) -> Toolchain:
        return self.require().with_python(python)

    @property
    def ships_runtime(self) -> bool:
        return bool(self.spec.debian) if self.spec.runtime is None else self.spec.runtime

    def without_rocm(self, toolchain: Toolchain) -> Toolchain:
        """Where a wheel that brings its own ROCm is tried. A system of the user's cannot be emptied."""
        return toolchain

    def extended(self, toolchain: Toolchain, packages: Sequence[str]) -> Toolchain:
        """`toolchain` with these Debian packages. A toolchain of another kind is the user's to fill."""
        return toolchain

    def disk_gb_to_provision(self) -> float:
        return 0
