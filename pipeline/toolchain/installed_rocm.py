"""Finding the ROCm that is installed on this machine or in an image."""

import posixpath
import re
from dataclasses import replace

from pipeline.project.fork_yaml import ToolchainSpec
from pipeline.support.errors import MachineLacks
from pipeline.support.versions import major_minor
from pipeline.toolchain.interface import Sdk, Toolchain

_AMD_DEFAULT = "/opt/rocm"
_SDK_FOLDER = "_rocm_sdk_devel"


def with_rocm(bare: Toolchain, spec: ToolchainSpec) -> Toolchain:
    sdk_root = bare.ask("rocm-sdk", "path", "--root")  # on the PATH only where someone chose AMD's wheels
    rocm = _folder(bare, sdk_root)
    version = _version(bare, rocm)
    if spec.rocm and major_minor(version) != spec.rocm:
        raise MachineLacks(
            f"Toolchain {bare.name} needs ROCm {spec.rocm}, but {rocm} holds {version}.",
            "Set ROCM_PATH to that version, or change `rocm` in fork.yaml.",
        )
    sdk = _sdk(bare, rocm) if sdk_root and _holds(bare, rocm, "-ef", sdk_root) else None
    if not sdk and bare.ask("realpath", rocm).endswith(_SDK_FOLDER):
        raise MachineLacks(
            f"{rocm} belongs to AMD's rocm-sdk wheels, but their `rocm-sdk` is not on the PATH.",
            "Activate the environment that they are installed in.",
        )
    return replace(bare, rocm_version=version, env={"HIP_PATH": rocm, **bare.env, "ROCM_PATH": rocm}, sdk=sdk)


def _holds(bare: Toolchain, *condition: str) -> bool:
    return bare.run(["test", *condition], check=False).code == 0


def _folder(bare: Toolchain, sdk_root: str) -> str:
    def is_rocm(folder: str) -> bool:
        return bool(folder) and _holds(bare, "-e", f"{folder}/bin/hipconfig")

    if stated := bare.env.get("ROCM_PATH"):
        if not is_rocm(stated):
            raise MachineLacks(f"ROCM_PATH is {stated}, which has no bin/hipconfig.", "Correct or unset it.")
        return posixpath.abspath(stated)
    on_the_path = posixpath.dirname(posixpath.dirname(bare.ask("realpath", bare.which("hipconfig"))))
    if found := next(filter(is_rocm, (sdk_root, _AMD_DEFAULT, on_the_path)), None):
        return found
    raise MachineLacks(
        f"No ROCm is installed for toolchain {bare.name}: ROCM_PATH is unset, {_AMD_DEFAULT} is missing, "
        "and neither hipconfig nor rocm-sdk is on the PATH.",
        "Set ROCM_PATH, or choose a toolchain that torchfork provisions (`torchfork doctor` lists them).",
    )


def _version(bare: Toolchain, rocm: str) -> str:
    """Only AMD's packages have the file; elsewhere HIP's version stands in."""
    text = bare.ask("cat", f"{rocm}/.info/version") or bare.ask(f"{rocm}/bin/hipconfig", "--version")
    if found := re.match(r"\d+\.\d+(\.\d+)?", text):
        return found[0]
    raise MachineLacks(f"The ROCm in {rocm} gives no version: {text!r}.", "Reinstall it.")


def _sdk(bare: Toolchain, rocm: str) -> Sdk:
    if not (version := bare.ask("rocm-sdk", "version")):
        raise MachineLacks("`rocm-sdk version` fails.", "Reinstall AMD's wheels.")
    # The wheels bring their own copies of system libraries, such as libdrm, and an OpenBLAS.
    system, math, bitcode = (
        f"{rocm}/lib/{name}" for name in ("rocm_sysdeps", "host-math", "llvm/amdgcn/bitcode")
    )
    settings = {
        "PATH": f"{rocm}/bin",
        "CMAKE_PREFIX_PATH": f"{rocm}/lib/cmake",
        "CPLUS_INCLUDE_PATH": f"{system}/include:{rocm}/include/roctracer",
        "LIBRARY_PATH": f"{system}/lib",
        "LD_LIBRARY_PATH": f"{rocm}/lib:{system}/lib:{math}/lib",
        "PKG_CONFIG_PATH": f"{system}/lib/pkgconfig",
    }
    if _holds(bare, "-d", bitcode):  # with ROCM_PATH set, clang looks in the wrong place
        settings["HIP_DEVICE_LIB_PATH"] = bitcode
    if _holds(bare, "-d", math):
        settings |= {"BLAS": "OpenBLAS", "OpenBLAS_HOME": math, "OpenBLAS_LIB_NAME": "rocm-openblas"}
    return Sdk(version, _holds(bare, "-d", f"{rocm}/.kpack"), settings)
