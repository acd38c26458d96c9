"""What is known before a build: its plan, and the kernels that a change reaches."""

import json

import pytest

from tests.helpers import commit, git, write_files


def plan(site, *words):
    return site.run("build", "--dry-run", *words).json["results"][0]


def test_a_dry_run_fetches_and_builds_nothing(site):
    site.line["source"] = {"git": site.upstream.as_uri(), "ref": "v2.6.0"}
    found = plan(site, "--jobs", "2")
    assert found["fetch"] == [f"torch 2.6.0 from {site.upstream.as_uri()}"]
    assert found["compile"]["files"] > 1000 and 3600 < found["seconds"] < 5 * 3600
    assert found["suites"] == {"smoke": None}
    assert not git(site.home / "repos/forks.git", "for-each-ref") and not (site.home / "builds").exists()
    site.run("build", "--dry-run", "--suite", "none", code=2)


@pytest.mark.e2e
def test_a_dry_run_knows_the_kept_folder(site):
    site.build()
    found = plan(site)
    assert (found["fetch"], found["compile"]["files"]) == ([], 0) and found["suites"]["smoke"] is not None
    site.patch("step", "aten/cuda/step.h", "STEP 1", "STEP 2")
    site.patch("answer", "c10/core/answer.cpp", "+ 1", "+ 3")
    expected = plan(site)["compile"]["files"]
    site.build()
    assert expected == len(site.compiled) == 2
    site.settings["SETTING"] = "2"
    assert plan(site)["compile"]["files"] == 4


@pytest.mark.e2e
def test_kernels_before_any_wheel(site):
    site.save()
    commit(site.root, {})
    site.patch(
        "step",
        "aten/cuda/step.h",
        "#define STEP 1",
        "#if __gfx908__ || __gfx90a__ || __gfx999__\n#define STEP 2\n#else\n#define STEP 1\n#endif",
    )
    site.line["archs"] = ["gfx906"]
    check = {"source": "aten/hip/kernel.hip", "archs": ["gfx90a"], "look_at": "isa", "has": ["v_add"]}
    checks = [{"name": "adds", "patch": "step", "shows": "It adds.", "compile": check}]
    write_files(site.root, {"patches/fixes/checks.yaml": json.dumps({"format": 1, "checks": checks})})
    found = site.run("diff", "HEAD", "2.6", "--compile").json
    assert [(each["arch"], each["name"]) for each in found["kernels"]] == [
        (arch, "hip_kernel(float*)") for arch in ("gfx908", "gfx90a")
    ]
    assert (list(found["kernels_read"]), found["unchecked_archs"]) == (
        ["gfx906", "gfx908", "gfx90a"],
        ["gfx908"],
    )
