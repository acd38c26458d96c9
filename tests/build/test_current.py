"""The miniature that is built as PyTorch 2.14 is, with an installed ROCm and with AMD's wheels."""

import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml

from pipeline.project.loading import Project
from tests.build.machine import member, provenance
from tests.helpers import CHECKOUT, commit, git, needs, torchfork, write_files, write_script
from tests.servers import FileServer
from tests.wheel.wheels import write_wheel

HIP_LANGUAGE = "add_library(hip-lang::device INTERFACE IMPORTED)\n"
SDK = """
import ctypes, pathlib

def initialize_process(*, preload_shortnames, check_version=None):
    assert check_version in (None, "6.4.1a1")
    for name in preload_shortnames:
        if name != "amdhip64":
            raise ModuleNotFoundError(name)
        ctypes.CDLL(str(pathlib.Path(__file__).with_name("libamdhip64.so.6")), ctypes.RTLD_GLOBAL)
"""


def add_submodule(repo, path, source):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", source, path)
    git(repo, "commit", "-q", "-m", f"Add {path}")


@pytest.fixture
def downloads(tmp_path):
    write_files(tmp_path, {"attention/top/include/attention.h": "#define FROM_THE_DOWNLOAD 3\n"})
    shutil.make_archive(tmp_path / "served/attention", "gztar", tmp_path / "attention")
    server = FileServer(tmp_path / "served")
    yield server
    server.close()


@pytest.fixture
def current(site, downloads):
    upstream = site.upstream
    shutil.copytree(Path(__file__).with_name("miniature_2_14"), upstream, dirs_exist_ok=True)
    (upstream / "gitignore").rename(upstream / ".gitignore")
    commit(upstream, {"setup.py": None})
    commit(site.folder / "inner", {"inner.h": "#define FROM_THE_INNER_SUBMODULE 4\n"})
    commit(site.folder / "outer", {"README": "It holds another submodule.\n"})
    add_submodule(site.folder / "outer", "inner", "../inner")
    add_submodule(upstream, "third_party/outer", "../outer")
    git(upstream, "tag", "v2.14.1")
    compiler = f'exec {shutil.which("clang++")} -nogpuinc -nogpulib "$@"'
    write_script(site.rocm / "lib/llvm/bin/clang++", compiler)
    subprocess.run(["patchelf", "--set-rpath", "$ORIGIN", site.rocm / "lib/libamdhip64.so.6"], check=True)
    write_files(site.rocm, {"lib/cmake/hip-lang/hip-lang-config.cmake": HIP_LANGUAGE})

    shutil.rmtree(site.root / "patches")
    smoke = (site.root / "suites/smoke.py").read_text()
    shutil.rmtree(site.root / "suites")
    started = torchfork("init", "--source", upstream, "--ref", "v2.14.1", cwd=site.root, env=site.env)
    assert started.code == 0, started.stderr
    write_files(site.root, {"suites/smoke.py": smoke})
    site.config = yaml.safe_load((site.root / "fork.yaml").read_text()) | {"sets": ["fixes"]}
    site.settings["ATTENTION_URL"] = f"{downloads.url}/attention.tar.gz"
    site.line = site.config["lines"]["2.14"]
    site.line["env"] = site.settings
    site.patch("answer", "c10/core/answer.cpp", "+ 1", "+ 2")
    return site


def install_and_ask(site, wheel, expression, pip_env, env):
    """As a user: from the index with the printed command, then in a Python with only `env`."""
    [published] = site.run("release", wheel, "--index", "index").json["wheels"]
    venv.create(site.folder / "user", clear=True)
    python = site.folder / "user/bin/python"
    command = [sys.executable, "-m", "pip", "--python", python, *shlex.split(published["install"])[1:]]
    subprocess.run(command, check=True, env=os.environ | pip_env)
    return subprocess.check_output([python, "-c", f"import torch; print({expression})"], env=env, text=True)


