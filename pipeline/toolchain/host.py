"""The ROCm that is installed on this machine."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.support.errors import MachineLacks
from pipeline.support.process import Command, Finished
from pipeline.toolchain.installed_rocm import with_rocm
from pipeline.toolchain.interface import Access, Provider, Survey, Toolchain
from pipeline.toolchain.pip import pip_install
from pipeline.toolchain.pythons import installed_python
from pipeline.toolchain.survey import survey

_CHOICES = ("ROCM_PATH", "CC", "CXX", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH", "AOTRITON_INSTALLED_PREFIX")
_LAYOUT = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "ROCM_PATH")


class HostToolchain(Toolchain):
    def host_command(self, command: Command, access: Access) -> Command:
        return command

    def host_path(self, path: str | Path) -> Path:
        return Path(path)

    def with_python(self, wanted: str | None) -> Toolchain:
        if wanted is None or self.has_python(wanted):
            return self
        return replace(self, python=str(installed_python(wanted)))

    def pip_install(self, venv: Path, requirements: Sequence[str], wheels: Sequence[Path] = ()) -> Finished:
        return pip_install(venv / "bin/python", [*wheels, *requirements])

    def survey(self, settings: Mapping[str, str]) -> Survey:
        return survey(self, settings)

    def for_tests(self) -> Toolchain:
        if not self.sdk:
            return self
        env = {name: value for name, value in self.env.items() if name not in ("ROCM_PATH", "HIP_PATH")}
        return replace(self, env=env, sdk=None)  # the wheel must find the copy that pip installs beside it

    def inherited_environment(self) -> dict[str, str]:
        inherited = {name: os.environ[name] for name in _LAYOUT if name in os.environ}
        if (rocm := self.env.get("ROCM_PATH", "/usr")) != "/usr":
            folders = (f"{rocm}/lib", inherited.get("LD_LIBRARY_PATH"))  # the loader may not know that ROCm
            inherited["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        return super().inherited_environment() | inherited


@dataclass(frozen=True)
class HostProvider(Provider):
    brings_rocm = False

    def find(self) -> Toolchain | None:
        try:
            return self.require()
        except MachineLacks:
            return None

    def require(self) -> Toolchain:
        chosen = {variable: os.environ[variable] for variable in _CHOICES if os.environ.get(variable)}
        bare = HostToolchain(self.name, sys.executable, env={**chosen, **self.spec.env})
        return with_rocm(bare, self.spec)

    def diagnose(self) -> str:
        found = self.require()
        found.require_build_tools()
        return f"ROCm {found.rocm_version} in {found.env['ROCM_PATH']}"

    def require_for_tests(self, python: str | None) -> Toolchain:
        # No installed ROCm is asked for: a wheel may bring its own.
        return HostToolchain(self.name, sys.executable, env=self.spec.env).with_python(python)
