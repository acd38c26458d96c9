"""What packaging or the audit would refuse stops the build at its first object."""

import subprocess
import sys

import pytest
import yaml

from pipeline.build.rehearsal import rehearse_packaging
from pipeline.build.target import BuildTarget
from pipeline.build.workspace import Workspace
from pipeline.project.loading import Project
from pipeline.support.errors import TorchforkError
from pipeline.toolchain.host import HostToolchain
from pipeline.toolchain.interface import Survey
from tests.helpers import needs, write_files
from tests.wheel.conftest import library  # noqa: F401
from tests.wheel.wheels import bundle, row

CMAKE = """cmake_minimum_required(VERSION 3.19)
set(CMAKE_C_COMPILER_FORCED ON)
project(Torch C)
add_library(torch SHARED code.c)
target_link_libraries(torch PRIVATE "{0}/libmagma.so.2" m made_by_the_build)
install(TARGETS torch EXPORT Caffe2Targets)
install(EXPORT Caffe2Targets DESTINATION share)
"""


@needs("cmake", "ninja", "patchelf", "c++")
def test_each_fault_is_found_in_a_configured_tree(tmp_path, library, monkeypatch):  # noqa: F811
    monkeypatch.setattr(BuildTarget, "survey", Survey(""))
    config = {"format": 1, "lines": {"a": {"torch": "2.6.0", "source": {"git": "x", "ref": "x"}}}}
    write_files(tmp_path, {"fork.yaml": yaml.safe_dump(config), "notice.txt": "Its licence."})
    project = Project.current()
    toolchain = HostToolchain("host", sys.executable, "10.1.0")
    target = BuildTarget("a", project.line("a"), toolchain, "3", ("gfx90a",), "q", project.profile("quick"))
    workspace = Workspace(target, tmp_path / "builds/a")

    def configure(text):
        write_files(workspace.tree, {"CMakeLists.txt": text.format(tmp_path), "code.c": ""})
        subprocess.run(["cmake", "-GNinja", "-Bbuild"], cwd=workspace.tree, check=True)

    def said(*needed, **options):
        (tmp_path / "libmagma.so.2").write_bytes(library("libmagma.so.2", *needed, **options))
        try:
            rehearse_packaging(Project.current(), workspace)
        except TorchforkError as error:
            return error.problem

    (tmp_path / "libmagma.so.2").write_bytes(library("libmagma.so.2"))
    configure(CMAKE)
    assert "no licence notice" in said()
    config["release"] = {"libraries": {"notices": {"libmagma*": "notice.txt"}}}
    write_files(tmp_path, {"fork.yaml": yaml.safe_dump(config)})
    assert "needs libmkl.so.2, which toolchain host does not have" in said("libmkl.so.2")
    assert "no code for gfx90a" in said(fatbin=row(bundle("gfx942")))
    assert "executable stack" in said(flags=("-Wl,-z,execstack",))
    assert "different releases" in said("libamdhip64.so.6", "libhipblas.so.3")
    assert said("libamdhip64.so.7", "liborigami.so.1", fatbin=row(bundle("gfx90a"))) is None
    configure(CMAKE.replace("PRIVATE", "PUBLIC"))
    assert f"Caffe2Targets.cmake names {tmp_path}/libmagma.so.2" in said()


@pytest.mark.e2e
def test_a_missing_notice_stops_the_build_before_anything_is_linked(site):
    del site.config["release"]
    assert "no licence notice" in site.run("build", code=2).stderr
    assert not list(site.home.glob("builds/*/wheel/*"))
