"""`fork` on git sources: submodules, hipify, and one commit id everywhere."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import CHECKOUT, commit, git, show, torchfork, write_files
from tests.maintain.shop import KERNEL, Shop, changed, statuses

HIPIFY = (CHECKOUT / "tests/build/miniature/tools/amd_build/build_amd.py").read_text()


@pytest.fixture
def shop(tmp_path, monkeypatch):
    made = Shop(tmp_path)
    monkeypatch.chdir(made.root)
    return made


def add_submodule(parent, child, path):
    git(parent, "-c", "protocol.file.allow=always", "submodule", "add", "-q", f"../{child.name}", path)
    commit(parent, {})


def add_patch(shop, repo, name, files, settings):
    commit(repo, files, name)
    git(repo, "format-patch", "-1", f"--output={shop.file(f'{name}.patch')}")
    git(repo, "reset", "-q", "--hard", "HEAD^")
    with shop.file("set.yaml").open("a") as patch_set:
        patch_set.write(f"  - {{file: {name}.patch, {settings}}}\n")


def test_the_id_does_not_depend_on_the_machine_or_the_users_settings(shop, tmp_path):
    expected = shop.fork()["commit"]
    settings = (
        "[user]\nname=Other\n[commit]\ngpgSign=true\n[core]\nautocrlf=true\n[i18n]\ncommitEncoding=latin1\n"
    )
    write_files(tmp_path, {"gitconfig": settings})
    for name in ("project", "upstream"):
        shutil.copytree(tmp_path / name, tmp_path / "other" / name)
    env = {"TORCHFORK_HOME": str(tmp_path / "other/home"), "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    env |= {"TZ": "Asia/Tokyo", "GIT_COMMITTER_DATE": "1 +0900", "GIT_DEFAULT_HASH": "sha256"}
    ran = torchfork("fork", "--json", cwd=tmp_path / "other/project", env=env)
    assert ran.json["results"][0]["commit"] == expected


def test_each_patch_is_reported_with_its_reason(shop):
    for name, settings in {
        "old": "torch: <2",
        "theirs": "superseded: '>=2'",
        "deb": "sources: [debian]",
    }.items():
        add_patch(shop, shop.upstream, name, {name: "x\n"}, settings)
    shop.release("2.4.1", {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;")})
    text = shop.text("fork", "--ref", "v2.4.1")
    assert statuses(shop.run("fork", "--ref", "v2.4.1")) == {
        "kernel": "upstreamed",
        "setup": "applied",
        "old": "skipped",
        "theirs": "upstreamed",
        "deb": "skipped",
    }
    assert all(reason in text for reason in ("only for torch <2", "in upstream >=2", "only for debian"))


def test_a_conflict_stops_and_points_to_rebase(shop):
    shop.release("2.4.1", {"kernel.cpp": changed(KERNEL, "= 11;", "= 12345;")})
    assert "torchfork rebase --line main" in shop.text("fork", "--ref", "v2.4.1", code=3)


def test_nested_submodules_are_fetched_shallowly_and_patched_after_their_pin_has_moved(shop, tmp_path):
    inner, outer = tmp_path / "inner", tmp_path / "outer"
    commit(inner, {"inner.h": "first\n"})
    commit(outer, {"outer.h": "first\n"})
    add_submodule(outer, inner, "deps/inner")
    add_submodule(shop.upstream, outer, "third_party/outer")
    git(shop.upstream, "tag", "-f", "v2.4.0")
    newer = commit(outer, {"outer.h": "second\n"})
    git(shop.upstream / "third_party/outer", "pull", "-q")
    add_patch(shop, outer, "outer", {"outer.h": "patched\n"}, "submodule: third_party/outer")
    add_patch(shop, inner, "inner", {"inner.h": "patched\n"}, "submodule: third_party/outer/deps/inner")
    add_patch(shop, shop.upstream, "pin", {}, "name: pin")
    shop.rewrite("fork.yaml", "../upstream", f"file://{shop.upstream}")

    fork = shop.run("fork", "--checkout", tmp_path / "out")["results"][0]
    assert (tmp_path / "out/third_party/outer/outer.h").read_text() == "patched\n"
    assert (tmp_path / "out/third_party/outer/deps/inner/inner.h").read_text() == "patched\n"
    assert git(fork["repo"], "rev-parse", f"{fork['commit']}:third_party/outer") == newer
    assert git(fork["repo"], "rev-list", "--count", fork["base"]) == "1"
    assert "not empty" in shop.refusal("fork", "--checkout", tmp_path / "out")

    for repo in (inner, outer, shop.upstream):
        shutil.rmtree(repo)
    assert shop.run("fork", "--checkout", tmp_path / "offline")["results"][0]["commit"] == fork["commit"]


def test_a_patch_for_a_submodule_that_is_not_there(shop):
    add_patch(shop, shop.upstream, "lost", {"x": "x\n"}, "submodule: third_party/none")
    assert "which this source lacks" in shop.refusal("fork")


def test_a_patch_after_hipify_may_edit_the_copy_but_not_only_the_original(shop):
    commit(shop.upstream, {"tools/amd_build/build_amd.py": HIPIFY, "aten/cuda/a.cu": "cudaFree();\n"})
    git(shop.upstream, "tag", "-f", "v2.4.0")
    commit(shop.upstream, {"aten/hip/a.hip": "hipFree();\n"})
    add_patch(shop, shop.upstream, "copy", {"aten/hip/a.hip": "hipFree(0);\n"}, "after_hipify: true")
    fork = shop.fork()
    assert show(fork["repo"], fork["after_hipify"], "aten/hip/a.hip") == b"hipFree(0);\n"
    assert "aten/hip" not in git(fork["repo"], "ls-tree", "-r", fork["commit"])

    add_patch(shop, shop.upstream, "late", {"aten/cuda/a.cu": "cudaFree(0);\n"}, "after_hipify: true")
    assert "its HIP copy aten/hip/a.hip would not change" in shop.refusal("fork")


def test_push_holds_a_lease(shop, tmp_path):
    remote = tmp_path / "remote.git"
    git(tmp_path, "clone", "-q", "--bare", shop.upstream, remote)
    shop.run("fork", "--push", remote)
    shop.rewrite("patches/fixes/set.yaml", "  - file: setup.patch\n", "")
    ours = shop.run("fork", "--push", remote)["results"][0]["commit"]
    assert git(remote, "rev-parse", "fork/main") == ours

    theirs = git(remote, "commit-tree", "-p", ours, "-m", "By hand", f"{ours}^{{tree}}")
    git(remote, "update-ref", "refs/heads/fork/main", theirs)
    assert f"--lease {theirs}" in shop.refusal("fork", "--push", remote, code=3)
    assert git(remote, "rev-parse", "fork/main") == theirs
    shop.run("fork", "--push", remote, "--lease", theirs)
    assert git(remote, "rev-parse", "fork/main") == ours


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["--ref", "v2.4"], 2, "Did you mean 'v2.4.0'"),
        (["--source", "file:///nowhere"], 4, "Cannot fetch"),
        (["--source", "a.tar.gz", "--ref", "main"], 2, "--ref needs a git source"),
        (["--sha256", "abc"], 2, "not a sha256"),
    ],
)
def test_a_bad_source(shop, words, code, said):
    shop.rewrite("fork.yaml", "../upstream", f"file://{shop.upstream}")
    assert said in shop.refusal("fork", *words, code=code)


def test_apply_into_imports_for_the_line_and_a_repeat_adds_nothing(shop, tmp_path):
    commit(shop.upstream, {"new.txt": "x\n"}, "[ROCm] Add a file")
    git(shop.upstream, "format-patch", "-1", f"--output={tmp_path}/new.patch")
    stored = shop.run("apply", tmp_path / "new.patch", "--into", "imported")["stored"]
    assert [Path(file).parent.name for file in stored["files"]] == ["imported"]
    assert shop.code("new.txt") == "x\n"
    before = shop.snapshot()
    assert shop.run("apply", tmp_path / "new.patch", "--into", "imported")["stored"]["files"] == []
    assert shop.snapshot() == before
