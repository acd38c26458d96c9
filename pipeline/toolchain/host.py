"""The ROCm that is installed on this machine."""

import os
import re
import shutil
import sys
from pathlib import Path

from pipeline.config.fork import ToolchainSpec
from pipeline.errors import MachineLacks
from pipeline.process import run
from pipeline.toolchain.model import Toolchain, major_minor

_AMD_DEFAULT = Path("/opt/rocm")
_COMPILER_CHOICE = ("CC", "CXX", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH")


def host_toolchain(name: str, spec: ToolchainSpec) -> Toolchain:
    rocm = _find_rocm(spec.env.get("ROCM_PATH") or os.environ.get("ROCM_PATH"))
    version = _version_of(rocm)
    if spec.rocm and major_minor(version) != spec.rocm:
        raise MachineLacks(
            f"Toolchain {name} needs ROCm {spec.rocm}, but {rocm} holds {version}.",
            "Set ROCM_PATH to that version, or change `rocm` in fork.yaml.",
        )
    chosen = {variable: os.environ[variable] for variable in _COMPILER_CHOICE if variable in os.environ}
    env = {"ROCM_PATH": str(rocm), "HIP_PATH": str(rocm), **chosen, **spec.env}
    return Toolchain(name, sys.executable, version, env=env)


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
