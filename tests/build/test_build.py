"""Whole builds of the miniature. Each first build installs setuptools, so a test tries several things."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.build.machine import member, names_in, provenance
from tests.helpers import command_line, commit, git, needs, write_files

EVERYTHING = ["answer.cpp", "kernel.hip", "other.cpp", "plain.c"]
needs_ccache = needs("ccache")


def test_a_wheel_is_built_packaged_audited_and_tried(site):
    site.line |= {
        "archs": ["gfx906"],
        "requirements": ['pytorch-triton-rocm==3.2.0; extra == "compile"'],
        "revision": 3,
    }
    site.settings["USE_MAGMA"] = "OFF"
    wheel = site.build("--arch", "gfx90a,gfx1030", env={"CXXFLAGS": "--no-such-flag"})
    [result] = site.last.json["results"]

    assert wheel.parent.parent == site.root / "dist"
    assert wheel.name.startswith("torch-2.6.0+rocm6.4.rev.3.gfx1030.gfx90a-cp3")
    assert "-manylinux_2_" in wheel.name
    assert sorted(result["audit"]["archs"]) == ["gfx1030", "gfx90a"]
    assert [(each["suite"], each["counts"]["passed"]) for each in result["suites"]] == [("smoke", 2)]
    assert b"Requires-Dist: pytorch-triton-rocm==3.2.0" in member(wheel, "METADATA")
    assert member(wheel, "licenses/bundled/libhelper.so.1.txt") == b"The helper's licence.\n"
    assert [name.partition("-")[0] for name in names_in(wheel) if ".libs/" in name] == [
        "torch.libs/libhelper"
    ]
    stated = provenance(wheel)
    assert stated["commit"] == site.run("fork").json["results"][0]["commit"]
    assert stated["base"] == git(site.upstream, "rev-parse", "v2.6.0")
    assert stated["external_libraries"] == ["libamdhip64.so.6", "libshared.so.1"]
    assert (stated["sets"], stated["patches"][0]["status"]) == ({"fixes": 1}, "applied")
    assert "USE_MAGMA" in stated["features_off"]
    assert "torch_cpu" in (wheel.parent / "report.html").read_text()

    # It needs neither the build folder nor the library that it bundled.
    shutil.rmtree(site.folder / "helper")
    site.run("clean", "builds")
    site.run("test", wheel, "--suite", "smoke", env={"LD_LIBRARY_PATH": str(site.rocm / "lib")})

    # As a user imports it: ROCm comes from the system or ROCM_PATH, or the error says what to install.
    shutil.unpack_archive(wheel, "installed", "zip")
    moved = site.rocm.rename(site.folder / "elsewhere")
    subprocess.run(["patchelf", "--set-rpath", "$ORIGIN", moved / "lib/libamdhip64.so.6"], check=True)

    def imported(**env):
        program = "import torch; print(torch.native.other())"
        done = subprocess.run([sys.executable, "-c", program], cwd="installed", env=env, capture_output=True)
        return (done.stdout + done.stderr).decode()

    assert imported(ROCM_PATH=str(moved)) == "7\n"
    assert imported(ROCM_PATH="/nowhere", LD_LIBRARY_PATH=str(moved / "lib")) == "7\n"
    assert "ImportError: This PyTorch needs ROCm 6.4" in imported(ROCM_PATH="/nowhere")
    assert "/nowhere/lib" in imported(ROCM_PATH="/nowhere")


def test_a_rebuild_redoes_only_what_changed_and_gives_the_wheel_of_a_new_folder(site):
    first = site.build().read_bytes()
    assert site.compiled == EVERYTHING
    assert site.build().read_bytes() == first
    assert site.log == ""
    assert "Running suite" not in site.last.stderr

    site.patch("python", "torch/__init__.py", "import ctypes", "import ctypes  # edited")
    wheel = site.build("--verbose")
    assert b"# edited" in member(wheel, "torch/__init__.py")
    assert site.compiled == []
    assert "Up-to-date: " in site.log
    assert "Running hipify" not in site.last.stderr
    assert "--set-rpath" not in site.last.stderr
    assert "copying torchgen/" not in site.last.stderr
    assert "adding 'torch/" not in site.log

    site.patch("kernel", "aten/cuda/kernel.cu", "STEP + 0", "STEP + 1")
    rebuilt = site.build("--verbose").read_bytes()
    assert site.compiled == ["kernel.hip"]
    assert re.findall(r"patchelf .*--set-rpath .*-(\S+\.so)", site.last.stderr) == ["libtorch_hip.so"]

    shutil.rmtree(site.home / "builds")
    assert site.build().read_bytes() == rebuilt

    site.patch("extra", "torch/extra.py", "", "value = 1\n")
    site.line["revision"] = 2
    wheel = site.build()
    assert site.compiled == []
    assert "torch/extra.py" in names_in(wheel)
    configured_at = provenance(wheel)["commit"]

    # A stale object would leave the answer at 42, and the smoke test passing.
    site.patches.remove("extra")
    site.patch("header", "c10/util/Exception.h", "40", "0")
    wheel = site.build(code=1)
    assert site.compiled == ["answer.cpp"]
    assert site.last.json["results"][0]["suites"][0]["status"] == "failed"
    assert not wheel.is_relative_to(site.root)
    assert "torch/extra.py" not in names_in(wheel)
    assert configured_at.encode() not in member(wheel, "lib/libtorch.so")


@needs_ccache
def test_a_kept_folder_sees_new_files_defaults_hooks_and_launchers_and_forgets_removed_ones(site):
    cold = site.build().read_bytes()

    site.patch("source", "c10/core/added.c", "", "int added_by_a_patch;\n")
    assert b"added_by_a_patch" in member(site.build(), "libtorch_cpu.so")
    assert site.ccache("cache_miss") == len(EVERYTHING) + 1

    site.patch("default", "CMakeLists.txt", 'WITH_MARKER "" OFF', 'WITH_MARKER "" ON')
    assert "torch/share/marker.txt" in names_in(site.build())
    assert site.ccache("cache_miss") == len(EVERYTHING) + 1

    site.patches = ["answer"]
    for name in ("source", "default"):
        (site.root / f"patches/fixes/{name}.patch").unlink()
    assert site.build().read_bytes() == cold

    newer = site.folder / "newer"
    for folder in ("pipeline", "templates"):
        shutil.copytree(Path(__file__).parents[2] / folder, newer / folder)
    with (newer / "pipeline/build/hook.cmake").open("a") as hook:
        hook.write("set(WITH_MARKER ON CACHE BOOL marker)\n")
    assert "torch/share/marker.txt" in names_in(site.build(env={"PYTHONPATH": str(newer)}))
    assert site.ccache("cache_miss") == len(EVERYTHING) + 1

    with (newer / "pipeline/build/launcher/passes.py").open("a") as launcher:
        launcher.write("# changed\n")
    site.build(env={"PYTHONPATH": str(newer)})
    assert site.ccache("cache_miss") == 2 * len(EVERYTHING) + 1


def test_failures_are_explained_and_the_build_goes_on_after_them(site):
    late = 'if "# edited" in Path("torch/__init__.py").read_text(): sys.exit(1)'
    site.patch("late", "setup.py", "distclass=Compiled,\n)", f"distclass=Compiled,\n)\n{late}")
    site.settings["FIND_NO_HIP"] = "1"
    assert "about to build without ROCm" in site.run("build", code=1).stderr
    del site.settings["FIND_NO_HIP"]

    site.line["features"] = ["openmp", "kineto"]
    site.settings["FIND_KINETO"] = "1"
    assert "about to build without openmp, which" in site.run("build", code=1).stderr
    assert not list(site.home.glob("builds/**/*.cpp.o"))
    site.config["toolchains"] = {"host": {"lacks": ["openmp"]}}

    site.patch("kernel", "aten/cuda/kernel.cu", "STEP + 0", "STEP + nothing")
    message = site.run("build", code=1).json["error"]["message"]
    assert "undeclared identifier 'nothing'" in message
    assert "aten/hip/kernel.hip is changed by fixes/kernel" in message
    site.patches.remove("kernel")

    site.config["release"] = {}
    assert "no licence notice" in site.run("build", code=2).stderr
    assert not list(site.root.glob("dist/*/*.whl"))

    site.config["release"] = {"libraries": {"external": ["libhelper*"]}}
    wheel = site.build(env={"LD_LIBRARY_PATH": str(site.folder / "helper")})
    assert provenance(wheel)["external_libraries"] == ["libamdhip64.so.6", "libhelper.so.1"]
    assert provenance(wheel)["features"] == ["kineto", "roctracer"]

    # This build gathers its files over those of the last one, and fails only then.
    site.patch("python", "torch/__init__.py", "import ctypes", "import ctypes  # edited")
    site.run("build", code=1)
    site.patches.remove("python")
    site.config["release"]["libraries"]["external"].append("libother*")
    wheel = site.build(env={"LD_LIBRARY_PATH": str(site.folder / "helper")})
    assert b"# edited" not in member(wheel, "torch/__init__.py")


def test_a_compiler_killed_for_memory_leads_to_fewer_jobs(site):
    trap = site.folder / "trap"
    trap.write_text(f'case "$*" in *-c*other.cpp*) rm {trap}; kill -9 $$;; esac\n')
    site.build("--jobs", "2", "--no-accelerate", "--profile", "quick")
    assert "going on with fewer jobs" in site.last.stderr
    assert "with 1 jobs" in site.last.stderr
    assert "+rocm6.4.quick.1" in site.last.json["results"][0]["wheel"]
    assert not (site.home / "ccache").exists()


def test_it_resumes_after_kill_9_while_a_second_run_waits(site):
    trap, reached = site.folder / "trap", site.folder / "reached"
    trap.write_text(f'case "$*" in *other.cpp*) rm {trap}; touch {reached}; sleep 300;; esac\n')
    site.save()

    def start():
        words = ["env", *map("=".join, site.env.items()), *command_line("build", "--jobs", "1")]
        return subprocess.Popen(
            words, cwd=site.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    with start() as first:
        while not reached.exists() and first.poll() is None:
            time.sleep(0.1)
        with start() as second:
            assert any("Waiting for another torchfork run" in line for line in second.stderr)
            assert "Another run holds" in site.run("clean", "--all", code=4).stderr
            first.kill()
            output, errors = second.communicate()
    assert second.returncode == 0, errors
    assert "smoke passed" in output
    [log] = site.home.glob("builds/*/build.log")
    assert log.read_text().count("Building CXX object CMakeFiles/torch_cpu") == 1


@needs_ccache
def test_a_shared_cache_serves_another_folder_and_a_dead_one_does_no_harm(site, cache_server):
    remote = {"CCACHE_REMOTE_STORAGE": cache_server.url}
    first = member(site.build(env=remote), "libtorch_hip.so")

    site.home = site.folder / "another home"
    assert member(site.build(env=remote), "libtorch_hip.so") == first
    assert (site.ccache("direct_cache_hit"), site.ccache("cache_miss")) == (4, 0)

    # After a hit, the build still knows each file's headers.
    cache_server.close()
    site.patch("header", "c10/util/Exception.h", "40", "50")
    site.build(env=remote)
    assert (site.compiled, site.ccache("cache_miss")) == (["answer.cpp"], 1)


def test_the_matrix_goes_on_after_a_failure_and_a_wheel_is_made_again(site):
    site.config["lines"] = {"0": site.line | {"source": {"git": "../gone", "ref": "main"}}, "2.6": site.line}
    site.config["default_line"] = "2.6"
    failed, built = site.run("build", "--all", code=2).json["results"]
    assert (failed["ok"], built["ok"]) == (False, True)
    kept = shutil.copy(built["wheel"], site.folder)

    commit(site.upstream, {"other.cpp": "broken"})
    git(site.upstream, "tag", "-f", "v2.6.0")
    assert site.run("build", "--from", kept).json["results"][0]["commit"] == built["commit"]

    git(site.upstream, "reset", "-q", "--hard", "HEAD^")
    site.patch("answer", "c10/core/answer.cpp", "+ 1", "+ 3")
    site.patch("more", "torch/more.py", "", "value = 1\n")
    refusal = site.run("build", "--from", kept, code=2).stderr
    assert "patch fixes/answer has changed" in refusal
    assert "patch fixes/more is not in the wheel" in refusal

    site.line["source"]["ref"] = "main"
    base = site.build("--unpatched")
    assert "+rocm6.4.base.rev.1" in base.name
    assert site.compiled == ["answer.cpp"]


def test_verify_compiles_only_what_the_series_touches(site):
    site.patch("header", "aten/cuda/step.h", "1", "2")
    site.patch("unused", "unused.cpp", "", "int unused;\n")
    compiled = site.run("verify", "--compile").json["compiled"]
    assert compiled == {
        "compiled": ["aten/hip/kernel.hip", "c10/core/answer.cpp"],
        "not_built": ["unused.cpp"],
        "errors": [],
    }
    assert not list(site.home.glob("builds/*/tree/build/**/other.cpp.o"))
    assert "Compiling" not in site.run("verify", "--compile").stderr

    site.patch("header", "aten/cuda/step.h", "1", "missing")
    site.patch("python", "torch/extra.py", "", "def\n")
    python, kernel = site.run("verify", "--compile", code=1).json["compiled"]["errors"]
    assert "torch/extra.py is changed by fixes/python" in python
    assert "fixes/header" in kernel

    site.patches = ["answer"]
    site.patch("answer", "c10/core/answer.cpp", "+ 1", "+ missing")
    [error] = site.run("verify", "--compile", code=1).json["compiled"]["errors"]
    assert "error: use of undeclared identifier 'missing'" in error
    assert "\x1b" not in error


def test_a_rebase_takes_a_choice_only_if_it_compiles(site):
    path = "c10/core/answer.cpp"
    text = (site.upstream / path).read_text()
    for tag, signature in ("v2.6.1", "answer() noexcept(missing) {"), ("v2.6.2", "answer() noexcept {"):
        commit(site.upstream, {path: text.replace("answer() {", signature)})
        git(site.upstream, "tag", tag)
    rebase = ("rebase", "--dry-run", "--try", ":compile", "--onto")
    assert site.run(*rebase, "v2.6.1", code=3).json["results"][0]["patches"][0]["status"] == "conflict"
    [patch] = site.run(*rebase, "v2.6.2").json["results"][0]["patches"]
    assert (patch["step"], patch["choice"]) == ("evidence", "merged")


def test_a_failed_check_stops_the_build_before_the_compile(site):
    checks = (
        "format: 1\nchecks:\n  - {name: never, shows: Nothing., command: [grep, -q, absent, other.cpp]}\n"
    )
    write_files(site.root, {"patches/fixes/checks.yaml": checks})
    assert "Nothing was compiled" in site.run("build", code=1).stderr
    assert not (site.home / "builds").exists()


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["--arch", "gfx90"], 2, "unknown architecture 'gfx90'"),
        (["--arch", "gfx90a:xnack"], 2, "unknown feature"),
        (["--arch", "gfx1299"], 2, "cannot compile for gfx1299"),
        (["--line", "2.60"], 2, "Did you mean '2.6'"),
        (["--profile", "quik"], 2, "Did you mean 'quick'"),
        (["--suite", "smok"], 2, "Did you mean 'smoke'"),
        (["--jobs", "0"], 2, "1 or more"),
        (["--shard", "0/8"], 2, "counted from 1"),
        (["--shard", "1/8", "--no-accelerate"], 2, "--no-accelerate does not go with --shard"),
        (["--all", "--line", "2.6"], 2, "does not go with --all"),
        (["--python", "3.1"], 4, "no python3.1"),
        (["--python", "2.1"], 4, "2.1"),
    ],
)
def test_bad_input_is_refused_before_anything_is_compiled(site, words, code, said):
    assert said in site.run("build", *words, code=code).stderr
    assert not (site.home / "builds").exists()


def test_doctor_and_build_agree_on_what_is_lacking(site):
    assert site.run("doctor").json["ok"]
    site.line["disk_gb"] = 1e9
    wrong = {"ROCM_PATH": str(site.folder)}
    for command in ("doctor", "build"):
        ran = site.run(command, code=4, env=wrong)
        assert "has no bin/hipconfig" in ran.stdout
        assert "of disk is needed" in ran.stdout


def test_bisect_builds_each_step_and_a_partial_wheel_is_marked(site):
    site.patch("harmless", "torch/extra.py", "", "value = 1\n")
    site.patch("header", "c10/util/Exception.h", "40", "0")
    assert site.run("bisect", "--suite", "smoke").json["patch"] == "fixes/header"
    assert len(list(site.home.glob("builds/*"))) == 1
    wheel = site.build("--without", "fixes/header")
    assert "+rocm6.4.part.rev.1" in wheel.name
    found = site.run("diff", wheel, "2.6").json
    assert (found["added"], found["dropped"], found["changed"]) == (["fixes/header"], [], [])
    assert "only a part of the series" in site.run("release", wheel, code=1).stderr
