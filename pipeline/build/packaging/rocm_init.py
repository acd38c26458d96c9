"""Loads ROCm before torch's own libraries ask for it.

Packaging puts this file into the wheel as torch/_rocm_init.py, where PyTorch looks for it from 2.8 on.
It runs in the user's Python, so it needs the standard library alone.
"""

import contextlib
import ctypes
import glob
import importlib.machinery
import importlib.util
import json
import mmap
import os
import sys
from typing import Any

CHOICE = "TORCH_ROCM_PATH"
_LARGEST_MIOPEN_TO_READ = 100 << 20  # Debian's has 29 MB
_TRITON = "triton.backends"
_SYSTEM = ""  # joined with a library's name, it leaves the search to the system's loader


def initialize() -> None:
    with open(os.path.splitext(__file__)[0] + ".json") as file:
        needs = json.load(file)
    _load(needs)
    if any(map(_lacks_assembly, _loaded_files("libMIOpen"))):
        os.environ.setdefault("MIOPEN_DEBUG_GCN_ASM_KERNELS", "0")
    hook = _AfterTriton(needs["runtime"])
    if _TRITON in sys.modules:
        hook.adapt(sys.modules[_TRITON])
    else:
        sys.meta_path.insert(0, hook)


class _AfterTriton:
    """A finder that only waits for Triton's back ends to be imported, which few programs do."""

    def __init__(self, hip_library: str) -> None:
        self._hip_library = hip_library

    def adapt(self, backends: object) -> None:
        importlib.import_module("torch._rocm_triton").install(backends, self._hip_library)

    def find_spec(self, name: str, path: Any = None, target: object = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == _TRITON else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: object) -> None:
                execute(module)
                self.adapt(module)

            spec.loader.exec_module = execute_and_adapt
        return spec


def _loaded_files(name: str) -> "set[str]":
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as maps:
        return {line[line.index("/") : -1] for line in maps if f"/{name}" in line}
    return set()


def _lacks_assembly(miopen: str) -> bool:
    """MIOpen holds its kernels as text. Debian's has none in assembly, and would choose them all the same."""
    with contextlib.suppress(OSError), open(miopen, "rb") as file:
        if os.path.getsize(miopen) < _LARGEST_MIOPEN_TO_READ:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return content.find(b"__kernel") >= 0 > content.find(b".amdhsa_kernel")
    return False


def _load(needs: "dict[str, Any]") -> None:
    version, runtime = needs["rocm"], needs["runtime"]
    if chosen := os.environ.get(CHOICE):
        return _load_chosen(chosen, [runtime, *needs["libraries"]], version)
    if needs["shipped"]:
        return _load_shipped(needs["shipped"], [runtime, *needs["libraries"]])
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


def _load_chosen(prefix: str, libraries: "list[str]", version: str) -> None:
    places = [prefix, f"{prefix}/lib", f"{prefix}/lib64", *glob.glob(f"{glob.escape(prefix)}/lib/*-linux-*")]
    for folder in places:
        if os.path.exists(os.path.join(folder, libraries[0])):
            return _load_the_rest(folder, libraries, version)
    raise ImportError(
        f"{CHOICE} is {prefix}, which has no {libraries[0]}. Name a ROCm {version}, or unset it."
    )


def _load_shipped(version: str, libraries: "list[str]") -> None:
    """By their full paths, which outrank LD_LIBRARY_PATH. They find each other through DT_RPATH."""
    package = importlib.import_module("rocm_runtime") if importlib.util.find_spec("rocm_runtime") else None
    if package is None or getattr(package, "__version__", None) != version:
        raise ImportError(
            f"This PyTorch needs its ROCm runtime. Install rocm-runtime=={version} from the index that "
            f"torch came from, or set {CHOICE} to the folder of another ROCm."
        )
    folder = package.__path__[0]
    for name, value in package.SETTINGS.items():
        if name.endswith("_APPEND"):
            _append_options(name, value, folder)
        else:
            os.environ.setdefault(name, value.format(folder=folder))
    _load_the_rest(os.path.join(folder, "lib"), libraries, version)


def _append_options(name: str, options: str, folder: str) -> None:
    """hipRTC splits them at every space, so a folder that has one goes by a descriptor."""
    if len(folder.split()) > 1:
        folder = f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"
    words = [*os.environ.get(name, "").split(), *options.format(folder=folder).split()]
    if options.format(folder=folder) not in os.environ.get(name, ""):  # a parent process may have added them
        os.environ[name] = " ".join(words)


def _is_loaded(name: str) -> bool:
    try:
        ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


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
    if _is_loaded(runtime):
        return [_SYSTEM]  # another package has loaded a ROCm, and a process can use only one
    stated = [os.path.join(os.environ["ROCM_PATH"], "lib")] if os.environ.get("ROCM_PATH") else []
    versioned = [f"/opt/rocm/core-{version}/lib", *sorted(glob.glob(f"/opt/rocm-{version}*/lib"))[-1:]]
    return [*stated, _SYSTEM, "/opt/rocm/lib", *filter(os.path.isdir, versioned)]


def _load_the_rest(folder: str, libraries: "list[str]", version: str) -> None:
    failures = []
    for name in (name for name in libraries if not _is_loaded(name)):
        path = os.path.join(folder, name)
        try:
            ctypes.CDLL(path if os.path.exists(path) else name)  # Spack gives each library its own folder
        except OSError as error:
            failures.append(f"  {error}")
    if failures:
        heading = f"This PyTorch needs more of ROCm {version} than {folder or 'the system'} has:"
        raise ImportError("\n".join([heading, *failures, "Install the packages that hold these libraries."]))
