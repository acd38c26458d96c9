"""torch.compile, whose kernels Triton makes while the program runs."""

import unittest

import torch
from torch._inductor.utils import run_and_get_code


def layer(inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.softmax(torch.nn.functional.gelu(inputs * weight + 1), dim=1).square().sum(dim=1)


class Compiled(unittest.TestCase):
    def test_a_function_and_its_gradient_agree_with_the_cpu(self) -> None:
        torch.manual_seed(0)
        inputs, weight = torch.randn(8, 100), torch.randn(100, requires_grad=True)
        expected = layer(inputs, weight)
        expected.sum().backward()

        on_gpu = weight.detach().cuda().requires_grad_()
        found, sources = run_and_get_code(torch.compile(layer, fullgraph=True), inputs.cuda(), on_gpu)
        found.sum().backward()

        self.assertIn("@triton.jit", sources[0])
        torch.testing.assert_close((found, on_gpu.grad), (expected, weight.grad), check_device=False)
