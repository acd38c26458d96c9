import os
import shutil
from pathlib import Path

import pytest

from pipeline.project.draft import Draft
from tests.helpers import commit, git, torchfork, write_files
from tests.maintain.shop import KERNEL, SETUP, changed

FIXED = changed(KERNEL, "= 10;", "= 100;")


def amend_first(tree, files, *options):
    """Change the first of the two patches, as `git rebase -i` would."""
    last = git(tree, "rev-parse", "HEAD")
    git(tree, "reset", "-q", "--hard", "HEAD^")
    write_files(tree, files)
    git(tree, "commit", "-qa", "--amend", *(options or ["--no-edit"]))
    git(tree, "cherry-pick", last)


def test_the_round_trip_changes_no_byte(shop):
    by_hand = b"Description: By hand\r\n\r\n--- setup.py\r\n+++ setup.py\r\n"
    by_hand += b"@@ -10 +10,2 @@\r\n option10 = 10\r\n+x = 1\r\n"
    shop.file("setup.patch").write_bytes(by_hand)
    shop.patch("taken", {"version.txt": "old\n"})
    shop.file("taken.patch").write_text(
        changed(shop.file("taken.patch").read_text(), "-2.4.0a0\n+old", "-old\n+2.4.0a0").replace(
            "index ", "dissimilarity index "
        )
    )
    shop.rewrite("patches/fixes/set.yaml", "setup.patch\n", "setup.patch\n  - file: taken.patch\n")
    before = shop.snapshot()
    tree = shop.edit()
    assert git(tree, "log", "--format=%s", "base..patches").splitlines() == [
        "By hand",
        "[ROCm] Tune the kernel",
    ]
    assert git(tree, "status", "--porcelain") == ""
    git(tree, "fsck")
    git(tree, "rebase", "-q", "--force-rebase", "base")
    assert shop.text("export") == "No file changed.\n"
    assert shop.snapshot() == before


def test_an_amended_patch_is_rewritten_for_every_line_that_can_take_it(shop):
    shop.add_old_line()
    tree, better = shop.edit(), changed(KERNEL, "= 10;", "= 128;")
    amend_first(tree, {"kernel.cpp": better})
    os.chdir(tree)
    changes = shop.run("export")["changes"]
    os.chdir(shop.root)
    assert changes["written"] == ["fork.yaml", "patches/fixes/kernel.patch", "patches/fixes/set.yaml"]
    assert (changes["versions"], changes["revisions"]) == ({"fixes": 2}, {"main": 2, "old": 2})
    assert shop.code("kernel.cpp") == shop.code("kernel.cpp", "old") == better
    assert "Torchfork-Patch" not in shop.file("kernel.patch").read_text()
    assert shop.run("export")["changes"]["written"] == []


@pytest.mark.parametrize("why", ["conflict", "asked", "unreachable"])
def test_a_line_that_does_not_take_the_change_keeps_the_old_file(shop, why):
    shop.release("2.5.0", {"kernel.cpp": changed(KERNEL, "= 25;", "= f();") if why == "conflict" else KERNEL})
    shop.run("rebase", "--onto", "v2.5.0", "--as", "next")
    fork = shop.fork("next")["commit"]
    amend_first(shop.edit(), {"kernel.cpp": changed(FIXED, "= 25;", "= 250;")})
    if why == "unreachable":
        git(shop.upstream, "tag", "-d", "v2.5.0")
    output = shop.run("export", *(["--this-line-only"] if why == "asked" else []))
    git(shop.upstream, "tag", "-f", "v2.5.0")
    assert output["not_passed_to"] == {"fixes/kernel": ["next"]}
    assert shop.fork("next")["commit"] == fork
    assert "= 250;" in shop.code("kernel.cpp")


def test_a_later_patch_of_the_same_file_keeps_its_bytes(shop):
    shop.patch("setup", {"kernel.cpp": changed(KERNEL, "= 25;", "= 250;")})
    amend_first(shop.edit(), {"kernel.cpp": "// top\n" + FIXED})
    assert "patches/fixes/setup.patch" not in shop.run("export")["changes"]["written"]


