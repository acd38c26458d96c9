"""Wheels whose GPU code real clang has compiled."""

import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.build.machine import lacking_for_builds

PRELUDE = """
#define KERNEL __attribute__((global)) __attribute__((amdgpu_flat_work_group_size(1, 256))) void
#define DEVICE __attribute__((device)) __attribute__((noinline))
#define THREAD __builtin_amdgcn_workitem_id_x()
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
"""
FLAGS = ["-xhip", "-nogpuinc", "-nogpulib", "-O2", "-fPIC", "-std=c++17"]


@cache
def compiled(source, archs=("gfx90a",), flags=()):
    """An object file, or with --cuda-device-only a bundle."""
    if reason := lacking_for_builds():
        pytest.skip(reason)
    with TemporaryDirectory() as folder:
        targets = [f"--offload-arch={arch}" for arch in archs]
        Path(folder, "a.hip").write_text(PRELUDE + source)
        subprocess.run(
            ["clang++", *FLAGS, *targets, *flags, "-c", "a.hip", "-o", "a.o"], cwd=folder, check=True
        )
        return Path(folder, "a.o").read_bytes()