@needs("ccache")
def test_from_init_to_pip_install(current, downloads):
    # The server is its own proxy: a request through one names the whole address.
    current.settings["no_proxy"] = ""
    proxy = {"http_proxy": downloads.url, "no_proxy": "*"}
    current.line["network"] = True
    wheel = current.build("--arch", "gfx90a,gfx1030", env=proxy)
    assert downloads.requests[0][0] == current.settings["ATTENTION_URL"]
    assert wheel.name.startswith("torch-2.14.1+rocm6.4.rev.1.gfx1030.gfx90a-")
    stated, audit = provenance(wheel), current.last.json["results"][0]["audit"]
    assert (stated["network"], stated["arch_subsets"]) == (True, [["gfx90a"]])
    assert sorted(audit["archs"]) == ["gfx1030", "gfx90a"]
    assert "1 of 2 bundles are not meant for gfx1030" in audit["notes"][0]
    assert current.ccache("cache_miss") == 4
    asked = "torch.native.answer(), torch.native.other(), torch.native.kernel_is_optimised()"
    assert install_and_ask(current, wheel, asked, {}, {"ROCM_PATH": str(current.rocm)}) == "42 7 1\n"

    current.patch("kernel", "aten/cuda/kernel.cu", "+= STEP", "-= STEP")
    current.build("--arch", "gfx90a,gfx1030", env=proxy)
    assert current.ccache("cache_miss") == 5


@needs("g++")
def test_a_wheel_built_with_amds_wheels_requires_and_loads_them(current):
    sdk = current.rocm.rename(current.folder / "_rocm_sdk_devel")
    current.rocm, current.settings["CXX"] = sdk, "g++"
    assert "`rocm-sdk` is not on the PATH" in current.run("build", code=4).stderr

    write_script(current.folder / "bin/rocm-sdk", f'[ "$1" = version ] && echo 6.4.1a1 || echo {sdk}')
    files = {f"rocm_sdk/{file.name}": file.read_bytes() for file in sdk.glob("lib/*.so.*")}

    def publish(files):
        write_wheel(files | {"rocm_sdk/__init__.py": SDK}, "rocm", "6.4.1a1", "py3-none-any", folder="amd")

    pip_env = {"PIP_FIND_LINKS": str(Path("amd").absolute())}
    env = pip_env | {"PATH": f"{current.folder}/bin:{os.environ['PATH']}"}
    publish({})
    current.build("--profile", "quick", env=env, code=1)  # the build's own ROCm must not help the smoke test

    publish(files)
    wheel = current.build("--profile", "quick", env=env)
    assert b"Requires-Dist: rocm[libraries]==6.4.1a1" in member(wheel, "METADATA")
    shutil.rmtree(sdk)
    assert install_and_ask(current, wheel, "torch.native.kernel_is_optimised()", pip_env, {}) == "0\n"


def test_what_would_fail_late_or_go_unnoticed_is_said(current, downloads):
    current.settings["FIND_NO_PYTHON"] = "1"
    assert "without its Python module" in current.run("build", code=1).stderr
    del current.settings["FIND_NO_PYTHON"]

    downloads.faults.append(404)
    assert "With `network: true`" in current.run("build", code=1).stderr


@pytest.mark.e2e
def test_with_debians_rocm_and_no_network_unless_the_line_asks(current, monkeypatch):
    shipped = yaml.safe_load((CHECKOUT / "fork.yaml").read_text())
    shutil.copytree(CHECKOUT / "locks", current.root / "locks")
    name = Project.load(CHECKOUT).line("2.6").toolchain
    current.config["toolchains"] = {name: shipped["toolchains"][name]}
    current.line["toolchain"] = name
    del current.settings["CXX"]
    monkeypatch.setattr(type(current), "env", {})  # the real home folder, which has the toolchain
    assert "With `network: true`" in current.run("build", "--arch", "gfx90a,gfx1100", code=1).stderr
    current.line["network"] = True
    assert "+rocm7.2.rev.1" in current.build("--arch", "gfx90a,gfx1100").name
