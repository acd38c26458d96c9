import os
from pathlib import Path

import pytest

from pipeline.support.errors import MachineLacks
from pipeline.toolchain import sandbox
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