def test_a_commit_that_lost_its_trailer_is_still_its_patch(shop):
    amend_first(shop.edit(), {"kernel.cpp": changed(KERNEL, "= 10;", "= 7;")}, "-m", "Other words")
    shop.run("export")
    assert [entry["file"] for entry in shop.entries()] == ["kernel.patch", "setup.patch"]
    assert "Other words" in shop.file("kernel.patch").read_text()


@pytest.mark.parametrize(
    ("message", "options", "file"),
    [
        ("Add a script", [], "local/add-a-script.patch"),
        ("Add a script", ["--into", "fixes"], "fixes/add-a-script.patch"),
        ("Add a script\n\nTorchfork-Patch: windows/launcher", [], "windows/launcher.patch"),
    ],
)
def test_a_new_commit_becomes_a_patch_with_its_carriage_returns(shop, message, options, file):
    tree = shop.edit()
    commit(tree, {"run.bat": "a\r\nb\r\n"}, message)
    assert f"would write patches/{file}" in shop.text("export", "--dry-run", *options)
    assert not Path("patches", file).exists()
    shop.run("export", *options)
    assert shop.code("run.bat") == "a\r\nb\r\n"
    write_files(tree, {"run.bat": "c\r\n"})
    git(tree, "commit", "-qa", "--amend", "--no-edit")
    assert f"patches/{file}" in shop.run("export", *options)["changes"]["written"]
    assert shop.code("run.bat") == "c\r\n"


def test_no_patch_is_deleted_unasked(shop):
    git(shop.edit(), "reset", "-q", "--hard", "base")
    before = shop.snapshot()
    assert "--drop fixes/kernel --drop fixes/setup" in shop.refusal("export")
    assert "fixes/kernel" in shop.refusal("export", "--drop", "fixes/setup")
    assert shop.snapshot() == before
    assert (
        len(shop.run("export", "--drop", "fixes/setup", "--drop", "fixes/kernel")["changes"]["deleted"]) == 2
    )
    assert shop.entries() == []


def test_a_dropped_patch_stays_for_other_lines(shop):
    shop.add_old_line()
    git(shop.edit(), "reset", "-q", "--hard", "HEAD^")
    assert "still on the branch" in shop.refusal("export", "--drop", "fixes/kernel")
    shop.run("export", "--drop", "fixes/setup")
    assert (shop.code("setup.py"), shop.code("setup.py", "old")) == (SETUP, SETUP + "rocm = True\n")


def test_reordering_and_inserting_change_only_the_list(shop):
    tree = shop.edit()
    setup, kernel = git(tree, "rev-list", "base..").split()
    git(tree, "reset", "-q", "--hard", "base")
    git(tree, "cherry-pick", setup)
    commit(tree, {"x": "x\n"}, "Between")
    git(tree, "cherry-pick", kernel)
    written = shop.run("export")["changes"]["written"]
    assert written == ["fork.yaml", "patches/fixes/between.patch", "patches/fixes/set.yaml"]
    assert (
        shop.file("set.yaml")
        .read_text()
        .endswith(
            "  - file: setup.patch\n  - file: between.patch\n  # The important one.\n  - file: kernel.patch\n"
        )
    )


def test_an_order_that_the_sets_cannot_give_is_refused(shop):
    tree = shop.edit()
    commit(tree, {"x": "1\n"}, "First\n\nTorchfork-Patch: later/first")
    commit(tree, {"x": "2\n"}, "Second\n\nTorchfork-Patch: fixes/second")
    before = shop.snapshot()
    assert "order of fork.yaml" in shop.refusal("export")
    assert shop.snapshot() == before


def merge(tree):
    git(tree, "checkout", "-q", "-b", "side", "base")
    commit(tree, {"x": "x\n"})
    git(tree, "checkout", "-q", "patches")
    git(tree, "merge", "-q", "--no-edit", "side")


