"""Where the device tests run. ROCm calls its GPUs `cuda` too."""

import os
import unittest
import warnings
from typing import Any

import torch

# Never guessed from what is available: a GPU test must not pass by falling back on the CPU.
DEVICE = os.environ.get("TORCHFORK_DEVICE", "cuda")
EMULATED = "TORCHFORK_EMULATED" in os.environ
SECONDS = float(os.environ.get("TORCHFORK_TIMEOUT", 300))  # that one test may take


def sized(count: int) -> int:
    """A slow device sets TORCHFORK_MOST_ELEMENTS."""
    return min(count, int(os.environ.get("TORCHFORK_MOST_ELEMENTS", count)))


def wait() -> None:
    """Kernels run behind Python's back, so a hang or a fault shows only here."""
    if DEVICE == "cuda":
        torch.cuda.synchronize()


class OperatorTest(unittest.TestCase):
    def setUp(self) -> None:
        warnings.simplefilter("ignore")

    def run(self, result: Any = None) -> Any:
        """After a fault in a kernel, all that follows in this process would fail too."""
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # or CUDA rounds to ten bits
            outcome = super().run(result)
        try:
            wait()
        except RuntimeError:
            result.stop()
        return outcome
