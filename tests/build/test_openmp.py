"""The launcher leaves out LLVM's OpenMP pass, and the object stays what the plain command makes."""

import subprocess

import pytest

from pipeline.build.launcher.__main__ import compile_uncached
from pipeline.build.launcher.openmp import WITHOUT_PASS
from tests.helpers import needs

pytestmark = needs("clang++")

PLAIN = "static int twice(int x) { return 2 * x; } int use(int x) { return twice(x); }"
# The pass merges the two calls.
WITH_OPENMP = """
extern "C" int omp_in_parallel();
void work(int);
void use() { work(omp_in_parallel()); work(omp_in_parallel()); }
"""


@pytest.mark.parametrize(
    ("path", "text", "runs_without_the_pass"),
    [
        ("build/aten/src/ATen/RegisterCPU.cpp", PLAIN, [True]),
        ("torch/csrc/autograd/generated/TraceType_0.cpp", WITH_OPENMP, [True, False]),
        ("aten/src/ATen/native/Copy.cpp", PLAIN, [False]),
    ],
)
def test_the_object_is_that_of_the_plain_command(tmp_path, monkeypatch, path, text, runs_without_the_pass):
    source, output = tmp_path / path, tmp_path / "object.o"
    source.parent.mkdir(parents=True)
    source.write_text(text)
    command = ["clang++", "-O2", "-fopenmp", "-c", str(source), "-o", str(output)]
    subprocess.run([*command, *WITHOUT_PASS], check=True)
    without_the_pass = output.read_bytes()
    subprocess.run(command, check=True)
    plain = output.read_bytes()
    assert (plain == without_the_pass) == (text == PLAIN)

    monkeypatch.setenv("GLIBC_TUNABLES", "")  # the launcher would set it for the later tests
    jobs, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda job, **options: jobs.append(job) or start(job, **options))
    settings = {"accelerate": True, "tree": str(tmp_path)}
    output.unlink()
    assert compile_uncached(command, str(source), settings) == 0
    assert output.read_bytes() == plain
    assert [WITHOUT_PASS[1] in job for job in jobs] == runs_without_the_pass
