"""What the benchmarks count, on the miniature. Their times are not looked at."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.object_code import compare
from pipeline.toolchain.host import HostToolchain
from tests.helpers import needs

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.e2e
@needs("ccache")
def test_the_rebuild_benchmark_counts_objects_and_leaves_the_project_alone(site):
    site.line["source"]["git"] = str(site.upstream)
    site.save()
    before = {file: file.read_bytes() for file in site.root.rglob("*") if file.is_file()}
    command = [sys.executable, BENCHMARKS / "rebuild_speed.py", "--kernel", "aten/cuda/kernel.cu"]
    ran = subprocess.run(command, cwd=site.root, env=os.environ | site.env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr

    counts = re.findall(
        r"(?m)^(.*): \d+ s.*\n.* objects: (\d+), cache hits: (\d+), misses: (\d+)", ran.stdout
    )
    assert {title: tuple(map(int, numbers)) for title, *numbers in counts} == {
        "to start with": (4, 0, 4),
        "nothing changed": (0, 0, 0),
        "a first patch": (1, 0, 1),
        "a Python patch": (0, 0, 0),
        "one kernel's patch": (1, 0, 1),
        "the same, gathered and packed from nothing": (0, 0, 0),
        "a new version, with two new files": (5, 4, 1),
        "those patches removed": (4, 4, 0),
        "an empty folder elsewhere, with a warm cache": (4, 4, 0),
    }
    assert ran.stdout.partition("elsewhere")[0].count(" 0 differ") == 2
    assert {file: file.read_bytes() for file in site.root.rglob("*") if file.is_file()} == before


@pytest.mark.e2e
@needs("ccache", "redis-server")
def test_the_shard_benchmark_gathers_from_its_server_and_compares_the_wheels(site):
    site.save()
    command = [sys.executable, BENCHMARKS / "shards_speed.py", "--shards", "1"]
    subprocess.run([*command, "--estimate"], cwd=site.root, env=os.environ | site.env, check=True)
    assert site.ccache("remote_storage_hit", *site.home.glob("tmp/shards-*/machine/cache")) == 4
    said = subprocess.check_output(command, cwd=site.root, env=os.environ | site.env, text=True)
    assert re.findall(r"(?m)^([\w ]+): \d+ s$", said) == ["shard 1", "the last build", "one machine"]
    assert " 0 differ" in said
    assert "of 4 objects, 4 have the same bytes" in said
    assert re.findall(r"the model for (\d+)", said) == ["1", "32", "128"]


@needs("clang", "llvm-objdump")
def test_objects_differ_by_their_instructions_and_calls_but_not_by_their_order(tmp_path):
    def compiled(name, *functions):
        source = "int left(int), right(int);" + "".join(functions)
        command = ["clang", "-O2", "-xc", "-c", "-", "-o", tmp_path / name]
        subprocess.run(command, input=source, text=True, check=True)
        return tmp_path / name

    scale, call = "int scale(int x) { return x * 77; }", "int call(int x) { return left(x) + 1; }"
    llvm = str(Path(shutil.which("llvm-objdump")).resolve().parent)
    toolchain = HostToolchain("host", sys.executable, env={"ROCM_PATH": "", "HIP_CLANG_PATH": llvm})
    plain = compiled("plain.o", scale, call)

    assert compare(toolchain, plain, compiled("reordered.o", call, scale)) == {"same": 2}
    changed = compiled("changed.o", scale.replace("77", "78"), call.replace("left", "right"))
    assert compare(toolchain, plain, changed) == {"different": 2}
    assert compare(toolchain, plain, compiled("fewer.o", call)) == {"same": 1, "only first": 1}
