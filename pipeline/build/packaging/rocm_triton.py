"""Launches Triton's kernels through ctypes, on a machine that has no C compiler or no Python headers.

Triton 3.2 compiles a small C module for each kernel's signature. That launches a few microseconds sooner, so
it stays in use wherever it can be made. Packaging puts this file into the wheel as torch/_rocm_triton.py.
"""

import ctypes
import importlib
import os
import shutil
import sysconfig
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any

# Values of hipDeviceAttribute_t, hipFunction_attribute and hipPointer_attribute.
_PROPERTIES = {
    "sm_clock_rate": 5,
    "max_threads_per_sm": 57,
    "mem_bus_width": 59,
    "mem_clock_rate": 60,
    "multiprocessor_count": 63,
    "max_num_regs": 71,
    "max_shared_mem": 74,
    "warpSize": 87,
}
_SPILLED_BYTES, _REGISTERS, _DEVICE_POINTER = 3, 4, 3
_SCALARS: "dict[str, Any]" = {
    **{f"i{bits}": getattr(ctypes, f"c_int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(ctypes, f"c_uint{bits}") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("fp16", "bf16", "fp32", "f32"), ctypes.c_float),
    "i1": ctypes.c_int32,
    "u1": ctypes.c_uint32,
    "fp64": ctypes.c_double,
}


def install(backends: Any, hip_library: str) -> None:
    """`backends` is the module triton.backends."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if compiler and os.path.exists(os.path.join(sysconfig.get_path("include", "posix_prefix"), "Python.h")):
        return
    if importlib.import_module("triton").__version__.startswith("3.2.") and "amd" in backends.backends:
        hip = _Hip(hip_library)
        names = backends.backends["amd"].driver.__init__.__globals__
        names["HIPUtils"] = lambda: hip
        names["HIPLauncher"] = lambda source, metadata: _Launcher(hip, source, metadata.warp_size)


class _Hip:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._library.hipGetErrorString.restype = c_char_p

    def call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._library, function)(*arguments):
            self._library.hipGetLastError()  # or torch reports it at its next call
            raise RuntimeError(
                f"Triton Error [HIP]: {function}: {self._library.hipGetErrorString(code).decode()}"
            )

    def _number(self, function: str, *arguments: object) -> int:
        self.call(function, byref(value := c_int()), *arguments)
        return value.value

    def get_device_properties(self, device: int) -> "dict[str, object]":
        arch = importlib.import_module("torch").cuda.get_device_properties(device).gcnArchName
        numbers = {
            name: self._number("hipDeviceGetAttribute", key, device) for name, key in _PROPERTIES.items()
        }
        return {"arch": arch, **numbers}

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> "tuple[int | None, ...]":
        self.call("hipModuleLoadData", byref(module := c_void_p()), code)
        self.call("hipModuleGetFunction", byref(function := c_void_p()), module, name.encode())
        registers, spilled = (
            self._number("hipFuncGetAttribute", key, function) for key in (_REGISTERS, _SPILLED_BYTES)
        )
        return module.value, function.value, registers, spilled // 4

    def pointer(self, value: Any) -> c_void_p:
        if value is None or isinstance(value, int):
            return c_void_p(value)
        on_device = c_void_p()
        if address := value.data_ptr():
            try:
                self.call("hipPointerGetAttribute", byref(on_device), _DEVICE_POINTER, c_void_p(address))
            except RuntimeError:
                raise ValueError("A pointer argument cannot be accessed from Triton (cpu tensor?)") from None
        return on_device


class _Launcher:
    def __init__(self, hip: _Hip, source: Any, warp_size: int) -> None:
        def position(key: "int | str") -> int:
            return source.fn.arg_names.index(key) if isinstance(key, str) else key

        constants = set(map(position, getattr(source, "constants", ())))
        self._hip, self._warp_size = hip, warp_size
        # None for an argument that was compiled into the kernel.
        self._converters = [
            None if position(key) in constants else hip.pointer if kind[0] == "*" else _SCALARS[kind]
            for key, kind in source.signature.items()
        ]

    def __call__(self, *arguments: Any) -> None:
        x, y, z, stream, function, (warps, _, shared, *_), about, before, after, *given = arguments
        if len(given) != len(self._converters):
            raise TypeError(f"the kernel takes {len(self._converters)} arguments, not {len(given)}")
        values = [convert(given[at]) for at, convert in enumerate(self._converters) if convert]
        if before is not None:
            before(about)
        if x * y * z > 0:
            sizes = map(c_uint, (x, y, z, warps * self._warp_size, 1, 1, shared))
            parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
            self._hip.call(
                "hipModuleLaunchKernel", c_void_p(function), *sizes, c_void_p(stream), parameters, None
            )
        if after is not None:
            after(about)
