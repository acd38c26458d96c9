"""Set gloo-teardown: destroying a group must not wait, with the GIL, for a thread that needs the GIL."""

import faulthandler
import tempfile
import time
import unittest

import torch
import torch.distributed as dist

SECONDS_UNTIL_DUMP = 30


def leave_during_an_operation(rank: int, meeting_place: str) -> None:
    dist.init_process_group("gloo", init_method=f"file://{meeting_place}", rank=rank, world_size=2)
    dist.barrier()
    faulthandler.dump_traceback_later(SECONDS_UNTIL_DUMP, exit=True)  # this timer needs no GIL
    if rank == 0:
        # Only gloo's thread keeps the tensor, and it needs the GIL to free it.
        dist.all_reduce(torch.ones(4), async_op=True)
    else:
        time.sleep(2)  # by now rank 0 is waiting for that thread
        total = torch.ones(4)
        dist.all_reduce(total)
        assert total.tolist() == [2] * 4
    dist.destroy_process_group()


class GlooTeardown(unittest.TestCase):
    def test_a_group_is_destroyed_while_its_thread_holds_a_tensor(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(leave_during_an_operation, (f"{folder}/store",), nprocs=2)
