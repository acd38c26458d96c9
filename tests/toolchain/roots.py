"""A tiny Debian root that can build the miniature."""

import shutil
import subprocess

import pytest
import yaml

from tests.build.machine import TOOLS
from tests.helpers import write_files

PACKAGES = """clang-19 clang-tools-19 lld-19 llvm-19 cmake ninja-build patchelf git
    python3-venv python3-build python3-setuptools"""
# Older than any that Debian has, so that the mirror's rebuild of that version is taken.
LOCK = {"format": 1, "packages": [{"name": "libamdhip64-5", "version": "5.7.1-0", "sha256": "0" * 64}]}


def can_provision():
    if not all(map(shutil.which, (*TOOLS, "mmdebstrap", "bwrap"))):
        return False
    return (
        subprocess.run(
            ["bwrap", "--unshare-net", "--ro-bind", "/", "/", "true"], capture_output=True
        ).returncode
        == 0
    )


needs_sandbox = pytest.mark.skipif(
    not can_provision(), reason="needs mmdebstrap, and a bubblewrap that can make a sandbox"
)


def declare_root(site, step):
    recipe = {"suite": "trixie", "install": [step], "lock": "lock.yaml", "disk_gb": 1}
    site.config["toolchains"] = {"tiny": {"debian": recipe, "env": {"ROCM_PATH": "/usr/local/rocm"}}}
    site.line["toolchain"] = "tiny"
    site.config["release"]["libraries"]["notices"] |= {
        "libamdhip64*": "helper.txt",
        "libshared*": "helper.txt",
    }
    write_files(site.root, {"lock.yaml": yaml.safe_dump(LOCK)})
    site.save()


def move_rocm_into(root, site, folder):
    """The miniature's ROCm and its helper library stand in for gigabytes of packages."""
    shutil.move(site.rocm, root / folder)
    shutil.copytree(site.folder / "helper", root / "usr/local/helper")
    shutil.copy(root / folder / "lib/libshared.so.1", root / "usr/lib")
    for script in (root / folder).glob("bin/*"):
        script.write_text(script.read_text().replace(shutil.which("clang++"), "clang++-19"))
    site.settings |= {"CC": "clang-19", "CXX": "clang++-19", "HELPER": "/usr/local/helper"}
