"""Set rccl-alltoall: every rank must get exactly its part, with equal and with unequal splits."""

import faulthandler
import tempfile
import unittest

import torch
import torch.distributed as dist
from devices import DEVICE, SECONDS, wait

# Complex numbers take two of the library's elements each, and float64 shows counts mistaken for bytes.
DTYPES = (torch.float32, torch.float64, torch.uint8, torch.complex64)
COLUMNS = 3


def rows(splits: str, sender: int, receiver: int) -> int:
    """How many rows one rank sends another. Unequal splits differ by direction, and some are empty."""
    return 4 if splits == "equal" else (2 * sender + 3 * receiver + 3) % 5


def message(splits: str, sender: int, receiver: int, dtype: torch.dtype) -> torch.Tensor:
    count = rows(splits, sender, receiver)
    values = (torch.arange(count * COLUMNS) + 53 * sender + 17 * receiver + 1).reshape(count, COLUMNS) % 251
    return (values - 1j * values if dtype.is_complex else values).to(dtype)


def exchange(rank: int, ranks: int, meeting_place: str, splits: str) -> None:
    faulthandler.dump_traceback_later(0.9 * SECONDS, exit=True)  # the parent's stack would say nothing
    if DEVICE == "cuda":
        torch.cuda.set_device(rank)
    backend = "nccl" if DEVICE == "cuda" else "gloo"
    dist.init_process_group(backend, init_method=f"file://{meeting_place}", rank=rank, world_size=ranks)
    for dtype in DTYPES:
        outgoing = [message(splits, rank, peer, dtype) for peer in range(ranks)]
        incoming = [message(splits, peer, rank, dtype) for peer in range(ranks)]
        sizes = [] if splits == "equal" else [list(map(len, incoming)), list(map(len, outgoing))]
        expected = torch.cat(incoming)
        received = torch.zeros_like(expected, device=DEVICE)
        sent = torch.cat(outgoing).to(DEVICE)
        dist.all_to_all_single(received, sent, *sizes)
        wait()
        torch.testing.assert_close(received.cpu(), expected, rtol=0, atol=0)
    dist.barrier()
    dist.destroy_process_group()


class AllToAll(unittest.TestCase):
    def run_on_every_rank(self, splits: str) -> None:
        ranks = torch.cuda.device_count() if DEVICE == "cuda" else 3
        self.assertGreater(ranks, 0)
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(exchange, (ranks, f"{folder}/store", splits), nprocs=ranks)

    def test_equal_splits(self) -> None:
        self.run_on_every_rank("equal")

    def test_unequal_splits(self) -> None:
        self.run_on_every_rank("unequal")
