import os

import pytest

from pipeline.project.fork_yaml import ToolchainSpec
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.toolchain.host import HostProvider
from tests.helpers import write_files, write_script


def test_the_rocm_of_amds_wheels_is_found(monkeypatch, tmp_path):
    write_files(tmp_path, {"rocm-sdk": f"#!/bin/sh\necho {tmp_path}/sdk\n", "sdk/bin/hipconfig": ""})
    write_files(tmp_path, {"sdk/.info/version": "7.10.0\n"})
    (tmp_path / "rocm-sdk").chmod(0o755)
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert HostProvider("host", ToolchainSpec()).require().rocm_line == "7.10"
    with pytest.raises(MachineLacks, match=r"needs ROCm 7\.1,"):
        HostProvider("host", ToolchainSpec(rocm="7.1")).require()


def header(prefix, major, minor):
    parts = {"MAJOR": major, "MINOR": minor, "PATCH": 0}
    return "".join(f"#define {prefix}_VERSION_{name}   {value}\n" for name, value in parts.items())


def test_rocm_10_in_its_own_folder_without_hipcc(monkeypatch, tmp_path):
    for minor in (0, 1):
        files = {
            "hip/hip_version.h": header("HIP", 7, 15 + minor),
            "rocm-core/rocm_version.h": header("ROCM", 10, minor),
        }
        write_files(tmp_path / f"core-10.{minor}/include", files)
        write_script(tmp_path / f"core-10.{minor}/bin/amdclang++", "")
    for name, target in {"core": "core-10.1", "bin": "core/bin", "include": "core/include"}.items():
        (tmp_path / name).symlink_to(target)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    found = HostProvider("host", ToolchainSpec()).require()
    assert (found.rocm_version, found.hipcc) == ("10.1.0", f"{tmp_path}/core-10.1/bin/amdclang++")
    assert (
        HostProvider("host", ToolchainSpec(rocm="10.0")).require().env["ROCM_PATH"] == f"{tmp_path}/core-10.0"
    )


def test_a_gpus_package_is_required_although_it_is_not_installed(monkeypatch, tmp_path):
    write_script(
        tmp_path / "rocm-sdk", f'[ "$1" = version ] && echo 10.1.0 || echo {tmp_path}/_rocm_sdk_devel'
    )
    extras = {"libraries": "libraries", "device-gfx942": "device-gfx942", "device": "device-gfx1100"}
    stated = "".join(
        f'Requires-Dist: rocm-sdk-{name}==10.1.0; extra == "{extra}"\n' for extra, name in extras.items()
    )
    write_files(tmp_path, {"rocm-10.1.0.dist-info/METADATA": f"Name: rocm\nVersion: 10.1.0\n{stated}"})
    write_files(tmp_path / "_rocm_sdk_devel", {"bin/hipconfig": "", ".info/version": "10.1.0\n"})
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    sdk = HostProvider("host", ToolchainSpec()).require().sdk
    assert sdk.requirements(["gfx942:xnack-"]) == [
        "rocm[libraries]==10.1.0",
        "rocm-sdk-device-gfx942==10.1.0",
    ]
    with pytest.raises(BadInput, match="no kernels for gfx90a"):
        sdk.requirements(["gfx90a", "gfx1100"])
