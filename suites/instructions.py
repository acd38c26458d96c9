"""Small HIP programs, each about something that an emulator has got wrong. They are for gfx90a and
gfx942, and none of them uses torch."""

import subprocess
import tempfile
import unittest
from pathlib import Path


class Instructions(unittest.TestCase):
    def check(self, name: str) -> None:
        source = Path(__file__).with_suffix("") / f"{name}.hip"
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, name)
            subprocess.run(["hipcc", "--offload-arch=gfx90a,gfx942", source, "-o", program], check=True)
            finished = subprocess.run([program], capture_output=True, text=True, check=False)
        self.assertEqual(finished.returncode, 0, finished.stdout + finished.stderr)

    def test_bit_count(self) -> None:
        self.check("bit_count")

    def test_double_literal(self) -> None:
        self.check("double_literal")

    def test_first_bit(self) -> None:
        self.check("first_bit")

    def test_mixed_fma(self) -> None:
        self.check("mixed_fma")

    def test_packed_move(self) -> None:
        self.check("packed_move")

    def test_packed_scalars(self) -> None:
        self.check("packed_scalars")

    def test_sine(self) -> None:
        self.check("sine")

    def test_waiting_stream(self) -> None:
        self.check("waiting_stream")
