"""Leaving out LLVM's OpenMP pass where it has nothing to work on.

With -fopenmp it analyses a function's callers anew for every function. PyTorch's generated files register
thousands of operators from one function, and spend nine tenths of their time there without using OpenMP.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys

from .arguments import KILLED_CODES, value_of

WITHOUT_PASS = ("-mllvm", "-openmp-opt-disable")

_GENERATED = re.compile(r"build/aten/src/ATen/[^/]+$|torch/csrc/.*/generated/")
_RUNTIME_CALL = re.compile(rb"__kmpc_|omp_(get|set|in)_")


def compile_without_pass(command: list[str], source: str, tree: str) -> int | None:
    """The exit code; None where the plain command must run, so that any error shown is the real one."""
    with_openmp = any(word.startswith("-fopenmp") for word in command)
    if not with_openmp or not _GENERATED.match(os.path.relpath(source, tree)):
        return None
    done = subprocess.run([*command, *WITHOUT_PASS], stderr=subprocess.PIPE)
    if done.returncode:
        return done.returncode if done.returncode in KILLED_CODES else None
    with open(value_of(command, "-o"), "rb") as file:
        if _RUNTIME_CALL.search(file.read()):
            return None
    sys.stderr.buffer.write(done.stderr)
    return 0