@pytest.mark.parametrize(
    ("act", "said", "code"),
    [
        (lambda tree: write_files(tree, {"setup.py": "x\n"}), "Not committed", 2),
        (lambda tree: commit(tree, {"x": "x\n"}, "fixup! Build"), "--autosquash", 2),
        (lambda tree: commit(tree, {}), "changes no file", 2),
        (lambda tree: commit(tree, {"x": "<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n"}), "markers", 3),
        (lambda tree: commit(tree, {"x": "x\n"}, "X\n\nTorchfork-Patch: ../x"), "name of a set", 2),
        (lambda tree: git(tree, "rebase", "-q", "--root", "--force-rebase"), "does not start from", 2),
        (merge, "is a merge", 2),
    ],
)
def test_export_refuses(shop, monkeypatch, act, said, code):
    monkeypatch.setenv("GIT_COMMITTER_NAME", "Another")
    act(shop.edit())
    before = shop.snapshot()
    assert said in shop.refusal("export", code=code)
    assert shop.snapshot() == before


def test_neither_side_overwrites_the_others_work(shop):
    assert "torchfork edit" in shop.refusal("export")
    tree = shop.edit()
    mine = commit(tree, {"x": "x\n"})
    assert shop.run("edit")["has_edits"]
    shop.patch("setup", {"setup.py": SETUP + "pulled = True\n"})
    assert "--restart" in shop.refusal("export")
    assert "--restart" in shop.refusal("edit")
    git(tree, "cherry-pick", shop.run("edit", "--restart")["kept_as"])
    assert git(tree, "rev-parse", f"before-{mine[:8]}") == mine
    shop.run("export")
    assert (shop.code("x"), shop.code("setup.py")) == ("x\n", SETUP + "pulled = True\n")


def test_commits_on_the_branch_outlive_the_home_folder(shop, tmp_path):
    tree = shop.edit()
    commit(tree, {"new.txt": "mine\n"}, "New")
    shutil.rmtree(tmp_path / "home")
    assert git(tree, "fsck", "--no-dangling") == ""
    shop.run("export")
    assert shop.code("new.txt") == "mine\n"


def test_an_export_that_dies_after_writing_its_files_can_be_run_again(shop, monkeypatch):
    tree, save = shop.edit(), Draft.save

    def die(draft, dry_run):
        save(draft, dry_run)
        raise KeyboardInterrupt

    commit(tree, {"new.txt": "mine\n"}, "New")
    with monkeypatch.context() as patched:
        patched.setattr(Draft, "save", die)
        shop.run("export", code=130)
    assert shop.run("export")["changes"]["written"] == []
    assert (shop.code("new.txt"), shop.line()["revision"]) == ("mine\n", 2)


def test_a_new_order_across_sets_is_refused_unless_into_made_it(shop):
    tree = shop.edit()
    commit(tree, {"later.txt": "text"}, "Later")
    shop.run("export", "--into", "other")
    commit(tree, {"last.txt": "text"}, "Last")
    shop.run("export", "--into", "fixes")
    shop.run("export")
    git(tree, "-c", "sequence.editor=sed -i '1{h;d};2G'", "rebase", "-qi", "HEAD~3")
    assert "other/later now comes before fixes/setup" in shop.refusal("export")


def test_a_new_patch_takes_its_sets_range_and_no_other_line_is_fetched_unasked(shop):
    far = '  far: {torch: 2.7.0, source: {git: "https://git.invalid/torch", ref: v2.7.0}}\nsets:'
    shop.rewrite("fork.yaml", "sets:", far)
    tree = shop.edit()
    commit(tree, {"any.txt": "text"}, "[ROCm] For any version")
    ran = torchfork("export", "--into", "other", "-v")
    assert "line far is not fetched" in ran.stderr and "git.invalid" not in ran.stderr
    assert shop.entries("other") == [{"file": "for-any-version.patch", "torch": "<2.7"}]
    commit(tree, {"more.txt": "text"}, "More")
    assert shop.run("export", "--into", "other")["not_passed_to"] == {}
    assert shop.entries("other")[1] == {"file": "more.patch", "torch": "<2.7"}
