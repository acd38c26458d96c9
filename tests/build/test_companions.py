"""A companion in miniature, from its patches to pip."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.build.machine import member, names_in, provenance, shared_library
from tests.helpers import commit, git, torchfork, write_files

LINE = "2.6-torch-sight"
SMOKE = """
import unittest
import torch_sight

class Smoke(unittest.TestCase):
    def test_the_patch_is_in_it(self):
        self.assertEqual(torch_sight.native.total(), 7 + 7 + 100 + 1)
"""


@pytest.fixture
def sight(site):
    """The companion's entry in fork.yaml. Its one patch is made with `edit` and `export`."""
    source, miniature = site.folder / "sight", Path(__file__).with_name("miniature_companion")
    shutil.copytree(miniature, source, ignore=shutil.ignore_patterns("__pycache__"))
    commit(source, {}, "Release")
    git(source, "tag", "v0.21.0")
    shared_library(site.folder / "codec/libcodec.so.2", "int codec_value() { return 100; }")
    linked = f"{site.folder}/helper/libhelper.so.1 {site.folder}/codec/libcodec.so.2"
    line = {"version": "0.21.0", "source": {"git": "../sight", "ref": "v0.21.0"}, "env": {"LINK": linked}}
    entry = {"lines": {"2.6": line}, "suites": {"smoke": {"tests": [{"file": "sight.py"}]}}}
    site.config["companions"] = {"torch-sight": entry}
    site.config["release"]["libraries"]["notices"]["libcodec*"] = "helper.txt"
    write_files(site.root, {"suites/sight.py": SMOKE})
    tree = Path(site.run("edit", "--line", LINE).json["work_tree"])
    commit(tree, {"ops.cpp": (tree / "ops.cpp").read_text().replace("+ 0", "+ 1")}, "Add one")
    assert torchfork("export", "--into", "sight-fixes", cwd=tree, env=site.env).code == 0
    return read_back(site)


def read_back(site):
    site.config = yaml.safe_load((site.root / "fork.yaml").read_text())
    return site.config["companions"]["torch-sight"]


def test_a_companion_is_built_against_torch_and_released_with_it(site, sight):
    sight["lines"]["2.6"]["version"] = "0.21.1"
    refusal = site.run("build", "--companion", "all", "--arch", "gfx90a,gfx1030", code=1).stderr
    assert "but its source built torch_sight-0.21.0" in refusal
    assert [path.name[:6] for path in site.root.glob("dist/*/*.whl")] == ["torch-"]

    sight["lines"]["2.6"]["version"] = "0.21.0"
    site.build("--companion", "all", "--arch", "gfx90a,gfx1030")
    torch, made = site.last.json["results"]
    wheel = Path(made["wheel"])

    assert wheel.parent == Path(torch["wheel"]).parent
    assert wheel.name.startswith("torch_sight-0.21.0+rocm6.4.rev.1.gfx1030.gfx90a.2-cp3")
    assert sorted(made["audit"]["archs"]) == ["gfx1030", "gfx90a"]
    assert b"Requires-Dist: torch==2.6.0+rocm6.4.rev.1.gfx1030.gfx90a\n" in member(wheel, "METADATA")
    assert [name.partition("-")[0] for name in names_in(wheel) if ".libs/" in name] == [
        "torch_sight.libs/libcodec"
    ]
    assert provenance(wheel)["sets"] == {"sight-fixes": 1}
    [smoke] = made["suites"]
    assert (smoke["status"], smoke["sha256"], smoke["torch_sha256"]) == (
        "passed",
        made["sha256"],
        torch["sha256"],
    )
    assert "Built against torch-2.6.0" in Path(made["report"]).read_text()

    site.build("--companion", "torch-sight", "--arch", "gfx90a,gfx1030")
    assert (site.log, site.last.json["results"][1]["sha256"]) == ("", made["sha256"])

    # Neither library of the build machine is needed again.
    for name in ("helper", "codec"):
        shutil.rmtree(site.folder / name)
    released = site.run("release", "--channel", "stable").json["wheels"]
    assert "Suite `smoke` passed" in Path(released[1]["notes"]).read_text()
    install = released[0]["install"].split()[1:]
    subprocess.run([sys.executable, "-m", "pip", *install, "--no-deps", "--target", "user"], check=True)
    program = [sys.executable, "-c", "import torch_sight; print(torch_sight.native.total())"]
    finds_rocm = {"LD_LIBRARY_PATH": str(site.rocm / "lib")}
    assert subprocess.check_output(program, cwd="user", env=finds_rocm) == b"115\n"

    alone = Path(shutil.copy(wheel, site.folder))
    assert "--torch" in site.run("test", alone, code=2).stderr
    site.run("test", alone, "--torch", torch["wheel"], env=finds_rocm)
    with open(torch["wheel"], "ab") as file:
        file.write(b"\0")
    assert "is another file" in site.run("test", wheel, code=2).stderr
    assert "built and tested with another file" in site.run("release", "--index", "second", code=1).stderr


