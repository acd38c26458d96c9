import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.project.loading import Project
from tests.helpers import commit


def store_commit(shop, set_name, files, *options, code=0):
    made = commit(shop.upstream, files, "[ROCm] Add: a/thing")
    words = ["--repo", shop.upstream, "--onto", "v2.4.0", "--into", set_name, *options]
    return shop.run("pick", made, *words, code=code).get("stored"), made


def test_a_new_set_is_listed_and_limited_to_its_line(shop):
    shop.add_old_line()
    old_fork = shop.fork("old")["commit"]
    stored, origin = store_commit(shop, "backports", {"x": "x\n"}, "--line", "main")
    assert (stored["version"], stored["revisions"]) == (1, {"main": 2})
    assert shop.entries("backports") == [
        {"file": "rocm-add-a-thing.patch", "torch": "==2.4.*", "origin": origin}
    ]
    assert Path("fork.yaml").read_text().endswith("sets: [fixes, backports]\n")
    assert (shop.code("x"), shop.fork("old")["commit"]) == ("x\n", old_fork)


def test_a_set_grows_by_version_but_takes_no_change_twice(shop):
    assert store_commit(shop, "fixes", {"x": "x\n"})[0]["version"] == 2
    assert store_commit(shop, "fixes", {"y": "y\n"})[0]["files"] == ["patches/fixes/rocm-add-a-thing-2.patch"]
    commit(shop.upstream, {"x": None})
    before = shop.snapshot()
    assert store_commit(shop, "fixes", {"x": "x\n"})[0]["version"] == 3
    assert shop.snapshot() == before


@pytest.mark.parametrize("name", ["../out", "resolutions", "a b"])
def test_a_bad_name(shop, name):
    assert store_commit(shop, name, {"x": "x\n"}, code=2)[0] is None


DYING = """
import os, sys
from pathlib import Path
from pipeline.project import transaction

put, left = transaction._put, [int(sys.argv[1])]
def put_or_die(path, content):
    if not left[0]:
        os.kill(os.getpid(), 9)
    left[0] -= 1
    put(path, content)
transaction._put = put_or_die
new = {"fork.yaml": Path("fork.yaml").read_bytes() + b"# new\\n"}
new |= {"patches/fixes/n": b"n", "patches/fixes/setup.patch": None}
transaction.write_together(Path.cwd(), {path: transaction.content_of(Path(path)) for path in new}, new)
"""


@pytest.mark.parametrize("writes", range(3))
def test_the_next_run_finishes_a_write_that_was_killed(shop, writes):
    wanted = shop.snapshot() | {shop.file("n"): b"n"}
    wanted[shop.root / "fork.yaml"] += b"# new\n"
    del wanted[shop.file("setup.patch")]
    assert subprocess.run([sys.executable, "-c", DYING, str(writes)]).returncode == -9
    Project.current()
    assert shop.snapshot() == wanted


def test_an_edit_made_after_the_kill_is_not_overwritten(shop):
    subprocess.run([sys.executable, "-c", DYING, "1"])
    shop.rewrite("fork.yaml", "Our fork", "Mine")
    assert "was edited after" in shop.refusal("status")


def test_a_journal_cannot_name_other_files(shop):
    Path(".torchfork-journal").write_text(
        '{"format":1,"writes":[{"path":"patches/../x","was":null,"content":""}]}'
    )
    assert "damaged" in shop.refusal("status")


def test_a_failed_write_is_undone(shop, monkeypatch):
    from pipeline.project import transaction

    write = transaction.write_atomically

    def full_disk(path, content):
        if path.name == "fork.yaml":
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(transaction, "write_atomically", full_disk)
    before = shop.snapshot()
    store_commit(shop, "backports", {"x": "x\n"}, code=4)
    assert shop.snapshot() == before
