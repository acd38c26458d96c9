"""A small model must learn on the device what it learns on the CPU."""

import copy
import unittest

import torch
from devices import DEVICE
from torch import nn

STEPS = 5


def train(model: nn.Module, tokens: torch.Tensor, labels: torch.Tensor) -> "list[float]":
    optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), []
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


class SmallModel(unittest.TestCase):
    def test_losses_and_weights_agree_with_the_cpu(self) -> None:
        torch.manual_seed(0)
        layers = [nn.Embedding(20, 8), nn.Flatten(), nn.Linear(32, 24), nn.LayerNorm(24), nn.GELU()]
        on_cpu = nn.Sequential(*layers, nn.Linear(24, 5))
        on_device = copy.deepcopy(on_cpu).to(DEVICE)
        tokens, labels = torch.randint(20, (16, 4)), torch.randint(5, (16,))
        expected = train(on_cpu, tokens, labels)
        losses = train(on_device, tokens.to(DEVICE), labels.to(DEVICE))
        self.assertLess(losses[-1], losses[0])
        close = {"rtol": 1e-4, "atol": 1e-5, "check_device": False}
        torch.testing.assert_close(losses, expected, **close)
        torch.testing.assert_close(on_device.state_dict(), on_cpu.state_dict(), **close)
