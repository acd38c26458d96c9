"""Finding the ROCm that is installed on this machine or in an image."""

import posixpath
import re
from dataclasses import replace
from importlib.metadata import distributions

from pipeline.project.fork_yaml import ToolchainSpec
from pipeline.support.errors import MachineLacks
from pipeline.support.versions import major_minor
from pipeline.toolchain.interface import Sdk, Toolchain

_AMD_DEFAULT = "/opt/rocm"
_SDK_FOLDER = "_rocm_sdk_devel"
_CLANGS = ("bin/amdclang++", "lib/llvm/bin/clang++")  # AMD is giving up hipcc and hipconfig
_MARKS = ("bin/hipconfig", "include/hip/hip_version.h")


def with_rocm(bare: Toolchain, spec: ToolchainSpec) -> Toolchain:
    sdk_root = bare.ask("rocm-sdk", "path", "--root")  # on the PATH only where someone chose AMD's wheels
    rocm = _folder(bare, sdk_root, spec.rocm)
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
    clangs = () if _holds(bare, "-e", f"{rocm}/bin/hipcc") else (f"{rocm}/{name}" for name in _CLANGS)
    clang = next((each for each in clangs if _holds(bare, "-x", each)), "")
    env = {"HIP_PATH": rocm, **bare.env, "ROCM_PATH": rocm}
    return replace(bare, rocm_version=version, env=env, sdk=sdk, hip_clang=clang)


def _holds(bare: Toolchain, *condition: str) -> bool:
    return bare.run(["test", *condition], check=False).code == 0


def _folder(bare: Toolchain, sdk_root: str, wanted: str) -> str:
    def is_rocm(folder: str) -> bool:
        return bool(folder) and any(_holds(bare, "-e", f"{folder}/{mark}") for mark in _MARKS)

    def core_of(folder: str) -> str:
        """AMD's current packages lie in core-X.Y. The folder above has links to a part of that."""
        cores = [f"{folder}/core-{wanted}"] * bool(wanted) + [f"{folder}/core"]
        return next((bare.ask("realpath", each) for each in cores if is_rocm(each)), folder)

    if stated := bare.env.get("ROCM_PATH"):
        if not is_rocm(found := core_of(posixpath.abspath(stated))):
            raise MachineLacks(
                f"ROCM_PATH is {stated}, which has no {' or '.join(_MARKS)}.", "Correct or unset it."
            )
        return found
    compiler = bare.which("hipconfig") or bare.which("amdclang++")
    program = bare.ask("realpath", compiler)
    on_the_path = re.sub(r"(/lib/llvm|/llvm)?/bin/[^/]+$", "", program)
    if found := next(filter(is_rocm, (sdk_root, core_of(_AMD_DEFAULT), on_the_path)), ""):
        return found
    raise MachineLacks(
        f"No ROCm is installed for toolchain {bare.name}: ROCM_PATH is unset, {_AMD_DEFAULT} is missing, "
        "and none of hipconfig, amdclang++ and rocm-sdk is on the PATH.",
        "Set ROCM_PATH, or choose a toolchain that torchfork provisions (`torchfork doctor` lists them).",
    )


def _version(bare: Toolchain, rocm: str) -> str:
    """HIP's version stands in only where ROCm's is stated nowhere: ROCm 10.1 has HIP 7.16."""

    def defined_in(header: str) -> str:
        text = bare.run(["env", "cat", f"{rocm}/include/{header}"], check=False).output
        return ".".join(re.findall(r"(?m)^#define \w+_VERSION_(?:MAJOR|MINOR|PATCH)\s+(\d+)", text))

    text = (
        bare.ask("cat", f"{rocm}/.info/version")
        or defined_in("rocm-core/rocm_version.h")
        or defined_in("hip/hip_version.h")
        or bare.ask(f"{rocm}/bin/hipconfig", "--version")
    )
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
    return Sdk(version, _device_packages(bare, rocm), settings)


def _device_packages(bare: Toolchain, rocm: str) -> tuple[str, ...]:
    """Those that AMD offers, installed or not. Older releases have the kernels in a family's libraries."""
    beside = bare.host_path(posixpath.dirname(bare.ask("realpath", rocm)))
    stated = " ".join(
        each for own in distributions(name="rocm", path=[str(beside)]) for each in own.requires or ()
    )
    if not re.search(r"rocm-sdk-libraries\s*==", stated):
        return ()
    return tuple(sorted(set(re.findall(r"rocm-sdk-device-(gfx\w+)", stated))))
