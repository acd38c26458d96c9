import shutil
from pathlib import Path

import pytest

from pipeline.support.files import sha256_of
from tests.helpers import commit, git, write_files
from tests.maintain.shop import KERNEL, SETUP, changed, statuses

NEAR = changed(KERNEL, "= 8;", "= 80;")  # inside the patch's context
FIXED = changed(KERNEL, "= 10;", "= 100;")
REWRITTEN = changed(KERNEL, "int step10 = 10;", "long other(void);")


def test_only_the_file_that_needs_fresh_context_is_rewritten(shop):
    shop.release("2.5.0", {"kernel.cpp": NEAR, "setup.py": "import os\n" + SETUP})
    before = shop.snapshot()
    output = shop.run("rebase", "--line", "main", "--onto", "v2.5.0")

    assert statuses(output) == {"kernel": "applied", "setup": "applied"}
    after = shop.snapshot()
    assert {path.name for path in after if after[path] != before.get(path)} == {
        "fork.yaml",
        "set.yaml",
        "kernel.patch",
    }
    assert shop.file("set.yaml").read_text() == changed(
        before[shop.file("set.yaml")].decode(), "version: 1", "version: 2"
    )
    assert Path("fork.yaml").read_text() == changed(
        before[shop.root / "fork.yaml"].decode(),
        *("torch: 2.4.0", "torch: 2.5.0"),
        *("v2.4.0  # a tag\n", "v2.5.0  # a tag\n    revision: 2\n"),
    )
    assert "Subject: [PATCH] [ROCm] Tune the kernel\n\nWhy.\n" in shop.file("kernel.patch").read_text()
    assert shop.code("kernel.cpp") == changed(NEAR, "= 10;", "= 100;")


def test_the_reported_commit_is_the_fork_on_any_machine_and_a_repeat_changes_nothing(shop, tmp_path):
    shop.release("2.5.0", {"kernel.cpp": changed(KERNEL, "= 9;", "= 90;")})
    output = shop.run("rebase", "--onto", "v2.5.0", "--accept-suggestions")
    assert statuses(output)["kernel"] == "resolved"
    assert output["results"][0]["patches"][0]["differences"]
    shutil.rmtree(tmp_path / "home")
    assert shop.fork()["commit"] == output["results"][0]["commit"]
    before = shop.snapshot()
    shop.run("rebase", "--onto", "v2.5.0")
    assert shop.snapshot() == before


def test_another_line_keeps_its_fork_through_a_variant(shop):
    shop.add_old_line()
    shop.release("2.5.0", {"kernel.cpp": changed(KERNEL, "= 11;", "= 110;")})
    old_fork, old_file = shop.fork("old")["commit"], shop.file("kernel.patch").read_bytes()
    output = shop.run("rebase", "--onto", "v2.5.0", "--accept-suggestions")

    assert shop.entries() == [
        {"file": "kernel.patch", "torch": "<2.5"},
        {"file": "kernel-2.5.patch", "name": "kernel", "torch": ">=2.5"},
        {"file": "setup.patch"},
    ]
    assert (shop.fork("old")["commit"], shop.file("kernel.patch").read_bytes()) == (old_fork, old_file)
    assert output["changes"]["revisions"] == {"main": 2}

    before = set(shop.snapshot())
    assert statuses(shop.run("rebase", "--line", "old", "--onto", "main"))["kernel"] == "applied"
    assert shop.fork("old")["commit"] == shop.fork()["commit"]
    assert set(shop.snapshot()) == before


def test_as_adds_a_line_and_leaves_the_old_one(shop):
    shop.release("2.5.0", {"kernel.cpp": NEAR})
    old_fork = shop.fork()["commit"]
    assert shop.run("rebase", "--onto", "v2.5.0", "--as", "2.10")["results"][0]["target"] == "2.10"
    assert shop.fork()["commit"] == old_fork
    assert shop.code("kernel.cpp", "2.10") == changed(NEAR, "= 10;", "= 100;")


def test_a_patch_that_upstream_took_is_retired_for_that_line_only(shop):
    shop.add_old_line()
    shop.release("2.5.0", {"kernel.cpp": FIXED})
    patch = shop.run("rebase", "--onto", "v2.5.0")["results"][0]["patches"][0]
    assert patch["status"] == "upstreamed"
    assert patch["reason"]
    assert shop.entries()[0] == {"file": "kernel.patch", "superseded": ">=2.5"}
    assert shop.code("kernel.cpp", "old") == shop.code("kernel.cpp") == FIXED


def test_a_tarball_shares_no_history_and_is_pinned(shop):
    shop.release("2.5.0", {"kernel.cpp": NEAR})
    git(shop.upstream, "archive", "--prefix=torch/", "-o", shop.root / "new.tar.gz", "HEAD")
    shop.run("rebase", "--onto", "new.tar.gz")
    assert shop.line()["source"] == {"tarball": "new.tar.gz", "sha256": sha256_of(Path("new.tar.gz"))}
    assert shop.line()["torch"] == "2.5.0"
    assert shop.code("kernel.cpp") == changed(NEAR, "= 10;", "= 100;")


def test_lines_of_one_version_are_told_apart_by_their_kind_of_source(shop):
    shop.add_old_line()
    commit(shop.upstream, {"kernel.cpp": NEAR})
    git(shop.upstream, "archive", "--prefix=torch/", "-o", shop.root / "new.tar", "HEAD")
    main_fork = shop.fork()["commit"]
    shop.run("rebase", "--line", "old", "--onto", "new.tar")
    assert shop.fork()["commit"] == main_fork
    assert shop.code("kernel.cpp", "old") == changed(NEAR, "= 10;", "= 100;")


