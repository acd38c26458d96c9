"""Set fine-grain-pcie: with the runtime started under HSA_FORCE_FINE_GRAIN_PCIE=1, copies must stay right."""

import os
import unittest

import torch
from devices import DEVICE, sized, wait


class FineGrainMemory(unittest.TestCase):
    def test_data_survives_a_trip_through_every_device(self) -> None:
        self.assertEqual(os.environ.get("HSA_FORCE_FINE_GRAIN_PCIE"), "1")
        on_gpu = DEVICE == "cuda"
        devices = [f"cuda:{number}" for number in range(torch.cuda.device_count())] if on_gpu else [DEVICE]
        sent = torch.arange(sized(1 << 22), dtype=torch.int32)
        data = sent.pin_memory() if on_gpu else sent
        for device in devices:
            data = data.to(device, non_blocking=True) + 1
        wait()
        self.assertTrue(torch.equal(data.cpu(), sent + len(devices)))
