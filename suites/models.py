"""Small models must learn on the device what they learn on the CPU, in float32 and under autocast."""

import contextlib
import copy
import unittest

import torch
from devices import DEVICE
from torch import nn

STEPS = 3
CLASSES = 4


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(8, 8, batch_first=True), nn.Linear(8, CLASSES)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(inputs)[0][:, -1])


def convolutional() -> "tuple[nn.Module, torch.Tensor]":
    first = [nn.Conv2d(2, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.AvgPool2d(2)]
    second = [nn.ConvTranspose2d(4, 2, 2), nn.Flatten(), nn.Linear(32, CLASSES)]
    return nn.Sequential(*first, *second), torch.randn(4, 2, 6, 6)


def recurrent() -> "tuple[nn.Module, torch.Tensor]":
    return Recurrent(), torch.randn(4, 3, 8)


def transformer() -> "tuple[nn.Module, torch.Tensor]":
    layer = nn.TransformerEncoderLayer(16, 2, 16, dropout=0, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(20, 16), layer, nn.Flatten(), nn.Linear(64, CLASSES))
    return model, torch.randint(20, (4, 4))


def train(model: nn.Module, inputs: torch.Tensor, dtype: torch.dtype) -> "list[float]":
    labels = (torch.arange(len(inputs)) % CLASSES).to(inputs.device)
    optimiser, losses = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9), []
    for _ in range(STEPS):
        optimiser.zero_grad()
        with contextlib.nullcontext() if dtype == torch.float32 else torch.autocast(DEVICE, dtype):
            scores = model(inputs)
            loss = nn.functional.cross_entropy(scores, labels)
        assert scores.dtype == dtype, f"The model ran in {scores.dtype}."
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def change(model: nn.Module, start: nn.Module) -> torch.Tensor:
    """How training has moved the weights and running statistics. The weights themselves barely differ."""
    pairs = zip(model.state_dict().values(), start.state_dict().values())
    return torch.cat([(now.cpu() - then).flatten() for now, then in pairs if now.is_floating_point()])


class Float32(unittest.TestCase):
    dtype, tolerance = torch.float32, 1e-3

    def setUp(self) -> None:
        torch.manual_seed(0)
        torch.backends.cudnn.allow_tf32 = False  # CUDA's convolutions would round to ten bits

    def test_convolutional_net_with_batch_norm(self) -> None:
        self.compare(*convolutional())

    def test_lstm(self) -> None:
        self.compare(*recurrent())

    def test_transformer(self) -> None:
        self.compare(*transformer())

    def compare(self, start: nn.Module, inputs: torch.Tensor) -> None:
        on_cpu, on_device = copy.deepcopy(start), copy.deepcopy(start).to(DEVICE)
        expected = train(on_cpu, inputs, torch.float32)
        losses = train(on_device, inputs.to(DEVICE), self.dtype)
        self.assertLess(losses[-1], losses[0])
        torch.testing.assert_close(losses, expected, rtol=self.tolerance, atol=0)
        moved = change(on_cpu, start)
        self.assertLess(float((change(on_device, start) - moved).norm() / moved.norm()), self.tolerance)


class AutocastFloat16(Float32):
    dtype, tolerance = torch.float16, 1e-2


class AutocastBfloat16(Float32):
    dtype, tolerance = torch.bfloat16, 5e-2