def test_lines_that_no_range_can_part_are_refused(shop):
    shop.add_old_line()
    commit(shop.upstream, {"kernel.cpp": changed(KERNEL, "= 9;", "= 90;")})
    before = shop.snapshot()
    assert "--torch" in shop.refusal(
        "rebase", "--line", "old", "--onto", "refs/heads/main", "--accept-suggestions"
    )
    assert shop.snapshot() == before


def test_a_branch_is_pinned_to_its_commit(shop):
    tip = commit(shop.upstream, {"README": "x\n"})
    shop.run("rebase", "--onto", "refs/heads/main")
    assert shop.line()["source"] == {"git": "../upstream", "ref": tip}


def test_a_patch_pinned_to_the_old_release_goes_along_but_a_bounded_one_stays(shop):
    shop.rewrite(
        "patches/fixes/set.yaml",
        "kernel.patch",
        "kernel.patch\n    torch: ==2.4.*",
        "setup.patch",
        "setup.patch\n    torch: <2.5",
    )
    shop.release("2.5.0", {})
    assert statuses(shop.run("rebase", "--onto", "v2.5.0")) == {"kernel": "applied", "setup": "skipped"}
    assert shop.entries()[0]["torch"] == "==2.5.*"


def test_a_file_from_an_older_base_merges_from_the_old_fork(shop, tmp_path):
    shop.release("2.5.0", {"kernel.cpp": "// new\n" + KERNEL})
    shop.run("rebase", "--onto", "v2.5.0")
    shutil.rmtree(tmp_path / "home")
    no_context = "// new\n" + changed(
        KERNEL, *(x for n in (7, 8, 12, 13) for x in (f"int step{n} = {n};", f"f({n});"))
    )
    shop.release("2.6.0", {"kernel.cpp": no_context})
    assert shop.run("rebase", "--onto", "v2.6.0")["results"][0]["patches"][0]["step"] == "three-way"
    assert shop.code("kernel.cpp") == changed(no_context, "= 10;", "= 100;")


def test_without_the_old_base_the_context_serves(shop, capsys):
    shop.release("2.5.0", {"kernel.cpp": "// new\n" + KERNEL})
    git(shop.upstream, "tag", "-d", "v2.4.0")
    shop.run("rebase", "--onto", "v2.5.0")
    assert "from their context" in capsys.readouterr().err
    assert shop.code("kernel.cpp") == "// new\n" + FIXED


def test_a_mailbox_loses_only_the_commit_that_upstream_took(shop):
    shop.file("kernel.patch").write_bytes(
        shop.file("kernel.patch").read_bytes() + shop.file("setup.patch").read_bytes()
    )
    shop.rewrite("patches/fixes/set.yaml", "  - file: setup.patch\n", "")
    shop.release("2.5.0", {"kernel.cpp": FIXED})
    assert statuses(shop.run("rebase", "--onto", "v2.5.0")) == {
        "kernel#1": "upstreamed",
        "kernel#2": "applied",
    }
    assert "kernel.cpp" not in shop.file("kernel.patch").read_text()
    assert shop.code("setup.py").endswith("rocm = True\n")


@pytest.mark.parametrize("command", [["rebase", "--dry-run"], ["status"]])
def test_a_preview_shows_every_conflict_and_writes_nothing(shop, command):
    shop.release("2.5.0", {"kernel.cpp": NEAR})
    shop.release("2.6.0", {"kernel.cpp": REWRITTEN, "setup.py": None})
    before = shop.snapshot()
    assert "would write patches/fixes/kernel.patch" in shop.text(*command, "--onto", "v2.5.0")
    output = shop.run(*command, "--onto", "v2.6.0", code=0 if command == ["status"] else 3)
    assert statuses(output) == {"kernel": "conflict", "setup": "conflict"}
    assert shop.snapshot() == before
    assert not Path("work").exists()


def test_the_users_git_settings_do_not_reach_the_result(shop, tmp_path, monkeypatch):
    shop.release("2.5.0", {"kernel.cpp": NEAR})
    wanted = shop.run("rebase", "--onto", "v2.5.0", "--dry-run")["results"][0]["commit"]
    settings = "[commit]\ngpgSign=1\n[gpg]\nprogram=false\n[core]\nautocrlf=true\n"
    settings += f"hooksPath={tmp_path}\n[diff]\nnoprefix=1\ncontext=9\n"
    write_files(tmp_path, {"gitconfig": settings, "reference-transaction": "#!/bin/sh\nexit 1\n"})
    (tmp_path / "reference-transaction").chmod(0o755)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    assert shop.run("rebase", "--onto", "v2.5.0")["results"][0]["commit"] == wanted
    assert b"\r" not in shop.file("kernel.patch").read_bytes() + (shop.edit() / "kernel.cpp").read_bytes()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "--onto is needed"),
        (["--onto", "v9"], "v9"),
        (["--onto", "lost.tar.gz"], "no tarball"),
        (["--onto", "v2.3.0", "--torch", "new"], "not a version"),
        (["--onto", "v2.3.0", "--as", "main"], "already"),
        (["--onto", "v2.3.0", "--as", "../x"], "cannot be the name"),
        (["--onto", "v2.3.0", "--line", "mian"], "Did you mean"),
        (["--continue"], "No rebase"),
        (["--skip", "--onto", "v2.3.0"], "keeps its target"),
    ],
)
def test_bad_input(shop, words, said):
    assert said in shop.refusal("rebase", *words)


@pytest.mark.parametrize("words", [["rebase", "--onto", "2.6"], ["edit"], ["export"]])
def test_the_project_that_ships_is_read_only(shop, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    assert "torchfork init" in shop.refusal(*words)
