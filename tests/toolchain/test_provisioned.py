"""The default path: a Debian root is provisioned from this machine's mirror, and builds the miniature."""

import json
import shutil
import subprocess

import pytest
import yaml

from pipeline.project.loading import Project
from pipeline.toolchain import provider_of
from tests.build.machine import TOOLS, Site, member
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


@pytest.mark.skipif(not can_provision(), reason="needs mmdebstrap, and a bubblewrap that can make a sandbox")
def test_a_root_is_provisioned_and_a_wheel_is_built_and_tested_in_it(tmp_path):
    site = Site(tmp_path)
    step = {"packages": ["no-such-package"]}
    recipe = {"suite": "trixie", "install": [step], "lock": "lock.yaml", "disk_gb": 1}
    site.config["toolchains"] = {"tiny": {"debian": recipe, "env": {"ROCM_PATH": "/usr/local/rocm"}}}
    site.line["toolchain"] = "tiny"
    write_files(site.root, {"lock.yaml": yaml.safe_dump(LOCK)})
    assert "Unable to locate package no-such-package" in site.run("build", code=4).stderr

    # The bootstrapped root moves to the folder of the corrected list, as if that run had been cut off.
    [unfinished] = site.home.glob("toolchains/tiny-*")
    step["packages"] = PACKAGES.split()
    site.save()
    provider = provider_of(Project.load(site.root), "tiny")
    unfinished.rename(provider.folder)
    refusal = site.run("build", code=4).stderr
    assert "using its rebuild 5.7.1-" in refusal
    assert "/usr/local/rocm/bin/hipcc" in refusal

    # The miniature's ROCm and its helper library stand in for gigabytes of packages.
    root = provider.folder / "root"
    shutil.copytree(site.rocm, root / "usr/local/rocm")
    shutil.copytree(site.folder / "helper", root / "usr/local/helper")
    shutil.copy(site.rocm / "lib/libshared.so.1", root / "usr/lib")
    for script in root.glob("usr/local/rocm/bin/*"):
        script.write_text(script.read_text().replace(shutil.which("clang++"), "clang++-19"))
    site.settings |= {"CC": "clang-19", "CXX": "clang++-19", "HELPER": "/usr/local/helper"}
    site.patch("hip-version", "CMakeLists.txt", "hip = '6.4.1'", "hip = '5.7.1'")
    shutil.rmtree(site.rocm)

    wheel = site.build()
    assert "+rocm5.7.rev.1-cp313-" in wheel.name
    assert [each["status"] for each in site.last.json["results"][0]["suites"]] == ["passed"]
    packages = {each["name"] for each in json.loads(member(wheel, "torchfork.json"))["toolchain_packages"]}
    assert {"libamdhip64-5", "clang-19", "libc6"} <= packages
    assert "libhsa-runtime64-1" not in packages  # what an unpacked package depends on stays out
    assert "Provisioning" not in site.last.stderr
