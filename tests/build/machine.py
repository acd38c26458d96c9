"""A maintainer's machine in miniature: an upstream, a project, and a ROCm whose compiler is real clang."""

import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import pytest
import yaml

from tests.helpers import commit, git, lacking, torchfork, write_files, write_script

TOOLS = ("cc", "clang++", "cmake", "ninja", "patchelf")
HIP_RUNTIME = """
void **__hipRegisterFatBinary() { static void *handle; return &handle; }
void __hipRegisterFunction() {} void __hipUnregisterFatBinary() {} void __hipPopCallConfiguration() {}
void hipLaunchKernel() {} void hipSetupArgument() {} void hipLaunchByPtr() {}
"""
SMOKE = """
import importlib.metadata, json, unittest
import torch

class Smoke(unittest.TestCase):
    def test_the_patch_is_in_it(self):
        self.assertGreaterEqual(torch.native.answer(), 41)
        self.assertEqual(torch.native.other(), 7)

    def test_it_names_the_fork(self):
        stated = json.loads(importlib.metadata.distribution("torch").read_text("torchfork.json"))
        self.assertEqual(torch.version.git_version, stated["commit"])
"""


@cache
def lacking_for_builds():
    """Debian's clang comes without the linker and the bundler that HIP code needs."""
    if missing := lacking(*TOOLS):
        return missing
    command = [
        "clang++",
        "-xhip",
        "--offload-arch=gfx90a",
        "-nogpuinc",
        "-nogpulib",
        "-c",
        os.devnull,
        "-o",
        "a.o",
    ]
    with tempfile.TemporaryDirectory() as folder:
        compiled = subprocess.run(command, cwd=folder, capture_output=True)
    return "needs a clang that compiles HIP, with lld and clang-tools" * bool(compiled.returncode)


def shared_library(path, source, *needed):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{path.name}", "-o", path]
    command += ["-xnone", "-Wl,--no-as-needed", *needed]
    subprocess.run(command, input=source.encode(), check=True)


class Site:
    def __init__(self, folder):
        if reason := lacking_for_builds():
            pytest.skip(reason)
        self.folder = folder
        self.upstream, self.root, self.rocm = folder / "upstream", folder / "project", folder / "rocm"
        self.home = folder / "home"
        self._install_rocm()
        shared_library(
            folder / "helper/libhelper.so.1",
            "int helper_value() { return 7; }",
            self.rocm / "lib/libshared.so.1",
        )
        miniature = Path(__file__).with_name("miniature")
        shutil.copytree(miniature, self.upstream, ignore=shutil.ignore_patterns("__pycache__"))
        commit(self.upstream, {}, "Release")
        git(self.upstream, "tag", "v2.6.0")
        self.settings = {"CXX": str(self.rocm / "bin/clang++"), "HELPER": str(folder / "helper")}
        self.line = {
            "torch": "2.6.0",
            "source": {"git": "../upstream", "ref": "v2.6.0"},
            "env": self.settings,
        }
        self.config = {
            "format": 1,
            "lines": {"2.6": self.line},
            "sets": ["fixes"],
            "suites": {"smoke": {"tests": [{"file": "smoke.py"}]}},
            "release": {"libraries": {"notices": {"libhelper*": "helper.txt"}}},
        }
        self.patches = []
        write_files(self.root, {"suites/smoke.py": SMOKE, "helper.txt": "The helper's licence.\n"})
        self.patch("answer", "c10/core/answer.cpp", "+ 1", "+ 2")

    def _install_rocm(self):
        """Each compiler first runs `trap` if it is there, so that a test can step in."""
        trap = f"[ ! -e {self.folder}/trap ] || . {self.folder}/trap\nexec {shutil.which('clang++')}"
        programs = {
            "hipcc": f'{trap} -x hip -nogpuinc -nogpulib "$@"',
            "clang++": f'{trap} "$@"',
            "hipconfig": "echo 6.4.1",
        }
        for name, script in programs.items():
            write_script(self.rocm / "bin" / name, script)
        shared_library(self.rocm / "lib/libshared.so.1", "int state;")  # as libnuma: ROCm and others need it
        shared_library(self.rocm / "lib/libamdhip64.so.6", HIP_RUNTIME, self.rocm / "lib/libshared.so.1")

    def patch(self, name, path, old, new):
        """Write or replace a patch. With no `old` it creates the file."""
        text = (self.upstream / path).read_text() if old else ""
        assert not old or old in text
        commit(self.upstream, {path: text.replace(old, new) if old else new}, name)
        write_files(self.root, {f"patches/fixes/{name}.patch": ""})
        git(self.upstream, "format-patch", "-1", f"--output={self.root}/patches/fixes/{name}.patch")
        git(self.upstream, "reset", "-q", "--hard", "HEAD^")
        self.patches += [name] * (name not in self.patches)

    def save(self):
        entries = [{"file": f"{name}.patch"} for name in self.patches]
        patch_set = {"format": 1, "version": 1, "purpose": "Fixes.", "patches": entries}
        files = {"fork.yaml": self.config, "patches/fixes/set.yaml": patch_set}
        write_files(self.root, {name: yaml.safe_dump(content) for name, content in files.items()})

    @property
    def env(self):
        return {"TORCHFORK_HOME": str(self.home), "ROCM_PATH": str(self.rocm)}

    def run(self, *words, code=0, env=None):
        self.save()
        ran = torchfork(*words, "--json", cwd=self.root, env=self.env | (env or {}))
        assert ran.code == code, ran.stderr + ran.stdout
        return ran

    def build(self, *words, **options):
        """The wheel's path. `self.compiled` then holds the sources that went to the compiler or its cache."""
        logs = list(self.home.glob("builds/*/build.log"))
        for log in logs:
            log.unlink()
        self.last = self.run("build", *words, **options)
        self.log = "".join(log.read_text() for log in self.home.glob("builds/*/build.log"))
        steps = [line for line in self.log.splitlines() if "] Building" in line or "] Generating" in line]
        self.compiled = sorted(".".join(Path(step.split()[-1]).name.split(".")[:2]) for step in steps)
        return Path(self.last.json["results"][0]["wheel"])

    def ccache(self, counter, folder=None):
        listing = subprocess.check_output(["ccache", "-d", folder or self.home / "ccache", "--print-stats"])
        return int(dict(line.split("\t") for line in listing.decode().splitlines())[counter])


def member(wheel, ending):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(ending)]
        return archive.read(name)


def provenance(wheel):
    return json.loads(member(wheel, "torchfork.json"))


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()
