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


def clones(folder):
    for name in ("used.git", "new.git"):
        git(folder, "clone", "-q", "--bare", "source", name)
        yield Repository.open(folder / name)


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
    used, new = clones(tmp_path)
    hipify(used, first)
    capsys.readouterr()

    result = hipify(used, second)

    assert ("Running hipify" in capsys.readouterr().err) == runs_again
    assert result == hipify(new, second)


CONVERTER = """
import os
from pathlib import Path

def preprocess_file_and_save_result(folder, name, statistics):
    os.write(LOG, name.encode() + b" ")
    file = Path(folder, name)
    text = file.read_text()
    if text.startswith("copy "):
        text = Path(text.split()[1]).read_text()
    if text.startswith("first "):
        preprocess_file_and_save_result(folder, text.split()[1], statistics)
    if file.suffix == ".cu":
        file.with_suffix(".hip" if "wide" not in text else ".wide").write_text(text.replace("cuda", "hip"))
    elif "cuda" in text:
        file.write_text(text.replace("cuda", "hipcuda"))
"""
CONVERTING = """
import os, sys
from pathlib import Path
sys.path.append("torch/utils")
from hipify import hipify_python
hipify_python.LOG = os.open(%r, os.O_WRONLY | os.O_APPEND)
for name in sorted(os.listdir("src")):
    hipify_python.preprocess_file_and_save_result("src", name, {})
"""
MODULE = "torch/utils/hipify/hipify_python.py"
SOURCES = {"src/a.cu": "cudaA\n", "src/b.cu": "cudaB\n", "src/c.h": "cudaC\n", "src/d.h": "D\n"}
ALL = "a.cu b.cu c.h d.h"


@pytest.mark.parametrize(
    ("start", "program", "edit", "converted"),
    [
        ({}, "", {"src/a.cu": "cudaNew\n", "other.txt": "new"}, "a.cu"),
        ({}, "", {"src/c.h": "C\n", "src/d.h": "cudaD\n"}, "c.h d.h"),
        ({}, "", {"src/c.h": "hipcudaC\n"}, "c.h"),
        ({}, "", {MODULE: CONVERTER.replace('"hip"', '"rocm"')}, ALL),
        ({}, "", {"src/a.cu": "wide\n"}, f"a.cu {ALL}"),
        ({}, "", {"src/a.cu": "copy src/b.cu\n"}, f"a.cu {ALL}"),
        ({"src/a.cu": "copy src/b.cu\n"}, "", {"src/b.cu": "cudaNew\n"}, ALL),
        ({"src/a.cu": "copy other.txt\n"}, "", {"other.txt": "cudaNew\n"}, ALL),
        ({"src/b.cu": "copy src/a.hip\n"}, "", {"src/a.cu": "cudaNew\n"}, ALL),
        ({"src/a.cu": "first d.h\n"}, "", {"src/d.h": "cudaD\n"}, "a.cu d.h b.cu c.h d.h"),
        ({}, "Path('copy').write_text(open('src/a.hip').read())", {"src/a.cu": "cudaNew\n"}, ALL),
        ({}, "Path('copy').write_text(open('src/a.hip').read())", {"src/b.cu": "cudaNew\n"}, "a.cu b.cu"),
        ({}, "assert os.path.exists('src/b.hip')", {"src/a.cu": "cudaNew\n"}, f"a.cu {ALL}"),
    ],
)
def test_only_an_edited_source_is_converted_where_nothing_else_depends_on_it(
    tmp_path, start, program, edit, converted
):
    (log := tmp_path / "converted").touch()
    files = SOURCES | {
        "other.txt": "",
        "plain.py": "1",
        SCRIPT: CONVERTING % str(log) + program,
        MODULE: CONVERTER,
    }
    first, second = commit("source", files | start), commit("source", edit)
    used, new = clones(tmp_path)
    hipify(used, first)
    log.write_text("")

    result = hipify(used, second)

    assert log.read_text().strip() == converted
    assert result == hipify(new, second)

    third = commit("source", {"plain.py": "2"})
    git("used.git", "fetch", "-q", "origin", "main")
    log.write_text("")
    assert used.text("diff", "--name-only", result, hipify(used, third)) == "plain.py"
    assert log.read_text() == ""
