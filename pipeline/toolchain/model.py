"""A toolchain that is ready for use."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pipeline import process
from pipeline.config.document import Section
from pipeline.files import key_of
from pipeline.toolchain import sandbox

# All that a command takes from the user's environment, so that a stray CFLAGS cannot change a wheel.
_GPU_CHOICE = (
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
)
_HOST_LAYOUT = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH")


class Package(Section, frozen=True):
    name: str
    version: str
    sha256: str


@dataclass(frozen=True)
class Toolchain:
    name: str
    python: str  # the interpreter's path, as commands see it
    rocm_version: str = ""  # in full, such as 6.4.3
    root: Path | None = None  # None on the host
    env: Mapping[str, str] = field(default_factory=dict)
    packages: tuple[Package, ...] = ()

    @property
    def rocm_line(self) -> str:
        return major_minor(self.rocm_version)

    @property
    def key(self) -> str:
        """Changes whenever what this toolchain compiles could change."""
        return key_of(self.rocm_version, dict(self.env), [package.sha256 for package in self.packages])

    def host_path(self, path: str | Path) -> Path:
        """Where the host sees one of the toolchain's own files."""
        return self.root / Path(path).relative_to("/") if self.root else Path(path)

    def environment(self, added: Mapping[str, str] | None = None) -> dict[str, str]:
        passed = _GPU_CHOICE if self.root else _GPU_CHOICE + _HOST_LAYOUT
        inherited = {name: os.environ[name] for name in passed if name in os.environ}
        basics = {"PATH": "/usr/bin:/usr/sbin:/bin", "HOME": "/tmp", "LC_ALL": "C.UTF-8"}
        if not self.root and (rocm := self.env.get("ROCM_PATH", "/usr")) != "/usr":
            folders = (f"{rocm}/lib", inherited.get("LD_LIBRARY_PATH"))  # the loader may not know that ROCm
            inherited["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        return {**basics, **inherited, **self.env, **(added or {})}

    def command(
        self,
        command: process.Command,
        *,
        cwd: Path | None = None,
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        network: bool = False,
    ) -> process.Command:
        """The host command that runs `command` here. Shared folders keep their paths."""
        if self.root is None:
            return command
        return [*sandbox.for_work(self.root, cwd, readable, writable, network), *command]

    def run(
        self,
        command: process.Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        network: bool = False,
        log_file: Path | None = None,
        on_line: Callable[[str], None] | None = None,
        timeout: float | None = None,
        check: bool = True,
    ) -> process.Finished:
        return process.run(
            self.command(command, cwd=cwd, readable=readable, writable=writable, network=network),
            cwd=cwd,
            env=self.environment(env),
            log_file=log_file,
            on_line=on_line,
            timeout=timeout,
            check=check,
            title=Path(command[0]).name,
        )


def major_minor(version: str) -> str:
    return ".".join(version.split(".")[:2])
