"""Run the functions of torch/cuda/__init__.py that start the GPU, on stand-ins for torch._C and /dev/kfd."""

import ast
import contextlib
import os
import threading
import traceback
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

STARTING = ("is_available", "_lazy_init", "_lazy_call", "_why_no_amd_gpu")
STARTING += ("_check_amd_architectures", "_refuse_tensors")


def is_needed(statement: ast.stmt) -> bool:
    text = ast.unparse(statement)
    return getattr(statement, "name", "") in STARTING or text.startswith(("_KFD =", "_lazy_call(_check_amd"))


def said_by(function: str, gpus: list[str], kfd: str, tensor_on: int = 0) -> str:
    observers, fractions = [], {}

    def start() -> None:
        if not gpus:
            raise RuntimeError("No HIP GPUs are available")

    native = SimpleNamespace(
        _cuda_init=start,
        _cuda_getDeviceCount=lambda: len(gpus),
        _cuda_getArchFlags=lambda: "gfx942:xnack-",
        _cuda_attach_out_of_memory_observer=observers.append,
    )
    names = {
        "os": os,
        "traceback": traceback,
        "warnings": warnings,
        "DeferredCudaCallError": RuntimeError,
        **dict.fromkeys(("is_initialized", "_is_in_bad_fork", "_nvml_based_avail"), lambda: False),
        "torch": SimpleNamespace(_C=native, version=SimpleNamespace(hip="7.2")),
        "_is_compiled": lambda: True,
        "device_count": lambda: len(gpus),
        "get_device_properties": lambda index: SimpleNamespace(name="A GPU", gcnArchName=gpus[index]),
        "device": contextlib.nullcontext,
        "get_allocator_backend": lambda: "native",
        "set_per_process_memory_fraction": lambda fraction, index: fractions.update({index: fraction}),
        "_tls": threading.local(),
        "_initialization_lock": threading.Lock(),
        "_cudart": object(),
        "_queued_calls": [],
        "_lazy_seed_tracker": SimpleNamespace(get_calls=list),
    }
    module = ast.parse(Path("torch/cuda/__init__.py").read_text(encoding="utf-8"))
    exec(compile(ast.Module(list(filter(is_needed, module.body)), []), "torch.cuda", "exec"), names)
    with (
        mock.patch("os.path.exists", lambda _: kfd != "missing"),
        mock.patch("os.access", lambda *_: kfd == "usable"),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        try:
            names[function]()
            for observer in observers if fractions.get(tensor_on) == 0 else ():
                observer(tensor_on, 512, 0, 0)
        except RuntimeError as error:
            return f"error: {error}"
    return " ".join(str(each.message) for each in warned)


assert "amdgpu driver" in said_by("_lazy_init", [], "missing"), "a missing driver is not named"
assert "usermod" in said_by("_lazy_init", [], "closed"), "a lack of access is not named"
assert "usermod" in said_by("is_available", [], "closed"), "is_available() hides a lack of access"
BOTH = ["gfx942", "gfx1100"]
assert said_by("_lazy_init", BOTH, "usable").startswith("GPU 1 (A GPU) is a gfx1100"), "no warning names it"
assert said_by("_lazy_init", BOTH, "usable", 1).startswith("error: GPU 1"), "a tensor gets onto another GPU"
assert not said_by("_lazy_init", ["gfx942:sramecc+:xnack-"], "usable"), "the right GPU gets a warning"
assert not said_by("is_available", [], "missing"), "a machine without a GPU gets a warning"
print("each cause is named, and a sound machine hears nothing")
