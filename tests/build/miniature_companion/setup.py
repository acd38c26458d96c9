"""An extension in miniature. As some real ones do, it takes no version from the environment."""

import os
import subprocess
from pathlib import Path

import torch
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class Compile(build_ext):
    def build_extension(self, _):
        rocm, libraries = os.environ["ROCM_PATH"], Path(torch.__file__).with_name("lib")
        archs = [f"--offload-arch={arch}" for arch in os.environ["PYTORCH_ROCM_ARCH"].split(";")]
        hipcc, cxx = os.environ.get("PYTORCH_NVCC", f"{rocm}/bin/hipcc"), os.environ.get("CXX", "c++")
        subprocess.run([hipcc, "-c", "-fPIC", "kernel.hip", "-o", "kernel.o", *archs], check=True)
        subprocess.run([cxx, "-c", "-fPIC", "ops.cpp", "-o", "ops.o"], check=True)
        needed = [libraries / "libtorch.so", f"{rocm}/lib/libamdhip64.so.6", *os.environ["LINK"].split()]
        paths = [f"-Wl,-rpath,{Path(each).parent}" for each in needed]
        # As in torchaudio, no run path leads from one of its own libraries to the other.
        kernel, ops = (f"{self.build_lib}/torch_sight/lib{name}.so" for name in ("kernel", "ops"))
        link = [cxx, "-shared", *paths]
        subprocess.run([*link, "kernel.o", *needed, "-Wl,-soname,libkernel.so", "-o", kernel], check=True)
        subprocess.run([*link, "ops.o", "-Wl,--no-as-needed", kernel, *needed, "-o", ops], check=True)


setup(
    name="torch-sight",
    version=Path("version.txt").read_text().strip(),
    packages=["torch_sight"],
    install_requires=["torch"],
    ext_modules=[Extension("ops", [])],
    cmdclass={"build_ext": Compile},
)
