import os
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup


class Compiled(Distribution):
    def has_ext_modules(self):
        return True


def compile_libraries():
    if not Path("build/CMakeCache.txt").exists():
        options = [f"-D{name}={value}" for name, value in os.environ.items() if name.startswith("CMAKE_")]
        subprocess.run(
            ["cmake", "-GNinja", "-Bbuild", f"--install-prefix={Path.cwd()}", *options], check=True
        )
    subprocess.run(["cmake", "--build", "build", "--target", "install"], check=True)


if "egg_info" not in sys.argv:
    compile_libraries()
setup(
    name="torch",
    version=os.environ["PYTORCH_BUILD_VERSION"],
    python_requires=">=3.9",
    packages=[name for name in ("torch", "torchgen") if Path(name).exists()],
    package_data={"": ["**"]},
    distclass=Compiled,
)
