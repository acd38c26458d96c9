"""A small model must learn on the device what it learns on the CPU."""

import copy
import unittest

import torch
from devices import DEVICE
from torch import nn

STEPS = 5


def train(model: nn.Module, inputs: torch.Tensor, labels: torch.Tensor) -> "list[float]":
    optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), []
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


class SmallModel(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)

    def test_perceptron(self) -> None:
        layers = [nn.Linear(32, 24, bias=False), nn.LayerNorm(24), nn.ReLU(), nn.Linear(24, 5)]
        self.compare(nn.Sequential(*layers), torch.randn(16, 32))

    def test_with_embedding_and_gelu(self) -> None:
        layers = [nn.Embedding(20, 8), nn.Flatten(), nn.Linear(32, 24), nn.LayerNorm(24), nn.GELU()]
        self.compare(nn.Sequential(*layers, nn.Linear(24, 5)), torch.randint(20, (16, 4)))

    def compare(self, on_cpu: nn.Module, inputs: torch.Tensor) -> None:
        on_device, labels = copy.deepcopy(on_cpu).to(DEVICE), torch.randint(5, (len(inputs),))
        expected = train(on_cpu, inputs, labels)
        losses = train(on_device, inputs.to(DEVICE), labels.to(DEVICE))
        self.assertLess(losses[-1], losses[0])
        close = {"rtol": 1e-4, "atol": 1e-5, "check_device": False}
        torch.testing.assert_close(losses, expected, **close)
        torch.testing.assert_close(on_device.state_dict(), on_cpu.state_dict(), **close)
