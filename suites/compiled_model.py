"""torch.compile, whose kernels Triton makes while the program runs."""

import unittest
from unittest import mock

import torch
from devices import EMULATED
from torch._inductor.utils import run_and_get_code

# Timing a choice of kernels clears 256 MB over and over, which an emulator never finishes.
OPTIONS = {"triton.autotune_pointwise": False} if EMULATED else {}


def layer(inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.softmax(torch.nn.functional.gelu(inputs * weight + 1), dim=1).square().sum(dim=1)


class WithTriton(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        if EMULATED:  # rocjitsu starts a kernel with preloaded arguments at the wrong address
            patch = mock.patch("triton._C.libtriton.amd.set_all_fn_arg_inreg")
            patch.start()
            self.addCleanup(patch.stop)


class Compiled(WithTriton):
    def test_a_function_and_its_gradient_agree_with_the_cpu(self) -> None:
        inputs, weight = torch.randn(8, 100), torch.randn(100, requires_grad=True)
        expected = layer(inputs, weight)
        expected.sum().backward()

        on_gpu = weight.detach().cuda().requires_grad_()
        compiled = torch.compile(layer, fullgraph=True, options=OPTIONS)
        found, sources = run_and_get_code(compiled, inputs.cuda(), on_gpu)
        found.sum().backward()

        self.assertIn("@triton.jit", sources[0])
        torch.testing.assert_close((found, on_gpu.grad), (expected, weight.grad), check_device=False)
