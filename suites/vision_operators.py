"""torchvision's own kernels, against the CPU."""

import unittest

import torch
from torchvision import ops


def boxes(count: int, dtype: torch.dtype) -> torch.Tensor:
    corner = 10 * torch.rand(count, 2, dtype=dtype)
    return torch.cat([corner, corner + 1 + 5 * torch.rand(count, 2, dtype=dtype)], dim=1)


class Operators(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)

    def test_nms(self) -> None:
        for dtype in (torch.float32, torch.float64):
            found, scores = boxes(200, dtype), torch.rand(200, dtype=dtype)  # several blocks of 64
            kept = ops.nms(found, scores, 0.3)
            self.assertTrue(1 < len(kept) < 200)
            self.assertEqual(ops.nms(found.cuda(), scores.cuda(), 0.3).tolist(), kept.tolist())

    def test_roi_align_and_its_gradient(self) -> None:
        for dtype in (torch.float32, torch.float64):
            image, regions = torch.randn(1, 3, 16, 16, dtype=dtype), boxes(5, dtype)
            results = []
            for device in ("cpu", "cuda"):
                leaf = image.to(device, copy=True).requires_grad_()
                pooled = ops.roi_align(leaf, [regions.to(device)], 4, sampling_ratio=2, aligned=True)
                results.append((pooled, *torch.autograd.grad(pooled.square().sum(), leaf)))
            torch.testing.assert_close(results[1], results[0], check_device=False)
