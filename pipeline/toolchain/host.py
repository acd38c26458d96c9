"""The ROCm that is installed on this machine."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.support.errors import MachineLacks
from pipeline.support.process import Command, Finished, run
from pipeline.support.versions import major_minor
from pipeline.toolchain.interface import Access, Provider, Toolchain
from pipeline.toolchain.pip import pip_install
from pipeline.toolchain.pythons import installed_python

_AMD_DEFAULT = Path("/opt/rocm")
_COMPILER_CHOICE = ("CC", "CXX", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH")
_LAYOUT = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH")


class HostToolchain(Toolchain):
    def host_command(self, command: Command, access: Access) -> Command:
        return command

    def host_path(self, path: str | Path) -> Path:
        return Path(path)

    def with_python(self, wanted: str | None) -> Toolchain:
        if wanted is None or self.has_python(wanted):
            return self
        return replace(self, python=str(installed_python(wanted)))

    def pip_install(self, venv: Path, requirements: Sequence[str], wheel: Path | None = None) -> Finished:
        return pip_install(venv / "bin/python", [*([wheel] if wheel else []), *requirements])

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
        rocm = _find_rocm(self.spec.env.get("ROCM_PATH") or os.environ.get("ROCM_PATH"))
        version = _version_of(rocm)
        if self.spec.rocm and major_minor(version) != self.spec.rocm:
            raise MachineLacks(
                f"Toolchain {self.name} needs ROCm {self.spec.rocm}, but {rocm} holds {version}.",
                "Set ROCM_PATH to that version, or change `rocm` in fork.yaml.",
            )
        chosen = {variable: os.environ[variable] for variable in _COMPILER_CHOICE if variable in os.environ}
        env = {"ROCM_PATH": str(rocm), "HIP_PATH": str(rocm), **chosen, **self.spec.env}
        return HostToolchain(self.name, sys.executable, version, env)

    def diagnose(self) -> str:
        found = self.require()
        compiler = found.env.get("CXX", "c++")
        if not shutil.which(compiler):
            raise MachineLacks(f"There is no {compiler}.", "Install a C++ compiler, or set CXX to one.")
        if not shutil.which("patchelf"):
            raise MachineLacks("There is no patchelf, which packaging needs.", "Install it.")
        return f"ROCm {found.rocm_version} in {found.env['ROCM_PATH']}"

    def require_for_tests(self, python: str | None) -> Toolchain:
        # No installed ROCm is asked for: a wheel may bring its own.
        return HostToolchain(self.name, sys.executable, env=self.spec.env).with_python(python)


def _find_rocm(stated: str | None) -> Path:
    if stated:
        if not _is_rocm(Path(stated)):
            raise MachineLacks(f"ROCM_PATH is {stated}, which has no bin/hipconfig.", "Correct or unset it.")
        return Path(stated).absolute()
    candidates = [_AMD_DEFAULT]
    if sdk := shutil.which("rocm-sdk"):  # AMD's wheels; on the PATH only where someone chose them
        printed = run([sdk, "path", "--root"], check=False).output.splitlines()
        candidates[:0] = map(Path, printed[-1:])
    if hipconfig := shutil.which("hipconfig"):
        candidates.append(Path(hipconfig).resolve().parent.parent)
    if found := next(filter(_is_rocm, candidates), None):
        return found
    raise MachineLacks(
        f"No ROCm is installed: ROCM_PATH is unset, {_AMD_DEFAULT} is missing, "
        "and neither hipconfig nor rocm-sdk is on the PATH.",
        "Set ROCM_PATH, or choose a toolchain that torchfork provisions (`torchfork doctor` lists them).",
    )


def _is_rocm(folder: Path) -> bool:
    return (folder / "bin/hipconfig").exists()


def _version_of(rocm: Path) -> str:
    stamp = rocm / ".info/version"  # only AMD's packages have it; elsewhere HIP's version stands in
    text = stamp.read_text() if stamp.exists() else run([rocm / "bin/hipconfig", "--version"]).output
    if found := re.search(r"^\d+\.\d+(\.\d+)?", text, re.MULTILINE):
        return found[0]
    raise MachineLacks(f"The ROCm in {rocm} gives no version: {text.strip()!r}.", "Reinstall it.")
