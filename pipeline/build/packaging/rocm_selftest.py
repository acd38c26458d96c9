"""Does this PyTorch work on this GPU? Run `python -m torch.rocm_selftest`; its output suits a bug report.

Packaging puts this file into the wheel. It runs in the user's Python, and exits with 1 if anything failed.
"""

import glob
import importlib
import os
import platform
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

torch = importlib.import_module("torch")

_LIBRARY = re.compile(r"/\S.*/lib(amd|hip|hsa|roc|rccl|MIOpen|drm)[^/\n]*$", re.MULTILINE)
_SETTINGS = ("HSA_", "HIP_", "ROCR_", "ROCM_", "MIOPEN_", "ROCBLAS_", "TORCH_ROCM_", "CUDA_VISIBLE")


def product(device: str) -> Any:
    return torch.randn(16, 16).to(device) @ torch.randn(16, 16).to(device)


def convolution(device: str) -> Any:
    return torch.nn.functional.conv2d(torch.randn(1, 2, 6, 6).to(device), torch.randn(2, 2, 3, 3).to(device))


def training_step(device: str) -> Any:
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    optimizer = torch.optim.SGD(model.to(device).parameters(), lr=0.5, foreach=False)
    torch.nn.functional.mse_loss(model(torch.randn(4, 8).to(device)), torch.randn(4, 1).to(device)).backward()
    optimizer.step()
    return [parameter.detach() for parameter in model.parameters()]


def _text_of(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def machine() -> Iterator[str]:
    yield f"torch {torch.__version__}, HIP {torch.version.hip}, fork commit {torch.version.git_version}"
    yield f"built for: {torch._C._cuda_getArchFlags()}"
    yield f"Python {platform.python_version()}, {' '.join(platform.libc_ver())}, Linux {platform.release()}"
    loaded = "the kernel's own" if os.path.exists("/sys/module/amdgpu") else "not loaded"
    yield f"driver: amdgpu {_text_of('/sys/module/amdgpu/version') or loaded}"
    for path in ["/dev/kfd", *sorted(glob.glob("/dev/dri/renderD*"))]:
        state = "usable" if os.access(path, os.R_OK | os.W_OK) else "no access"
        yield f"{path}: {state if os.path.exists(path) else 'missing'}"
    yield from (f"{name}={os.environ[name]}" for name in sorted(os.environ) if name.startswith(_SETTINGS))


def outcome(work: Callable[[str], Any], device: str) -> str:
    try:
        torch.manual_seed(0)
        expected = work("cpu")
        torch.manual_seed(0)
        found = work(device)
        found = [each.cpu() for each in found] if isinstance(found, list) else found.cpu()
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
    except Exception as error:  # whatever it is belongs in the report
        return f"FAILED, {type(error).__name__}: {' '.join(str(error).split())[:400]}"
    return "ok"


def main() -> int:
    print(*machine(), sep="\n", flush=True)
    outcomes = []
    try:
        torch.cuda.init()
        count = torch.cuda.device_count()
    except RuntimeError as error:
        print(f"no GPU: {error}")
        count = 0
    for number in range(count):
        gpu = torch.cuda.get_device_properties(number)
        print(f"GPU {number}: {gpu.name}, {gpu.gcnArchName}, {gpu.total_memory / 2**30:.0f} GiB", flush=True)
        for work in (product, convolution, training_step):
            outcomes.append(outcome(work, f"cuda:{number}"))
            print(f"  {work.__name__.replace('_', ' ')}: {outcomes[-1]}", flush=True)
    libraries = {found[0] for found in _LIBRARY.finditer(_text_of("/proc/self/maps"))}
    for folder in sorted(set(map(os.path.dirname, libraries))):
        names = sorted(os.path.basename(each) for each in libraries if os.path.dirname(each) == folder)
        print(f"from {folder}: {' '.join(names)}")
    passed = set(outcomes) == {"ok"}
    print("The self-test passed." if passed else "The self-test FAILED.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
