import os
import subprocess
from pathlib import Path

import pytest

from tests.helpers import commit, git
from tests.maintain.shop import KERNEL, changed


@pytest.fixture
def adopt(shop, tmp_path):
    git(shop.upstream, "checkout", "-qb", "fork")
    (tmp_path / "mine").mkdir()
    os.chdir(tmp_path / "mine")

    def run(ref="v2.4.0", *words):
        shop.run("init", "--source", shop.upstream, "--ref", ref, "--branch", "fork", *words)
        [fork] = shop.run("fork")["results"]
        assert git(fork["repo"], "rev-parse", f"{fork['commit']}^{{tree}}") == git(
            shop.upstream, "rev-parse", "fork^{tree}"
        )
        return [patch["name"].partition("/")[2] for patch in fork["patches"]]

    return run


def merge(repo, other, resolution):
    subprocess.run(["git", "-C", repo, "merge", "--no-ff", "--no-commit", other], capture_output=True)
    commit(repo, resolution, f"Merge {other}")


def test_a_merged_branch_keeps_its_commits_and_a_resolution_becomes_a_patch(shop, adopt):
    repo = shop.upstream
    git(repo, "checkout", "-qb", "topic")
    commit(repo, {"new.bin": b"\0\1", "crlf.txt": b"a\r\n"}, "Add files")
    commit(repo, {"kernel.cpp": changed(KERNEL, "= 10;", "= 11;")}, "Eleven")
    git(repo, "checkout", "-q", "fork")
    commit(repo, {"kernel.cpp": changed(KERNEL, "= 10;", "= 12;")}, "Twelve")
    commit(repo, {}, "Nothing")
    merge(repo, "topic", {"kernel.cpp": changed(KERNEL, "= 10;", "= 23;")})
    commit(repo, {"broken.py": "def\n", "setup.py": None}, "Whatever the fork has")
    assert adopt() == ["twelve", "add-files", "merge-topic", "whatever-the-fork-has"]
    assert "Eleven" in Path("patches/local/merge-topic.patch").read_text()


def test_a_fork_that_merged_a_later_upstream(shop, adopt):
    repo = shop.upstream
    commit(repo, {"ours.txt": "text"}, "Ours")
    git(repo, "checkout", "-q", "main")
    shop.release("2.5.0", {"theirs.txt": "text"})
    git(repo, "checkout", "-q", "fork")
    assert "give that as --ref" in shop.refusal(
        "init", "--source", repo, "--ref", "v2.5.0", "--branch", "fork"
    )
    assert list(Path().iterdir()) == []
    merge(repo, "v2.5.0", {})
    commit(repo, {"more.txt": "text"}, "More")
    assert adopt("v2.5.0") == ["ours", "more"]


def test_a_source_without_a_version(shop, adopt):
    base = commit(shop.upstream, {"version.txt": None})
    commit(shop.upstream, {"ours.txt": "text"}, "Ours")
    assert "--torch" in shop.refusal("init", "--source", shop.upstream, "--ref", base, "--branch", "fork")
    assert adopt(base, "--torch", "3.1", "--into", "amd") == ["ours"]
    assert Path("patches/amd/ours.patch").exists()
