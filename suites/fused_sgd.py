"""Set fused-sgd-host-wait: the kernel's four-wide path never ended. The suite's time-out catches that."""

import itertools
import unittest

import torch
from devices import DEVICE, wait

# Multiples of four take the wide path, and other sizes the narrow one. A block takes 65,536 elements.
WIDE_SIZES = (4, 4096, 3 * 65536)
NARROW_SIZES = (1, 1023, 65536 + 3)
SCALE = 128.0


def parameters(sizes: "tuple[int, ...]", device: str) -> "list[torch.Tensor]":
    return [torch.linspace(-1, 2, size).to(device).requires_grad_() for size in sizes]


def loss_of(weights: "list[torch.Tensor]") -> torch.Tensor:
    return sum((weight - 0.5).square().sum() for weight in weights)


class FusedSgdWithGradientScaling(unittest.TestCase):
    def compare_with_plain_sgd(self, sizes: "tuple[int, ...]") -> None:
        for momentum, decay in itertools.product((0, 0.9), (0, 0.01)):
            with self.subTest(momentum=momentum, weight_decay=decay):
                settings = {"lr": 0.1, "momentum": momentum, "weight_decay": decay}
                actual, expected = parameters(sizes, DEVICE), parameters(sizes, "cpu")
                fused = torch.optim.SGD(actual, fused=True, **settings)
                plain = torch.optim.SGD(expected, foreach=False, **settings)
                scaler = torch.amp.GradScaler(DEVICE, init_scale=SCALE)
                for _ in range(3):
                    fused.zero_grad()
                    scaler.scale(loss_of(actual)).backward()
                    scaler.step(fused)
                    scaler.update()
                    wait()
                    plain.zero_grad()
                    loss_of(expected).backward()
                    plain.step()
                self.assertEqual(scaler.get_scale(), SCALE)
                torch.testing.assert_close(actual, expected, check_device=False)

    def test_wide_path_ends_with_the_right_weights(self) -> None:
        self.compare_with_plain_sgd(WIDE_SIZES)

    def test_narrow_path_ends_with_the_right_weights(self) -> None:
        self.compare_with_plain_sgd(NARROW_SIZES)

    def test_an_infinite_gradient_skips_the_step(self) -> None:
        weights = parameters(WIDE_SIZES, DEVICE)
        scaler = torch.amp.GradScaler(DEVICE, init_scale=SCALE)
        scaler.scale(loss_of(weights)).backward()
        weights[1].grad[7] = float("inf")
        scaler.step(torch.optim.SGD(weights, lr=0.1, fused=True))
        scaler.update()
        wait()
        torch.testing.assert_close(weights, parameters(WIDE_SIZES, DEVICE), rtol=0, atol=0)
        self.assertEqual(scaler.get_scale(), SCALE / 2)
