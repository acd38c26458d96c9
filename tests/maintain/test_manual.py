"""The commands in the manual, run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.helpers import CHECKOUT, commit, git, write_files

REDUCE = "#include <cuda.h>\n\nconstexpr int kBlock = {};\n\nvoid reduce(float* data);\n"


def shell(commands, folder, **variables):
    program = f'torchfork() {{ "{sys.executable}" -m pipeline "$@"; }}\n{commands}'
    return subprocess.run(
        ["bash", "-ec", program],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.S)


def upstream_with_branch(folder):
    commit(folder, {"version.txt": "2.6.0\n", "reduce.cu": REDUCE.format(256)}, "Release 2.6.0")
    git(folder, "tag", "v2.6.0")
    git(folder, "checkout", "-qb", "ours")
    commit(folder, {"reduce.cu": REDUCE.format(512)}, "Double the block size")
    commit(folder, {"rocm.txt": "gfx942\n"}, "List the GPUs")
    Path("fork").mkdir()
    return {"FORK": str(folder), "BASE": "v2.6.0", "BRANCH": "ours"}


def test_adopting_a_fork(tmp_path):
    variables = upstream_with_branch(tmp_path / "pytorch") | {"PATCHES": str(tmp_path / "patches")}
    series = [added_file("Good", "fine\n"), added_file("Bad", "BROKEN\n"), added_file("Later", "fine\n")]
    write_files(tmp_path / "patches", {f"{number}.patch": text for number, text in enumerate(series)})
    ran = [shell(block, "fork", **variables) for block in blocks("adopting.md", "sh")]
    assert [each.stdout for each in ran if each.returncode] == []
    _, _, _, bisect, diff, _ = (each.stdout for each in ran)
    assert "imported/bad" in bisect.splitlines()[-1]
    assert "imported/later" in diff and "double-the-block-size" not in diff
    assert Path("fork/before/reduce.cu").read_text() == REDUCE.format(512)
    assert not Path("fork/before/Good").exists()
    assert "BROKEN" in Path("fork/for-upstream.mbox").read_text()


def added_file(name, text):
    return f"Subject: {name}\n\n--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{text}"


def test_the_transcript_of_a_rebase(tmp_path):
    upstream = tmp_path / "pytorch"
    assert shell(blocks("adopting.md", "sh")[0], "fork", **upstream_with_branch(upstream)).returncode == 0
    git(upstream, "checkout", "-q", "main")
    commit(upstream, {"reduce.cu": REDUCE.format(384)}, "Use larger blocks in reductions")
    commit(upstream, {"version.txt": "2.7.0\n"}, "Release 2.7.0")
    git(upstream, "tag", "v2.7.0")

    [written] = blocks("rebasing.md", "console")
    commands = re.findall(r"^\$ (.*)", written, re.M)
    seen = "".join(f"$ {command}\n{shell(command, 'fork').stdout}" for command in commands)
    seen = seen.replace(str(tmp_path), "/home/you")
    print(seen)  # to paste into the page when a message has changed
    assert without_ids(seen) == without_ids(written)
    assert (
        "+constexpr int kBlock = 768;" in Path("fork/patches/local/double-the-block-size.patch").read_text()
    )


def without_ids(text):
    return re.sub(r"[0-9a-f]{8,40}", "ID", text)
