"""Small HIP programs, each about something that an emulator has got wrong. None of them uses torch."""

import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAMS = Path(__file__).with_suffix("")


def check(test: unittest.TestCase, source: Path, archs: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, source.stem)
        subprocess.run(["hipcc", f"--offload-arch={archs}", source, "-o", program], check=True)
        finished = subprocess.run([program], capture_output=True, text=True, check=False)
    test.assertEqual(finished.returncode, 0, finished.stdout + finished.stderr)


def programs_in(folder: Path, archs: str) -> type[unittest.TestCase]:
    tests = {
        f"test_{program.stem}": lambda self, source=program: check(self, source, archs)
        for program in folder.glob("*.hip")
    }
    return type("Programs", (unittest.TestCase,), tests)


Instructions = programs_in(PROGRAMS, "gfx90a,gfx942")
Rdna3 = programs_in(PROGRAMS / "rdna3", "gfx1100")
