"""Convolutions of a ResNet's sizes, for which MIOpen chooses other solvers than for small ones."""

import ctypes
import itertools
import unittest

import torch
from devices import DEVICE, EMULATED

BATCH = 32
# Channels in and out, the image's side, the kernel's side, and the stride.
LAYERS = [(3, 64, 224, 7, 2), (64, 64, 56, 3, 1), (256, 64, 56, 1, 1), (256, 256, 28, 3, 2)]
TOLERANCES = {torch.float32: 1e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}
MIOPEN_TYPES = {torch.float16: 0, torch.float32: 1, torch.bfloat16: 5}


class Solution(ctypes.Structure):
    _fields_ = [
        ("time", ctypes.c_float),
        ("workspace", ctypes.c_size_t),
        ("id", ctypes.c_uint64),
        ("algorithm", ctypes.c_int),
    ]


class ResNet(unittest.TestCase):
    @unittest.skipIf(EMULATED, "An emulator would take days.")
    def test_results_and_gradients_agree_with_the_cpu(self) -> None:
        for (inner, outer, side, kernel, stride), dtype in itertools.product(LAYERS, TOLERANCES):
            torch.manual_seed(0)
            inputs = torch.randn(BATCH, inner, side, side), torch.randn(outer, inner, kernel, kernel)
            results = []
            for place in (("cpu", torch.float32), (DEVICE, dtype)):
                images, weights = (each.to(dtype).to(*place).clone().requires_grad_() for each in inputs)
                output = torch.conv2d(images, weights, stride=stride, padding=kernel // 2)
                output.backward(output.detach() / 1024)
                results.append([each.detach().float().cpu() for each in (output, images.grad, weights.grad)])
            for expected, found in zip(*results):
                with self.subTest(kernel=kernel, channels=inner, dtype=dtype):
                    self.assertLess(float((found - expected).norm() / expected.norm()), TOLERANCES[dtype])

    @unittest.skipUnless(torch.version.hip and DEVICE == "cuda", "It asks MIOpen.")
    def test_every_solver_that_miopen_offers_compiles(self) -> None:
        with open("/proc/self/maps") as maps:
            self.miopen = ctypes.CDLL(
                next(line[line.index("/") : -1] for line in maps if "/libMIOpen" in line)
            )
        handle = self.created("")
        for (inner, outer, side, kernel, stride), dtype in itertools.product(LAYERS, MIOPEN_TYPES):
            images = self.tensor(dtype, BATCH, inner, side, side)
            weights = self.tensor(dtype, outer, inner, kernel, kernel)
            output = self.tensor(dtype, BATCH, outer, side // stride, side // stride)
            convolution = self.created("ConvolutionDescriptor")
            self.call("InitConvolutionDescriptor", convolution, 0, *[kernel // 2] * 2, stride, stride, 1, 1)
            for direction, problem in {
                "ConvolutionForward": (handle, weights, images, convolution, output),
                "ConvolutionBackwardData": (handle, output, weights, convolution, images),
                "ConvolutionBackwardWeights": (handle, output, images, convolution, weights),
            }.items():
                with self.subTest(direction, kernel=kernel, channels=inner, dtype=dtype):
                    solutions, count = (Solution * 20)(), ctypes.c_size_t()
                    most = ctypes.c_size_t(len(solutions))
                    self.call(f"{direction}GetSolution", *problem, most, ctypes.byref(count), solutions)
                    self.assertGreater(count.value, 1, "Only the naive solver is left, or none.")
                    for each in solutions[: count.value]:
                        self.call(f"{direction}CompileSolution", *problem, ctypes.c_uint64(each.id))

    def call(self, name: str, *arguments: object) -> None:
        self.assertEqual(getattr(self.miopen, f"miopen{name}")(*arguments), 0, f"miopen{name} failed")

    def created(self, kind: str) -> ctypes.c_void_p:
        made = ctypes.c_void_p()
        self.call(f"Create{kind}", ctypes.byref(made))
        return made

    def tensor(self, dtype: torch.dtype, *shape: int) -> ctypes.c_void_p:
        descriptor = self.created("TensorDescriptor")
        self.call("Set4dTensorDescriptor", descriptor, MIOPEN_TYPES[dtype], *shape)
        return descriptor
