import sys
from pathlib import Path

import pytest

from pipeline.support.errors import BadInput, MachineLacks
from pipeline.toolchain.pythons import portable_python
from tests.helpers import write_files


@pytest.mark.skipif(sys.base_prefix == "/usr", reason="needs a Python in a folder of its own")
def test_a_named_interpreter_comes_with_the_folder_that_holds_it():
    program, prefix = portable_python(sys.executable)
    assert program.is_relative_to(prefix)
    assert list(prefix.glob("lib/python3.*/os.py"))


@pytest.mark.skipif(not Path("/usr/bin/python3").exists(), reason="needs the system's Python")
def test_the_systems_interpreter_would_hide_the_roots_files():
    with pytest.raises(BadInput, match="belongs to this machine's system"):
        portable_python("/usr/bin/python3")


def test_a_program_that_is_no_python():
    write_files(Path(), {"python": "#!/bin/sh\nexit 3\n"})
    Path("python").chmod(0o755)
    with pytest.raises(BadInput, match="not a Python that works"):
        portable_python("./python")


def test_a_version_needs_a_conda_client(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MachineLacks, match="no micromamba, mamba, conda"):
        portable_python("3.12")
