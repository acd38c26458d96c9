"""PyTorch 2.14.1's own headers and Python files, from its wheel. Its whole source is not needed."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from pipeline.support.folders import home
from tests.helpers import commit, git, torchfork, write_files

pytestmark = pytest.mark.e2e

TOOLCHAIN = "debian-rocm7.2"
# Where the source tree keeps what the wheel has under torch/include.
PLACES = {"ATen/": "aten/src/ATen/", "c10/": "c10/", "torch/": "torch/"}
HIPIFY = """
import os, sys; sys.path.insert(0, "torch/utils")
from hipify import hipify_python
top = os.getcwd()
folders = ["aten/src/ATen/cuda", "aten/src/ATen/native/cuda", "c10/cuda", "torch/headeronly"]
hipify_python.hipify(top, output_directory=top, includes=[f"{top}/{folder}/*" for folder in folders])
"""
TEMPLATES = ("c10/cuda/impl/cuda_cmake_macros.h.in", "aten/src/ATen/cuda/CUDAConfig.h.in")
CONFIGURED = "#pragma once\n#define AT_ROCM_ENABLED() @AT_ROCM_ENABLED@\n"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Laid out as the source is, with stand-ins for its hipify script and CMake's templates."""
    kept, folder = home("downloads", "torch-2.14.1"), tmp_path_factory.mktemp("torch")
    if not list(kept.glob("*.whl")):
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", kept, "torch==2.14.1"]
        subprocess.run(download, check=True)
    with zipfile.ZipFile(next(kept.glob("*.whl"))) as wheel:
        for name in wheel.namelist():
            header = name.removeprefix("torch/include/")
            top = header.partition("/")[0] + "/"
            if header != name and not name.endswith("/"):
                write_files(
                    folder, {PLACES.get(top, f"third_party/{top}") + header[len(top) :]: wheel.read(name)}
                )
            elif name.startswith("torch/") and name.endswith(".py") and "/_inductor/" not in name:
                wheel.extract(name, folder)
    write_files(folder, {"tools/amd_build/build_amd.py": HIPIFY} | dict.fromkeys(TEMPLATES, CONFIGURED))
    write_files(folder, {"version.txt": "2.14.1\n", "CMakeLists.txt": "set(CMAKE_CXX_STANDARD 20)\n"})
    return folder


@pytest.fixture
def run(tree):
    """A command on line 2.14 of the shipped project, without the one set whose file no wheel has."""
    if not (tree / ".git").exists():
        commit(tree, {})
        git(tree, "tag", "v2.14.1")
    assert torchfork("init").code == 0
    config = yaml.safe_load(Path("fork.yaml").read_text())
    config["lines"]["2.14"] |= {"source": {"git": str(tree), "ref": "v2.14.1"}, "toolchain": TOOLCHAIN}
    config["sets"].remove("fused-sgd-host-wait")
    Path("fork.yaml").write_text(yaml.safe_dump(config))

    def run(*words):
        ran = torchfork(*words, "--line", "2.14", "--json")
        assert ran.code == 0, ran.stdout + ran.stderr
        return ran.json

    return run


def test_each_shipped_patch_has_the_same_fate_in_every_command(run):
    fork, rebase = (
        {patch["name"]: patch["status"] for patch in run(*words)["results"][0]["patches"]}
        for words in (["fork"], ["rebase", "--onto", "v2.14.1", "--dry-run"])
    )
    listed = [patch for each in run("status")["sets"] for patch in each["patches"]]
    assert fork == rebase == {patch["name"]: patch["lines"]["2.14"]["status"] for patch in listed}
    assert (fork["fine-grain-pcie/set-on-import"], fork["atomic-add-arch/fp64"]) == ("applied", "upstreamed")


def test_the_checks_run_with_the_lines_toolchain(run):
    found = {
        each["name"]: (each["base"], each["fork"]) for each in run("verify", "--results", "results")["checks"]
    }
    assert found.pop("set-before-any-library-loads") == found.pop("last-block-acquires") == ("fail", "pass")
    assert found == dict.fromkeys(["fp32-gfx942", "fp32-older-gpus", "fp64"], ("pass", "pass"))
