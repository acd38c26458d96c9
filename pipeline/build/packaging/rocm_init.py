"""Loads ROCm before torch's own libraries ask for it.

Packaging puts this file into the wheel as torch/_rocm_init.py, where PyTorch looks for it from 2.8 on.
It runs in the user's Python, so it needs the standard library alone.
"""

import contextlib
import ctypes
import glob
import importlib
import json
import os

_SYSTEM = ""  # joined with a library's name, it leaves the search to the system's loader


def initialize() -> None:
    with open(os.path.splitext(__file__)[0] + ".json") as file:
        needs = json.load(file)
    version, runtime = needs["rocm"], needs["runtime"]
    if needs["sdk"]:
        return _load_wheels(needs["sdk"], [runtime, *needs["libraries"]])
    failures = []
    for folder in _folders(version, runtime):
        try:
            ctypes.CDLL(os.path.join(folder, runtime))
        except OSError as error:
            failures.append(f"  {folder or 'the system'}: {error}")
        else:
            return _load_the_rest(folder, needs["libraries"], version)
    raise ImportError(
        "\n".join([f"This PyTorch needs ROCm {version}, and none could be loaded:", *failures])
        + f"\nInstall ROCm {version}: AMD's package `rocm`, or your distribution's ROCm libraries. "
        "If it is in another folder, set ROCM_PATH to that."
    )


def _load_wheels(version: str, libraries: "list[str]") -> None:
    try:
        rocm_sdk = importlib.import_module("rocm_sdk")
    except ImportError:
        raise ImportError(
            f"This PyTorch needs AMD's ROCm wheels. Install rocm[libraries]=={version} from AMD's index."
        ) from None
    rocm_sdk.initialize_process(preload_shortnames=[], check_version=version)
    # HIP opens the first by name. One that has no short name comes along with a library that has.
    for name in ["libamd_comgr", *libraries]:
        with contextlib.suppress(ModuleNotFoundError):
            rocm_sdk.initialize_process(preload_shortnames=[name[len("lib") :].partition(".")[0].lower()])
    _load_the_rest(_SYSTEM, libraries, version)


def _folders(version: str, runtime: str) -> "list[str]":
    try:
        ctypes.CDLL(runtime, mode=os.RTLD_NOLOAD)
    except OSError:
        stated = [os.path.join(os.environ["ROCM_PATH"], "lib")] if os.environ.get("ROCM_PATH") else []
        return [*stated, _SYSTEM, "/opt/rocm/lib", *sorted(glob.glob(f"/opt/rocm-{version}*/lib"))[-1:]]
    return [_SYSTEM]  # another package has loaded a ROCm, and a process can use only one


def _load_the_rest(folder: str, libraries: "list[str]", version: str) -> None:
    failures = []
    for name in libraries:
        path = os.path.join(folder, name)
        try:
            ctypes.CDLL(path if os.path.exists(path) else name)  # Spack gives each library its own folder
        except OSError as error:
            failures.append(f"  {error}")
    if failures:
        heading = f"This PyTorch needs more of ROCm {version} than {folder or 'the system'} has:"
        raise ImportError("\n".join([heading, *failures, "Install the packages that hold these libraries."]))
