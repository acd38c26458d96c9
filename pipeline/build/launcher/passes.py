"""Running a HIP compile pass by pass, to learn every header that it reads.

Clang parses the file once for the host and once for each GPU, and each pass overwrites the list of
dependencies. That would lose a header that only GPU code reads, so we ask for the jobs (-###) and run them.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile

from . import depfiles
from .arguments import value_of


def run_passes(command: list[str]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = _jobs_of(command, scratch) if "-MF" in command else []
        if not any("-cc1" in job for job in jobs):  # not clang
            return subprocess.call(command)
        inputs = []
        for job in jobs:
            if code := subprocess.call(job):
                return code
            if written := value_of(job, "-dependency-file"):
                inputs += depfiles.read(written)
    depfiles.rewrite(value_of(command, "-MF"), inputs)
    return 0


def _jobs_of(command: list[str], scratch: str) -> list[list[str]]:
    listing = subprocess.run([*command, "-###"], capture_output=True, env={**os.environ, "TMPDIR": scratch})
    lines = [] if listing.returncode else os.fsdecode(listing.stderr).splitlines()
    return [shlex.split(line.replace("\\$", "$")) for line in lines if line.startswith(' "')]
