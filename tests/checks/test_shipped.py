"""The shipped sets on the real sources, with the real compiler."""

import shutil
from pathlib import Path

import pytest

from pipeline.fork.source import fetch_base
from pipeline.patching.land.series import land_exactly
from pipeline.patching.patchfile import read_patches
from pipeline.project.loading import Project
from pipeline.support.trees import scratch_index
from tests.helpers import CHECKOUT, torchfork

pytestmark = pytest.mark.e2e


@pytest.fixture(autouse=True)
def project():
    shutil.copy(CHECKOUT / "fork.yaml", ".")
    for folder in ("patches", "locks"):
        shutil.copytree(CHECKOUT / folder, folder)


def checks(line, *options):
    """Without the one that needs a device."""
    ran = torchfork("verify", "--line", line, *options, "--results", "results", "--json")
    return {
        f"{check['set']}/{check['name']}": check
        for check in ran.json["checks"]
        if check["name"] != "kernel-ends"
    }


def test_each_set_fails_on_a_base_and_passes_on_its_fork():
    found = [check for line in ("1.13", "2.6") for check in checks(line).values()]
    assert {check["fork"] for check in found} == {"pass"}
    assert len({check["set"] for check in found if check["base"] == "fail"}) == 6


@pytest.mark.parametrize(
    ("line", "patch", "old", "new", "check"),
    [
        (
            "2.6",
            "fused-sgd-host-wait/integer-counter",
            "+      for (int64_t",
            "+      for (auto",
            "loop-ends",
        ),
        ("2.6", "atomic-add-arch/fp64", "__gfx908__", "__gfx90a__", "fp64"),
        ("2.6", "rocm-7/wavefront-size", "C10_WARP_SIZE_BOUND 32", "C10_WARP_SIZE_BOUND 64", "wavefront-32"),
        ("1.13", "atomic-add-arch/fp32", "__gfx908__", "__gfx942__", "fp32-gfx942"),
        (
            "1.13",
            "rccl-alltoall/unequal-split",
            "+#if defined(USE_ROCM) && ROCM_VERSION >=",
            "+#if ROCM_VERSION >",
            "unequal-split",
        ),
        (
            "1.13",
            "rccl-alltoall/unequal-split",
            "+#if defined(USE_ROCM) && ROCM_VERSION >= 5",
            "+#if ROCM_VERSION >= 4",
            "loop-before-rocm-5",
        ),
        (
            "2.6",
            "fine-grain-pcie/set-on-import",
            "environ.setdefault(",
            "environ.__setitem__(",
            "set-before-any-library-loads",
        ),
        (
            "2.6",
            "fine-grain-pcie/set-on-import",
            "_hip_version is not None",
            "True",
            "set-before-any-library-loads",
        ),
        (
            "2.6",
            "multi-gpu-tests/blocklist",
            '     "test_determination",\n',
            '-    "test_determination",\n+    "distributed/test_c10d_nccl",\n',
            "blocklist-names-real-suites",
        ),
    ],
)
def test_a_plausible_mistake_fails_the_check(line, patch, old, new, check):
    file, set_name = Path(f"patches/{patch}.patch"), patch.partition("/")[0]
    assert file.read_text().count(old) == 1
    file.write_text(file.read_text().replace(old, new))
    assert checks(line, "--set", set_name)[f"{set_name}/{check}"]["fork"] == "fail"


def test_the_equal_split_patch_applies_where_upstreams_branch_is_taken_out():
    """No source of 1.11 is at hand, so 1.13.1's file stands in for it."""
    project, path = Project.load(Path.cwd()), "torch/csrc/cuda/nccl.cpp"
    base = fetch_base(project.line("1.13").source, project.root)
    text = base.repo.read(f"{base.commit}:{path}").decode()
    above, _, rest = text.partition("#if defined(USE_ROCM) && ROCM_VERSION >= 50000\n")
    loop, _, below = rest.partition("#else\n")[2].partition("#endif\n")
    blob = base.repo.text("hash-object", "-w", "--stdin", stdin=(above + loop + below).encode())
    with scratch_index(base.repo, base.commit) as index:
        index.git("update-index", "--cacheinfo", f"100644,{blob},{path}")
        older = base.repo.commit_tree(index.tree(), [], "Older")
    landing = land_exactly(base.repo, older, read_patches(Path("patches/rccl-alltoall/equal-split.patch")))
    assert landing.patches[0].status == "applied"
    assert b"ncclAllToAll(" in base.repo.read(f"{landing.commit}:{path}")
