"""Set atomic-add-arch: many additions to one address must be right, and must use the hardware's add."""

import time
import unittest
from collections.abc import Callable

import torch
from devices import DEVICE, EMULATED, sized, wait

COUNT = sized(1 << 20)
SLOTS = 16
# Integers always get the hardware's add. A compare-and-swap loop is hundreds of times slower under this load.
MOST_TIMES_SLOWER = 25
HAS_HARDWARE_ADD = {
    torch.float32: ("gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"),
    torch.float64: ("gfx90a", "gfx94", "gfx95"),
}


def crowded_index() -> torch.Tensor:
    return torch.randint(SLOTS, (COUNT,), generator=torch.Generator().manual_seed(0))


def best_seconds(action: "Callable[[], object]") -> float:
    times = []
    for _ in range(6):  # the first also loads the kernel
        wait()
        started = time.perf_counter()
        action()
        wait()
        times.append(time.perf_counter() - started)
    return min(times)


def scatter_seconds(dtype: torch.dtype) -> float:
    index, ones = crowded_index().to(DEVICE), torch.ones(COUNT, dtype=dtype, device=DEVICE)
    return best_seconds(lambda: ones.new_zeros(SLOTS).scatter_add_(0, index, ones))


def gather_backward_seconds(dtype: torch.dtype) -> float:
    source = torch.zeros(SLOTS, dtype=dtype, device=DEVICE, requires_grad=True)
    gathered = source.gather(0, crowded_index().to(DEVICE))
    ones = torch.ones_like(gathered)
    return best_seconds(lambda: torch.autograd.grad(gathered, source, ones, retain_graph=True))


class DuplicateIndices(unittest.TestCase):
    def check_results(self, dtype: torch.dtype) -> None:
        """Small whole numbers add exactly in any order, so one lost update shows."""
        index, values = crowded_index(), torch.arange(COUNT) % 7 + 1
        sums = torch.stack([values[index == slot].sum() for slot in range(SLOTS)]).to(dtype)
        on_device, added = index.to(DEVICE), values.to(DEVICE, dtype)
        scattered = added.new_zeros(SLOTS).scatter_add_(0, on_device, added)
        torch.testing.assert_close(scattered.cpu(), sums, rtol=0, atol=0)

        source = torch.arange(SLOTS, dtype=dtype, device=DEVICE, requires_grad=True)
        gathered = source.gather(0, on_device)
        gathered.backward(added)
        torch.testing.assert_close(gathered.cpu(), index.to(dtype), rtol=0, atol=0)
        torch.testing.assert_close(source.grad.cpu(), sums, rtol=0, atol=0)

    def check_time(self, dtype: torch.dtype) -> None:
        if EMULATED:
            self.skipTest("an emulator shows results, not speed")
        if DEVICE == "cuda" and torch.version.hip:
            arch = getattr(torch.cuda.get_device_properties(0), "gcnArchName", "")
            if not arch.startswith(HAS_HARDWARE_ADD[dtype]):
                self.skipTest(f"no hardware add for {dtype} is known on {arch or 'this GPU'}")
        reference = scatter_seconds(torch.int32)
        for measure in (scatter_seconds, gather_backward_seconds):
            with self.subTest(measure.__name__):
                ratio = measure(dtype) / reference
                print(f"{measure.__name__}({dtype}) is {ratio:.2f} times that of int32")
                self.assertLess(ratio, MOST_TIMES_SLOWER, "this is the time of a compare-and-swap loop")

    def test_float32_results(self) -> None:
        self.check_results(torch.float32)

    def test_float64_results(self) -> None:
        self.check_results(torch.float64)

    def test_float32_time(self) -> None:
        self.check_time(torch.float32)

    def test_float64_time(self) -> None:
        self.check_time(torch.float64)
