"""A rebase that stops for a person."""

import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import git
from tests.maintain.shop import KERNEL, SETUP, changed, statuses

CLASH = changed(KERNEL, "int step10 = 10;", "int step10 = tuned();")
SOLVED = changed(KERNEL, "int step10 = 10;", "int step10 = 10 * tuned();")


def stop(shop, files=None):
    shop.release("2.5.0", files or {"kernel.cpp": CLASH})
    return Path(shop.run("rebase", "--onto", "v2.5.0", code=3)["work_tree"])


def test_the_work_tree_is_as_git_would_leave_it_and_the_project_untouched(shop):
    before = shop.snapshot()
    tree = stop(shop)
    assert git(tree, "status", "--porcelain") == "UU kernel.cpp"
    marked = (tree / "kernel.cpp").read_text()
    assert [line[:7] for line in marked.splitlines() if line[0] in "<|=>"] == [
        "<" * 7,
        "|" * 7,
        "=" * 7,
        ">" * 7,
    ]
    assert git(tree, "show", ":3:kernel.cpp") + "\n" == changed(KERNEL, "= 10;", "= 100;")
    assert shop.snapshot() == before
    assert shop.run("status")["rebase_in_progress"]
    assert "--abort" in shop.refusal("rebase", "--onto", "v2.5.0")


@pytest.mark.parametrize("then", [[], ["add", "kernel.cpp"], ["commit", "-qam", "Solved"]])
def test_continue_from_inside_the_work_tree(shop, then):
    tree = stop(shop)
    (tree / "kernel.cpp").write_text(SOLVED)
    if then:
        git(tree, *then)
    os.chdir(tree)
    assert statuses(shop.run("rebase", "--continue")) == {"kernel": "resolved", "setup": "applied"}
    os.chdir(shop.root)
    assert shop.code("kernel.cpp") == SOLVED
    assert "Tune the kernel\n\nWhy.\n" in shop.file("kernel.patch").read_text()
    assert not tree.exists()


def test_the_resolution_is_recorded_and_replayed_for_another_line(shop):
    shop.add_old_line()
    (stop(shop) / "kernel.cpp").write_text(SOLVED)
    shop.run("rebase", "--continue")
    assert len(list(Path("patches/resolutions").iterdir())) == 1
    output = shop.run("rebase", "--line", "old", "--onto", "v2.5.0", "--torch", "2.4.9")
    assert output["results"][0]["patches"][0]["step"] == "recorded"
    assert shop.code("kernel.cpp", "old") == SOLVED


def test_continue_refuses_unfinished_work_and_keeps_it(shop):
    tree = stop(shop)
    assert "Not resolved yet" in shop.refusal("rebase", "--continue", code=3)
    half = (tree / "kernel.cpp").read_text() + "// thinking\n"
    (tree / "kernel.cpp").write_text(half)
    assert "conflict markers" in shop.refusal("rebase", "--continue", code=3)
    assert ((tree / "kernel.cpp").read_text(), git(tree, "status", "--porcelain")) == (half, "UU kernel.cpp")
    (tree / "kernel.cpp").write_text(SOLVED)
    (tree / "tuned.h").write_text("int tuned();\n")
    assert "tuned.h" in shop.refusal("rebase", "--continue", code=3)
    git(tree, "add", "tuned.h")
    shop.run("rebase", "--continue")
    assert shop.code("tuned.h") == "int tuned();\n"


def test_a_conflict_without_markers_must_be_acknowledged(shop):
    tree = stop(shop, {"kernel.cpp": None})
    assert "kernel.cpp" in shop.refusal("rebase", "--continue", code=3)
    git(tree, "rm", "-q", "kernel.cpp")
    assert statuses(shop.run("rebase", "--continue"))["kernel"] == "upstreamed"
    assert shop.entries()[0]["superseded"] == ">=2.5"


def test_two_conflicts_and_nothing_is_written_until_the_last(shop, tmp_path):
    before = shop.snapshot()
    tree = stop(shop, {"kernel.cpp": CLASH, "setup.py": SETUP + "rocm = find()\n"})
    (tree / "kernel.cpp").write_text(SOLVED)
    assert statuses(shop.run("rebase", "--continue", code=3)) == {"kernel": "resolved", "setup": "conflict"}
    assert shop.snapshot() == before
    assert (tree / "kernel.cpp").read_text() == SOLVED
    (tree / "setup.py").write_text(SETUP + "rocm = find() or True\n")
    shutil.rmtree(tmp_path / "home")
    shop.run("rebase", "--continue")
    assert (shop.code("kernel.cpp"), shop.code("setup.py")) == (SOLVED, SETUP + "rocm = find() or True\n")


def nothing(tree):
    pass


def lose_repository(tree):
    shutil.rmtree(tree / ".git")


def leave_lock(tree):
    (tree / ".git/index.lock").touch()


def spoil_state(tree):
    (tree.parent / "rebase.json").write_text("{")


@pytest.mark.parametrize("mishap", [nothing, shutil.rmtree, lose_repository, leave_lock])
def test_skip_from_any_state_keeps_the_file(shop, mishap):
    shop.add_old_line()
    mishap(stop(shop))
    assert statuses(shop.run("rebase", "--skip")) == {"kernel": "skipped", "setup": "applied"}
    assert shop.entries() == [{"file": "kernel.patch", "torch": "<2.5"}, {"file": "setup.patch"}]
    assert (shop.code("kernel.cpp"), "= 100;" in shop.code("kernel.cpp", "old")) == (CLASH, True)


@pytest.mark.parametrize("mishap", [nothing, shutil.rmtree, lose_repository, leave_lock, spoil_state])
def test_abort_from_any_state(shop, mishap):
    before = shop.snapshot()
    tree = stop(shop)
    mishap(tree)
    assert shop.run("rebase", "--abort") == {"aborted": True}
    assert shop.run("rebase", "--abort") == {"aborted": False}
    assert shop.snapshot() == before
    assert not tree.exists()


def test_continue_lays_a_deleted_work_tree_out_again(shop):
    tree = stop(shop)
    shutil.rmtree(tree)
    shop.run("rebase", "--continue", code=3)
    assert "<<<<<<<" in (tree / "kernel.cpp").read_text()
