"""Hipify runs again for every edit that it could notice, and for no other."""

import pytest

from pipeline.fork.hipify import SCRIPT, hipify
from pipeline.support.git import Repository
from tests.helpers import commit, git

PROGRAM = """
import os, subprocess
from pathlib import Path
from names import NEW
for file in Path("src").glob("*.cu"):
    file.with_suffix(".hip").write_text(file.read_text().replace("cuda", NEW))
Path("table.h").write_text("replaced")
"""
FILES = {
    "tools/amd_build/names.py": "NEW = 'hip'\n",
    "src/a.cu": "cudaFree();\n",
    "elsewhere.txt": "cudaMalloc();\n",
    "table.h": "old\n",
    "torch/plain.py": "1\n",
}


@pytest.mark.parametrize(
    ("program", "edit", "runs_again"),
    [
        ("", {"torch/plain.py": "2\n"}, False),
        ("", {"src/a.cu": "cudaFree(0);\n"}, True),
        ("", {"src/new.cu": "cudaFree();\n"}, True),
        ("", {"elsewhere.txt": "cudaMalloc(0);\n"}, True),
        ("", {"table.h": "new\n"}, True),
        ("", {"tools/amd_build/names.py": "NEW = 'rocm'\n"}, True),
        ("", {SCRIPT: PROGRAM.replace("replaced", "changed")}, True),
        (
            "os.chdir('torch'); Path('copy').write_text(open('plain.py').read())",
            {"torch/plain.py": "2\n"},
            True,
        ),
        ("os.rename('torch', 'moved')", {"torch/plain.py": "2\n"}, True),
        ("os.remove('torch/plain.py')", {"torch/plain.py": "2\n"}, True),
        ("subprocess.run(['cp', 'torch/plain.py', 'copy'])", {"torch/plain.py": "2\n"}, True),
    ],
)
def test_the_result_after_an_edit_is_that_of_a_first_run(tmp_path, capsys, program, edit, runs_again):
    source = tmp_path / "source"
    git(tmp_path, "init", "-q", source)
    (source / "src").mkdir()
    (source / "src/linked.cu").symlink_to("../elsewhere.txt")
    first, second = commit(source, FILES | {SCRIPT: PROGRAM + program}), commit(source, edit)
    for name in ("used.git", "new.git"):
        git(tmp_path, "clone", "-q", "--bare", source, name)
    used, new = Repository.open(tmp_path / "used.git"), Repository.open(tmp_path / "new.git")
    hipify(used, first)
    capsys.readouterr()

    result = hipify(used, second)

    assert ("Running hipify" in capsys.readouterr().err) == runs_again
    assert result == hipify(new, second)
