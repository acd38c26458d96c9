"""Small HIP programs, each about something that an emulator has got wrong. They are for gfx90a and
gfx942, and none of them uses torch."""

import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAMS = Path(__file__).with_suffix("")


class Instructions(unittest.TestCase):
    def check(self, source: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, source.stem)
            subprocess.run(["hipcc", "--offload-arch=gfx90a,gfx942", source, "-o", program], check=True)
            finished = subprocess.run([program], capture_output=True, text=True, check=False)
        self.assertEqual(finished.returncode, 0, finished.stdout + finished.stderr)


for program in PROGRAMS.glob("*.hip"):
    setattr(Instructions, f"test_{program.stem}", lambda self, source=program: self.check(source))