def test_a_companion_is_rebased_as_torch_is(site, sight):
    source, before = site.folder / "sight", yaml.safe_dump(site.config["lines"])
    text = (source / "ops.cpp").read_text().replace("+ 0", "+ 5")
    commit(source, {"version.txt": "0.22.0\n", "ops.cpp": text}, "Next")
    git(source, "tag", "v0.22.0")
    assert (
        "2.6-torch-sight"
        in site.run("rebase", "--line", LINE, "--onto", "v0.22.0", "--as", "0.22", code=2).stderr
    )

    site.run("rebase", "--line", LINE, "--onto", "v0.22.0", code=3)
    (site.root / "work/rebase/ops.cpp").write_text(text.replace("+ 5", "+ 6"))
    site.run("rebase", "--continue")
    line = read_back(site)["lines"]["2.6"]
    assert (line["version"], line["source"]["ref"], line["revision"]) == ("0.22.0", "v0.22.0", 3)
    assert (yaml.safe_dump(site.config["lines"]), site.config["sets"]) == (before, ["fixes"])
    assert "+ 6" in site.run("format-patch", "sight-fixes", "--line", LINE).json["mailbox"]

    site.config["lines"]["2.7"] = site.config["lines"]["2.6"] | {"torch": "2.7.0"}
    site.run("rebase", "--line", LINE, "--onto", LINE, "--as", "2.7-torch-sight")
    assert read_back(site)["lines"]["2.7"]["version"] == "0.22.0"


def test_a_conflict_in_a_companion_stops_the_build_before_torch_compiles(site, sight):
    commit(site.folder / "sight", {"ops.cpp": "// Rewritten.\n"}, "Next")
    sight["lines"]["2.6"]["source"]["ref"] = "HEAD"
    site.run("build", "--companion", "all", code=3)
    assert not (site.home / "builds").exists()


def test_a_mistake_about_a_companion_is_named(site, sight):
    def refusal(*words):
        return site.run(*words, code=2).stderr

    assert "torch-sight" in refusal("build", "--companion", "torch-site")
    assert "--line 2.6 --companion torch-sight" in refusal("build", "--line", LINE)
    assert "patches torch-sight" in refusal(
        "apply", site.root / "patches/fixes/answer.patch", "--into", "sight-fixes"
    )
    site.config["lines"]["2.7"] = dict(site.config["lines"]["2.6"])
    assert "no source for line 2.7" in refusal("build", "--line", "2.7", "--companion", "torch-sight")
    sight["sets"].append("fixes")
    assert "twice" in refusal("status")
    sight["sets"].pop()
    sight["lines"]["2.9"] = dict(sight["lines"]["2.6"])
    assert "under companion torch-sight" in refusal("status")
    sight["lines"]["2.9"]["archs"] = ["gfx906"]
    assert "from torch's line" in refusal("status")
