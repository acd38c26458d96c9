import os

import pytest

from pipeline.project.fork_yaml import ToolchainSpec
from pipeline.support.errors import MachineLacks
from pipeline.toolchain.host import HostProvider
from tests.helpers import write_files


def test_the_rocm_of_amds_wheels_is_found(monkeypatch, tmp_path):
    write_files(tmp_path, {"rocm-sdk": f"#!/bin/sh\necho {tmp_path}/sdk\n", "sdk/bin/hipconfig": ""})
    write_files(tmp_path, {"sdk/.info/version": "7.10.0\n"})
    (tmp_path / "rocm-sdk").chmod(0o755)
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert HostProvider("host", ToolchainSpec()).require().rocm_line == "7.10"
    with pytest.raises(MachineLacks, match=r"needs ROCm 7\.1,"):
        HostProvider("host", ToolchainSpec(rocm="7.1")).require()
