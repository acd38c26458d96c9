"""The files under 1/ were written by release e0829e8. They must never be edited."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pipeline.build.timing import Timing
from pipeline.project.loading import Project
from pipeline.release.candidate import verification_of_wheel
from pipeline.release.report import BUILD, BuildRecord
from pipeline.suites.results import stored_results
from pipeline.support.results import load
from pipeline.wheel.audit.findings import stored_audit
from pipeline.wheel.provenance import Provenance, parse_provenance
from tests.helpers import git, show, torchfork

STORED = Path(__file__).with_name("1")
FORK_ID = (STORED / "fork-id").read_text().strip()


@pytest.fixture(autouse=True)
def project(isolated, monkeypatch):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    git(".", "init", "-q", "--bare", "upstream")
    git("upstream", "fast-import", "--quiet", stdin=Path("upstream.fast-import").read_bytes())
    monkeypatch.chdir("project")


def test_the_project_gives_the_same_fork_and_its_check_runs():
    verified = torchfork("verify", "--json").json
    assert verified["commit"] == FORK_ID
    assert [check["conclusion"] for check in verified["checks"]] == ["works"]


def test_a_resolution_still_solves_its_conflict():
    [result] = torchfork("rebase", "--onto", "v2.6.1", "--json").json["results"]
    assert [patch["status"] for patch in result["patches"]] == ["resolved"]
    assert b"+ step() + 1" in show(result["repo"], result["commit"], "c10/core/answer.cpp")


def test_provenance_and_results_open_whole_and_still_count():
    stated = parse_provenance(Provenance, (STORED / "torchfork.json").read_bytes(), "wheel")
    assert (stated.commit, stated.archs, stated.features) == (FORK_ID, ("gfx90a",), None)
    roots = [STORED / "results"]
    [sha256] = (file.parent.name for file in roots[0].glob("*/audit.json"))
    assert stored_audit(sha256, roots).ok
    assert verification_of_wheel(Project.current(), stated, roots).summary() == "1 passed"
    assert isinstance(next(load(BuildRecord, BUILD, sha256, roots)).timing, Timing)
    [smoke] = stored_results(Project.current(), sha256, roots)
    assert (smoke.status, smoke.counts.passed) == ("passed", 2)


def test_an_index_is_written_again_as_it_was():
    [metadata] = STORED.glob("index/**/*.metadata")
    for action in (["--yank", "Broken."], ["--unyank"]):
        assert torchfork("release", metadata.stem, "--index", "../index", *action).code == 0
        page = Path("../index/dev/rocm6.4/gfx90a/torch/index.html").read_text()
        assert ("Broken." in page) == (action[0] == "--yank")
    assert re.sub(r" *data-upload-time=.*\n", "", page) == metadata.with_name("index.html").read_text()
    [file] = json.loads(Path("../index/dev/rocm6.4/gfx90a/torch/index.json").read_text())["files"]
    assert file["filename"] == metadata.stem and f'data-upload-time="{file["upload-time"]}"' in page
