"""`apply --into` and `pick --into` when they stop."""

import shutil
from pathlib import Path

import pytest

from pipeline.support.folders import home
from tests.helpers import commit, git, write_files
from tests.maintain.shop import KERNEL, SETUP, changed

THEIRS, BOTH = (changed(KERNEL, "= 10;", value) for value in ("= 77;", "= 177;"))
STEPS = [{"first.txt": "1\n"}, {"kernel.cpp": THEIRS, "second.txt": "2\n"}, {"third.txt": "3\n"}]


@pytest.fixture(params=["apply", "pick"])
def command(request, shop, tmp_path):
    """Three commits, of which the second conflicts with the fork."""
    for number, files in enumerate(STEPS, 1):
        commit(shop.upstream, files, f"Step {number}")
    git(shop.upstream, "format-patch", "v2.4.0", "-o", tmp_path / "series")
    what = [tmp_path / "series"] if request.param == "apply" else ["v2.4.0..HEAD", "--repo", shop.upstream]
    return [request.param, *what, "--into", "new"]


def stop(shop, command):
    before = shop.snapshot()
    tree = Path(shop.run(*command, code=3)["work_tree"])
    assert shop.snapshot() == before
    return tree


def files(shop):
    return [entry["file"] for entry in shop.entries("new")]


@pytest.mark.parametrize("cleaned", [False, True])
def test_a_conflict_is_resolved_and_the_revision_rises_once(shop, command, cleaned):
    tree = stop(shop, command)
    assert "Not resolved yet" in shop.refusal(command[0], "--continue", code=3)
    write_files(tree, {"kernel.cpp": BOTH})
    if cleaned:
        shutil.rmtree(home())
    assert shop.run(command[0], "--continue")["stored"]["revisions"] == {"main": 2}
    assert files(shop) == ["step-1.patch", "step-2.patch", "step-3.patch"]
    assert [shop.code(name) for name in ("kernel.cpp", "second.txt", "third.txt")] == [BOTH, "2\n", "3\n"]
    assert all(("origin" in entry) == (command[0] == "pick") for entry in shop.entries("new"))
    assert not tree.exists()


def test_skip_keeps_the_others(shop, command):
    text = shop.text(*command, code=3)
    assert "1 not reached" in text and "skipped" not in text and f"torchfork {command[0]} --skip" in text
    shop.run(command[0], "--skip")
    assert files(shop) == ["step-1.patch", "step-3.patch"]


def test_abort_leaves_nothing(shop, command):
    before, tree = shop.snapshot(), stop(shop, command)
    assert shop.run(command[0], "--abort") == {"aborted": True}
    assert shop.snapshot() == before and not tree.exists()
    assert "in progress" in shop.refusal(command[0], "--continue")


def test_only_an_untouched_stop_gives_way(shop, command):
    stop(shop, command)
    tree = stop(shop, command)
    write_files(tree, {"kernel.cpp": BOTH})
    assert shop.run(*command, code=3)["work_tree"] is None
    assert "in progress" in shop.refusal("rebase", "--onto", "main")
    assert (tree / "kernel.cpp").read_text() == BOTH


def test_an_import_does_not_answer_a_rebase(shop):
    shop.release("2.5.0", {"kernel.cpp": THEIRS})
    tree = stop(shop, ["rebase", "--onto", "v2.5.0"])
    assert "torchfork rebase" in shop.refusal("apply", "--abort") and tree.exists()


def test_two_patches_with_one_name_are_decided_apart(shop, tmp_path):
    for folder, change in (
        ("a", {"setup.py": changed(SETUP, "= 1\n", "= 0\n")}),
        ("b", {"kernel.cpp": THEIRS}),
    ):
        commit(shop.upstream, change, "Fix")
        git(shop.upstream, "format-patch", "-1", "-o", tmp_path / folder)
    stop(shop, ["apply", tmp_path / "a", tmp_path / "b", "--into", "new"])
    shop.run("apply", "--skip")
    assert "option1 = 0" in shop.code("setup.py")


def test_a_conflict_on_another_repository_stops_too(shop, tmp_path):
    commit(shop.upstream, {"kernel.cpp": THEIRS}, "Theirs")
    words = ["apply", shop.file("kernel.patch"), "--repo", shop.upstream, "--into", "new"]
    write_files(stop(shop, words), {"kernel.cpp": BOTH})
    shop.run("apply", "--continue")
    assert "+int step10 = 177;" in Path("patches/new", *files(shop)).read_text()


def test_a_patch_that_is_edited_while_its_rebase_waits_keeps_the_edit_and_the_resolution(shop):
    shop.patch("kernel", {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;"), "note.txt": "old\n"})
    shop.release("2.5.0", {"kernel.cpp": THEIRS})
    write_files(stop(shop, ["rebase", "--onto", "v2.5.0"]), {"kernel.cpp": BOTH})
    shop.rewrite("patches/fixes/kernel.patch", "+old", "+new")
    shop.run("rebase", "--continue")
    assert (shop.code("kernel.cpp"), shop.code("note.txt")) == (BOTH, "new\n")


def test_an_edit_to_the_conflicting_file_stops_again(shop):
    shop.release("2.5.0", {"kernel.cpp": THEIRS})
    tree = stop(shop, ["rebase", "--onto", "v2.5.0"])
    write_files(tree, {"kernel.cpp": BOTH})
    shop.rewrite("patches/fixes/kernel.patch", "= 100;", "= 200;")
    stop(shop, ["rebase", "--continue"])
    assert "= 200;" in (tree / "kernel.cpp").read_text()
    write_files(tree, {"kernel.cpp": changed(KERNEL, "= 10;", "= 277;")})
    shop.run("rebase", "--continue")
    assert "= 277;" in shop.code("kernel.cpp")


@pytest.mark.parametrize("pin", ["", "\n    torch: ==2.4.*"])
@pytest.mark.parametrize("old_line", [False, True])
def test_a_rebase_keeps_a_skipped_patch_with_its_reason(shop, pin, old_line):
    shop.rewrite("patches/fixes/set.yaml", "kernel.patch", f"kernel.patch{pin}")
    shop.release("2.5.0", {"kernel.cpp": THEIRS})
    stop(shop, ["rebase", "--onto", "v2.5.0", *(["--as", "next"] if old_line else [])])
    assert "takes the reason" in shop.refusal("rebase", "--skip", "--reason", "yes")
    shop.run("rebase", "--skip", "--reason", "waits for: a port")
    line = "next" if old_line else "main"
    assert f"fixes/kernel on line {line} is disabled: waits for: a port" in shop.text("status")
    assert shop.code("kernel.cpp", line) == THEIRS
    assert ("= 100;" in shop.code("kernel.cpp")) == old_line


def test_a_new_line_shares_the_entries_of_patches_that_did_not_change(shop):
    for name in ("kernel", "setup"):
        shop.rewrite("patches/fixes/set.yaml", f"{name}.patch", f"{name}.patch\n    torch: ==2.4.*")
    shop.release("2.5.0", {})
    shop.run("rebase", "--onto", "v2.5.0", "--as", "next")
    assert [entry["torch"] for entry in shop.entries()] == ["==2.4.* or ==2.5.*"] * 2

    shop.release("2.6.0", {"kernel.cpp": changed(KERNEL, "= 8;", "= 80;")})
    shop.run("rebase", "--line", "next", "--onto", "v2.6.0")
    assert [entry["torch"] for entry in shop.entries()] == ["==2.4.*", "==2.6.*", "==2.4.* or ==2.6.*"]
    assert all("= 100;" in shop.code("kernel.cpp", line) for line in ("main", "next"))
