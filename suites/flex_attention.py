"""The one attention of these wheels whose memory does not grow with the square of the length."""

import torch
from compiled_model import OPTIONS, WithTriton
from torch._inductor.utils import run_and_get_code
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.functional import scaled_dot_product_attention


def causal(score: torch.Tensor, batch: int, head: int, query: int, key: int) -> torch.Tensor:
    return torch.where(query >= key, score, -float("inf"))


class Compiled(WithTriton):
    def test_float32(self) -> None:
        self.compare(torch.float32, 1e-3)

    def test_float16(self) -> None:
        self.compare(torch.float16, 2e-2)

    def compare(self, dtype: torch.dtype, tolerance: float) -> None:
        *inputs, weights = torch.randn(4, 1, 1, 128, 16).to(dtype)
        on_cpu = [each.float().clone().requires_grad_() for each in inputs]
        expected = scaled_dot_product_attention(*on_cpu, is_causal=True)
        expected.backward(weights.float())

        on_gpu = [each.cuda().requires_grad_() for each in inputs]
        compiled = torch.compile(flex_attention, fullgraph=True, options=OPTIONS)
        found, sources = run_and_get_code(compiled, *on_gpu, score_mod=causal)
        found.backward(weights.cuda())

        self.assertIn("triton_tem_", sources[0])  # a fused template, and no matrix of scores
        torch.testing.assert_close(
            [found, *(each.grad for each in on_gpu)],
            [expected, *(each.grad for each in on_cpu)],
            rtol=tolerance,
            atol=tolerance,
            check_device=False,
            check_dtype=False,
        )
