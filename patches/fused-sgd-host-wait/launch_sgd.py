"""Launch the float kernel of fused SGD from a code object, wait for it, and check the weights."""

import ctypes
import re
import sys
from ctypes import c_bool, c_char, c_double, c_float, c_int, c_int64, c_size_t, c_ubyte, c_void_p
from pathlib import Path

CANNOT_RUN = 77
COUNT = 4096  # a multiple of four, which takes the wide path, and more than one round of its loop
THREADS = 512
RATE = 0.5
TO_DEVICE, TO_HOST = 1, 2

Floats = c_float * COUNT


class TensorLists(ctypes.Structure):
    """TensorListMetadata<2>: the weights and their gradients."""

    _fields_ = (
        ("addresses", (c_void_p * 64) * 2),
        ("sizes", c_int64 * 64),
        ("tensor_of_block", c_ubyte * 320),
        ("chunk_of_block", c_int * 320),
        ("first_tensor", c_int),
    )


hip = ctypes.CDLL("libamdhip64.so")


def call(name: str, *arguments: object) -> None:
    if code := getattr(hip, name)(*arguments):
        raise RuntimeError(f"{name} failed with HIP error {code}")


def on_device(values: list[float]) -> c_void_p:
    address, size = c_void_p(), c_size_t(ctypes.sizeof(Floats))
    call("hipMalloc", ctypes.byref(address), size)
    call("hipMemcpy", address, Floats(*values), size, TO_DEVICE)
    return address


def load_kernel(code: bytes) -> c_void_p:
    [name] = set(re.findall(rb"(_Z\w*multi_tensor_apply_kernel\w*FusedSgdMathFunctorIfLi2E\w*)\.kd", code))
    module, kernel = c_void_p(), c_void_p()
    if error := hip.hipModuleLoadData(ctypes.byref(module), code):
        print(f"this device does not take the code object (HIP error {error})")
        sys.exit(CANNOT_RUN)
    call("hipModuleGetFunction", ctypes.byref(kernel), module, name)
    return kernel


def main(code_object: Path) -> None:
    kernel = load_kernel(code_object.read_bytes())
    start, slopes = [float(n) for n in range(COUNT)], [float(n % 7 + 1) for n in range(COUNT)]
    weights, lists = on_device(start), TensorLists()
    lists.addresses[0][0], lists.addresses[1][0], lists.sizes[0] = weights, on_device(slopes), COUNT
    # The functor, weight decay, momentum, the rate's address, the rate and dampening.
    arguments = [lists, c_char(), c_double(), c_double(), c_void_p(), c_double(RATE), c_double()]
    # Nesterov, maximise, first step, and the addresses of the gradient scale and of the overflow flag.
    arguments += [c_bool(), c_bool(), c_bool(), c_void_p(), c_void_p()]
    addresses = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    call("hipModuleLaunchKernel", kernel, 1, 1, 1, THREADS, 1, 1, 0, None, addresses, None)
    print("launched")
    call("hipDeviceSynchronize")
    result = Floats()
    call("hipMemcpy", result, weights, c_size_t(ctypes.sizeof(result)), TO_HOST)
    wrong = sum(result[n] != start[n] - RATE * slopes[n] for n in range(COUNT))
    assert not wrong, f"{wrong} of {COUNT} weights are wrong"
    print(f"all {COUNT} weights are right")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
