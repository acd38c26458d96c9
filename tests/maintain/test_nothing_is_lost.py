import os
import subprocess

import pytest

from pipeline.maintain.stop import work_tree as stopped
from pipeline.support.folders import scratch_folder
from tests.helpers import command_line, commit, git, show, write_files
from tests.maintain.shop import KERNEL, SETUP, changed

QUOTED = "diff --git a/setup.py b/setup.py\n"
QUOTED += "--- a/setup.py\n+++ b/setup.py\n@@ -1 +1,2 @@\n option1 = 1\n+wait = 9\n"
REAL = "--- a/kernel.cpp\n+++ b/kernel.cpp\n@@ -19,3 +19,3 @@\n int step19 = 19;\n-int step20 = 20;\n"
REAL += "+int step20 = 0;\n int step21 = 21;\n"
HEADERS = "From: A <a@example.invalid>\nSubject: [PATCH] Raise the limit\n\n"


def test_prune_keeps_a_disabled_patch_that_no_line_is_in_the_range_of(shop):
    shop.rewrite(
        "patches/fixes/set.yaml", "kernel.patch\n", "kernel.patch\n    torch: ==2.1.*\n    disabled: Later.\n"
    )
    shop.run("prune", "--delete")
    assert shop.file("kernel.patch").exists()


@pytest.mark.parametrize(
    "body", [f"It shows with:\n\n{QUOTED}\nTwice.", "A heading\n---\nMore.", "From: B <b@b>"]
)
def test_git_am_takes_from_a_printed_mailbox_the_patchs_bytes_and_its_whole_message(shop, body):
    latin = KERNEL.encode() + "// René\n".encode("latin-1")
    write_files(shop.upstream, {"kernel.cpp": latin})
    git(shop.upstream, "commit", "-qa", "--cleanup=verbatim", "-m", f"Name\n\n{body}\n")
    shop.run("pick", "HEAD", "--repo", shop.upstream, "--into", "names")
    mailbox = subprocess.check_output(command_line("format-patch", "names"))
    git(shop.upstream, "reset", "-q", "--hard", "v2.4.0")
    git(shop.upstream, "am", stdin=mailbox)
    assert (show(shop.upstream, "HEAD", "kernel.cpp"), show(shop.upstream, "HEAD", "setup.py")) == (
        latin,
        SETUP.encode(),
    )
    assert body.splitlines()[-1] in git(shop.upstream, "log", "-1", "--format=%b")
    assert os.fsencode(shop.run("format-patch", "names")["mailbox"]) == mailbox


def test_a_diff_under_a_heading_of_the_message_does_not_land(shop):
    summary = "---\n kernel.cpp | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n\n"
    write_files(".", {"a.patch": f"{HEADERS}To see it\n---\n{QUOTED}\nTwice.\n{summary}{REAL}"})
    shop.run("apply", "a.patch", "--into", "more")
    assert ("step20 = 0" in shop.code("kernel.cpp"), "wait" in shop.code("setup.py")) == (True, False)


@pytest.mark.parametrize(
    ("name", "notes", "origin"),
    [
        ("0007-CVE-2099-0001.patch", "", "0007-CVE-2099-0001.patch"),
        ("0001-Raise-the-limit.patch", "", None),
        (
            "limit.patch",
            "Origin: upstream, https://example.invalid/1\n",
            "upstream, https://example.invalid/1",
        ),
    ],
)
def test_an_import_keeps_what_only_the_file_says(shop, name, notes, origin):
    write_files(".", {name: f"{HEADERS}---\n{notes}{REAL}"})
    shop.run("apply", name, "--into", "more")
    assert [entry.get("origin") for entry in shop.entries("more")] == [origin]


def test_an_import_that_is_killed_after_storing_is_not_stored_again(shop, monkeypatch):
    commit(shop.upstream, {"kernel.cpp": changed(KERNEL, "= 10;", "= 11;")}, "Theirs")
    git(shop.upstream, "format-patch", "-1", f"--output={shop.root}/theirs.patch")
    tree = shop.run("apply", "theirs.patch", "--into", "more", code=3)["work_tree"]
    write_files(tree, {"kernel.cpp": changed(KERNEL, "= 10;", "= 111;")})
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(stopped, "forget", lambda _: 1 / 0)
        shop.run("apply", "--continue")
    assert shop.run("apply", "--continue")["stored"]["files"] == ["patches/more/theirs.patch"]
    assert (len(shop.entries("more")), (shop.root / "work/rebase.json").exists()) == (1, False)


def test_clean_waits_for_nothing_and_deletes_nothing_of_a_running_command(shop):
    with scratch_folder("test") as folder:
        assert "Another run holds" in shop.refusal("clean", "--all", code=4)
        assert folder.exists()
    shop.run("clean", "--all")


def test_each_step_of_bisect_has_only_its_own_tree(shop):
    test = "[ ! -e left ] && touch left && ! grep -q rocm setup.py"
    assert shop.text("bisect", "--", "sh", "-c", test).strip() == "It first fails after fixes/setup."
