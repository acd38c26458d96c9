"""A rebase that stops for a person."""

import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import commit, git
from tests.maintain.shop import KERNEL, SETUP, changed, statuses

REWRITTEN = changed(KERNEL, "int step10 = 10;", "int step10 = tuned();")
SOLVED = changed(KERNEL, "int step10 = 10;", "int step10 = 10 * tuned();")


def stop(shop, files=None):
    shop.release("2.5.0", files or {"kernel.cpp": REWRITTEN})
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
    assert statuses(shop.run("rebase", "--continue"))["kernel"] == "skipped"
    assert shop.entries()[0] == {"file": "kernel.patch", "torch": "<2.5"}


def test_two_conflicts_and_nothing_is_written_until_the_last(shop, tmp_path):
    before = shop.snapshot()
    tree = stop(shop, {"kernel.cpp": REWRITTEN, "setup.py": SETUP + "rocm = find()\n"})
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
    assert (shop.code("kernel.cpp"), "= 100;" in shop.code("kernel.cpp", "old")) == (REWRITTEN, True)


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


@pytest.mark.parametrize("discard", [["reset", "--hard"], ["checkout", "--force", "HEAD"]])
def test_a_conflict_that_git_has_discarded_starts_over(shop, discard):
    before = shop.snapshot()
    tree = stop(shop)
    git(tree, *discard)
    assert statuses(shop.run("rebase", "--continue", code=3))["kernel"] == "conflict"
    assert "<<<<<<<" in (tree / "kernel.cpp").read_text()
    assert shop.snapshot() == before


def test_a_stop_prints_its_conflict_and_a_count_and_names_upstreams_commit(shop):
    shop.release("2.5.0", {"setup.py": SETUP + "rocm = find()\n"})
    text = shop.text("rebase", "--onto", "v2.5.0", code=3)
    assert "fixes/setup" in text and "fixes/kernel" not in text
    assert "1 applied, 1 conflict" in text
    assert "Release 2.5.0" in text


def test_the_history_of_a_remote_is_fetched_to_explain_a_conflict(shop):
    shop.rewrite("fork.yaml", "../upstream", shop.upstream.as_uri())
    commit(shop.upstream, {"kernel.cpp": REWRITTEN}, "Tune every step")
    shop.release("2.5.0", {})
    [patch, _] = shop.run("rebase", "--onto", "v2.5.0", code=3)["results"][0]["patches"]
    assert [each["subject"] for each in patch["upstream_commits"]] == ["Tune every step"]


def test_a_suggestion_is_ready_in_the_work_tree_and_one_continue_accepts_it(shop):
    tree = stop(shop, {"setup.py": SETUP + "import tools\ntools.start()\n"})
    wanted = SETUP + "import tools\ntools.start()\nrocm = True\n"
    assert ((tree / "setup.py").read_text(), git(tree, "status", "--porcelain")) == (wanted, "UU setup.py")
    assert statuses(shop.run("rebase", "--continue"))["setup"] == "resolved"
    assert shop.code("setup.py") == wanted


def test_accept_suggestions_lands_them_and_lists_them(shop):
    shop.release("2.5.0", {"setup.py": SETUP + "start()\n"})
    text = shop.text("rebase", "--onto", "v2.5.0", "--accept-suggestions")
    assert "Accepted suggestions, to review: fixes/setup" in text
    assert shop.code("setup.py") == SETUP + "start()\nrocm = True\n"


def test_a_skipped_patch_is_named_as_the_cause_of_a_later_conflict(shop):
    commit(shop.upstream, {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;")})
    shop.patch("setup", {"kernel.cpp": changed(KERNEL, "= 10;", "= 200;")})
    stop(shop)
    reason = shop.run("rebase", "--skip", code=3)["results"][0]["patches"][1]["reason"]
    assert "it builds on fixes/kernel, which did not land" in reason
    assert "upstream" not in reason
