import os
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.project.fork_yaml import Package
from pipeline.support.errors import MachineLacks
from pipeline.support.process import Finished
from pipeline.toolchain import sandbox
from pipeline.toolchain.sandboxed import SandboxedToolchain
from tests.helpers import write_files


@pytest.mark.parametrize(("setting", "advice"), [("1", "AppArmor"), ("0", "--privileged")])
def test_a_refused_sandbox_names_what_refuses_it(monkeypatch, tmp_path, setting, advice):
    write_files(tmp_path, {"bwrap": "#!/bin/sh\necho Permission denied; exit 1\n", "switch": f"{setting}\n"})
    Path("bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", tmp_path / "switch")
    with pytest.raises(MachineLacks, match="Permission denied") as refused:
        sandbox.require_usable()
    assert advice in refused.value.next_step


class Unenclosed(SandboxedToolchain):
    def host_command(self, command, access):
        return command


def test_a_root_is_asked_again_only_after_a_failure_or_under_another_key(tmp_path):
    toolchain = Unenclosed("root", "python3", root=tmp_path / "root")
    assert toolchain.inspect("cat", "file").code
    Path("file").write_bytes(b"one\r\n")
    assert toolchain.inspect("cat", "file") == Finished(0, "one\r\n")
    Path("file").write_text("two")
    assert toolchain.inspect("cat", "file") == Finished(0, "one\r\n")
    others = [{"packages": (Package("a", "1", "0" * 64),)}, {"env": {"A": "1"}}, {"overlay": tmp_path}]
    for change in [*others, {"root": tmp_path / "other/root"}]:
        assert replace(toolchain, **change).inspect("cat", "file").output == "two"
