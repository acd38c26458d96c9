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


CONVERTER = """
def processKernelLaunches(text, statistics):
    open(%r, "a").write(text)
    return text.replace("<<<", "launch(")
"""
CONVERTING = """
import sys
from pathlib import Path
sys.path.append("torch/utils")
from hipify import hipify_python
for file in Path("src").glob("*.cu"):
    file.with_suffix(".hip").write_text(hipify_python.processKernelLaunches(file.read_text(), {}))
"""


def test_launches_are_converted_again_only_in_a_changed_file_or_by_changed_code(tmp_path):
    git(tmp_path, "init", "-q", source := tmp_path / "source")
    log, module = tmp_path / "converted", "torch/utils/hipify/hipify_python.py"
    files = {"src/a.cu": "a<<<\n", "src/b.cu": "b<<<\n", "src/c.cu": "c\n"}
    edits = [
        files | {SCRIPT: CONVERTING, module: CONVERTER % str(log)},
        {"src/a.cu": "new<<<\n"},
        {module: CONVERTER.replace("launch(", "start(") % str(log)},
    ]
    commits = [commit(source, edit) for edit in edits]
    git(tmp_path, "clone", "-q", "--bare", source, "bare.git")
    repo, seen = Repository.open(tmp_path / "bare.git"), []

    for each in commits:
        log.write_text("")
        result = hipify(repo, each)
        texts = b"".join(repo.read(f"{result}:src/{name}.hip") for name in "abc")
        seen.append((len(log.read_text().split()), texts))

    assert seen == [
        (3, b"alaunch(\nblaunch(\nc\n"),
        (1, b"newlaunch(\nblaunch(\nc\n"),
        (3, b"newstart(\nbstart(\nc\n"),
    ]
