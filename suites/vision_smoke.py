"""The first minute with torchvision, which only warns when one of its libraries cannot be loaded."""

import io
import unittest

import torch
import torchvision
from PIL import Image


def encoded(pixels: torch.Tensor, kind: str) -> torch.Tensor:
    """By Pillow, so that a fault in torchvision cannot cancel itself out."""
    file = io.BytesIO()
    Image.fromarray(pixels.permute(1, 2, 0).numpy()).save(file, kind, quality=95)
    return torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)


class Smoke(unittest.TestCase):
    def setUp(self) -> None:
        ramp = torch.arange(32).expand(32, 32)
        self.pixels = torch.stack([4 * ramp, 4 * ramp.T, 200 - 2 * ramp]).to(torch.uint8)

    def test_a_png_is_decoded(self) -> None:
        self.assertTrue(torch.equal(torchvision.io.decode_png(encoded(self.pixels, "PNG")), self.pixels))

    def test_a_jpeg_is_decoded(self) -> None:
        decoded = torchvision.io.decode_jpeg(encoded(self.pixels, "JPEG"))
        torch.testing.assert_close(decoded.int(), self.pixels.int(), atol=8, rtol=0)

    def test_nms_keeps_the_better_of_two_overlapping_boxes(self) -> None:
        boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 11, 11], [20, 20, 30, 30]])
        self.assertEqual(torchvision.ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5).tolist(), [1, 2])

    def test_the_gpu_operators_are_in_it(self) -> None:
        for name in ("nms", "roi_align", "deform_conv2d"):
            self.assertTrue(
                torch._C._dispatch_has_kernel_for_dispatch_key(f"torchvision::{name}", "CUDA"), name
            )
