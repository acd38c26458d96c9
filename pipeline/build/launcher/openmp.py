"""Leaving out LLVM's OpenMP pass where it has nothing to work on.

With -fopenmp it analyses a function's callers anew for every function. PyTorch's generated files register
thousands of operators from one function, and spend nine tenths of their time there without using OpenMP.
"""

from __future__ import annotations

import os
import re

WITHOUT_PASS = ("-mllvm", "-openmp-opt-disable")

_GENERATED = re.compile(r"build/aten/src/ATen/[^/]+$|torch/csrc/.*/generated/")
_RUNTIME_CALL = re.compile(rb"__kmpc_|omp_(get|set|in)_")


def pass_may_be_idle(source: str, tree: str, command: list[str]) -> bool:
    with_openmp = any(word.startswith("-fopenmp") for word in command)
    return with_openmp and bool(_GENERATED.match(os.path.relpath(source, tree)))


def is_used_by(object_file: str) -> bool:
    with open(object_file, "rb") as file:
        return bool(_RUNTIME_CALL.search(file.read()))
