"""Link the tree's test for kernels with the toolchain's real hipBLASLt, and ask it about three GPUs."""

import os
import subprocess
from pathlib import Path

PROGRAM = """
#include <ATen/detail/HipblasltKernels.h>
#include <cstdio>
int main() {
  for (auto arch : {"gfx90a", "gfx942", "gfx1100"}) std::printf("%d", at::detail::hipblasltHasKernels(arch));
}
"""

for file in ("Context.cpp", "native/hip/Blas.cpp", "hip/tunable/GemmHipblaslt.h"):
    text = Path("aten/src/ATen", file).read_text(encoding="utf-8")
    assert "hipblasltHasKernels(" in text, f"{file} chooses hipBLASLt by the GPU's name alone"

built = Path(os.environ["TMPDIR"], "ask")
command = [os.environ["CXX"], "-std=c++17", "-Iaten/src", "-xc++", "-", "-o", built]
subprocess.run([*command, "-Wl,--no-as-needed", "-lhipblaslt"], input=PROGRAM, text=True, check=True)
assert subprocess.check_output([built], text=True) == "101", "it is wrong about Debian's hipBLASLt"
elsewhere = {"HIPBLASLT_TENSILE_LIBPATH": os.environ["TMPDIR"]}
assert subprocess.check_output([built], text=True, env=elsewhere) == "000", "it ignores a user's own folder"
print("gfx90a and gfx1100 have kernels, and gfx942 has none")
