"""`diff` between lines and commits."""

import pytest

from tests.helpers import commit, git, write_files
from tests.maintain.shop import KERNEL, SETUP, changed

CHECK = "format: 1\nchecks:\n  - {name: tuned, shows: It is., command: [grep, '= 100;', kernel.cpp]}\n"


@pytest.fixture
def shop(shop):
    commit(shop.root, {"patches/fixes/checks.yaml": CHECK})
    return shop


def edited_lines(item):
    return [line for line in item["diff"].splitlines() if line[0] in "+-"]


def test_a_changed_patch_is_an_ordinary_diff_of_the_source(shop):
    assert shop.text("diff", "HEAD", "main") == "HEAD:main and main do not differ.\n"
    shop.rewrite("patches/fixes/kernel.patch", "= 100;", "= 123;")
    found = shop.run("diff", "HEAD", "main")
    [patch] = found["patches"]
    assert edited_lines(patch) == [
        "--- a/kernel.cpp",
        "+++ b/kernel.cpp",
        "-int step10 = 100;",
        "+int step10 = 123;",
    ]
    assert found["warnings"] == [
        "The fork of line main changed, and its revision is still 1.",
        "The set fixes changed, and its version is still 1.",
    ]
    shop.rewrite("patches/fixes/set.yaml", "version: 1", "version: 2")
    shop.rewrite("fork.yaml", "    torch: 2.4.0\n", "    torch: 2.4.0\n    revision: 2\n")
    assert shop.run("diff", "HEAD", "main")["warnings"] == []


@pytest.mark.parametrize("line", [8, 11])
def test_moved_context_is_no_change_and_a_new_base_is(shop, line):
    shop.release("2.4.1", {"kernel.cpp": "// New.\n" + changed(KERNEL, f"= {line};", "= 12345;")})
    shop.run("rebase", "--onto", "v2.4.1", "--accept-suggestions")
    assert "kernel.patch" in git(shop.root, "status", "--short")
    found = shop.run("diff", "HEAD", "main")
    assert (found["patches"], found["warnings"]) == ([], [])
    assert [each.split()[0] for each in found["base"]] == ["2.4.0", "2.4.1"]
    shop.rewrite("patches/fixes/kernel.patch", "= 100;", "= 123;")
    assert edited_lines(shop.run("diff", "HEAD", "main")["patches"][0])[2:] == [
        "-int step10 = 100;",
        "+int step10 = 123;",
    ]


def test_the_same_lines_in_another_place_are_a_change(shop):
    shop.patch("setup", {"setup.py": "rocm = True\n" + SETUP})
    assert edited_lines(shop.run("diff", "HEAD", "main")["patches"][0])[2:] == [
        "+rocm = True",
        "-rocm = True",
    ]


def test_a_patch_that_upstream_took_and_one_that_was_removed(shop):
    shop.release("2.4.1", {"setup.py": SETUP + "rocm = True\n"})
    shop.rewrite("fork.yaml", "ref: v2.4.0", "ref: v2.4.1")
    shop.rewrite("patches/fixes/set.yaml", "  - file: kernel.patch\n", "")
    taken, removed = shop.run("diff", "HEAD", "main")["patches"]
    assert (taken["change"], taken["reason"].split(":")[0], taken["diff"]) == ("dropped", "upstreamed", "")
    assert edited_lines(removed)[2:] == ["-int step10 = 100;", "+int step10 = 10;"]


def test_files_modes_and_binaries(shop):
    (shop.upstream / "setup.py").chmod(0o755)
    shop.patch("setup", {"new.bin": b"\0\1", "version.txt": None})
    diff = shop.run("diff", "HEAD", "main")["patches"][0]["diff"]
    assert "--- /dev/null\n+++ b/new.bin\nBinary files differ" in diff
    assert "new mode 100755" in diff and "-rocm = True" in diff
    assert "--- a/version.txt\n+++ /dev/null" in diff


def test_checks_known_failures_and_settings(shop):
    known = "format: 1\nfailures: [{test: ['a::b', 'a::c'], reason: Slow.}]\n"
    files = {"suites/known-failures.yaml": known, "patches/fixes/probe.hip": "int x;\n"}
    write_files(shop.root, files | {"patches/fixes/checks.yaml": CHECK.replace("= 100;", "int")})
    shop.rewrite("fork.yaml", "    torch: 2.4.0\n", "    torch: 2.4.0\n    env: {USE_RCCL: 0}\n")
    found = shop.run("diff", "HEAD", "main")
    assert [(each["name"], each["diff"]) for each in found["checks"] + found["settings"]] == [
        ("fixes/tuned", "-command: = 100;\n+command: int"),
        ("patches/fixes/probe.hip", "+int x;"),
        ("line", "+env.USE_RCCL: 0"),
    ]
    assert [each["name"] for each in found["known_failures"]] == ["a::b", "a::c"]
    shop.file("checks.yaml").unlink()
    assert "dropped check fixes/tuned" in shop.text("diff", "HEAD", "main")


def test_another_version_in_a_toolchains_lock(shop):
    root = (
        "toolchains:\n  root: {rocm: '7.2', debian: {suite: trixie, install: [], lock: root.lock}}\nlines:\n"
    )
    shop.rewrite("fork.yaml", "lines:\n", root)
    lock = f"format: 1\nsuites: {{sid: [{{name: libc6, version: 2.43-1, sha256: {'a' * 64}}}]}}\n"
    commit(shop.root, {"root.lock": lock, "fork.yaml": (shop.root / "fork.yaml").read_text()})
    shop.rewrite("root.lock", "2.43-1", "2.43-2")
    assert [(each["name"], each["diff"]) for each in shop.run("diff", "HEAD", "main")["settings"]] == [
        ("lock of root", f"-libc6 2.43-1 {'a' * 12}\n+libc6 2.43-2 {'a' * 12}")
    ]


def test_without_the_source_it_compares_the_files_and_says_so(shop):
    shop.rewrite("patches/fixes/kernel.patch", "= 100;", "= 123;")
    shop.upstream.rename(shop.upstream.with_name("gone"))
    found = shop.run("diff", "HEAD", "main")
    assert found["changed"] == ["fixes/kernel"] and "only as files" in found["notes"][0]
    shop.run("diff", "HEAD", "main", "--verify", code=4)


def test_every_line_is_landed_and_checked_for_one_comment(shop):
    shop.add_old_line()
    shop.rewrite("patches/fixes/kernel.patch", "= 100;", "= 1;  // ``` @all")
    commit(shop.root, {})
    words = ("diff", "HEAD^", "HEAD", "--all", "--verify")
    text = shop.text(*words, "--markdown", code=1)
    assert "````diff\n--- a/kernel.cpp" in text and "`main: 1 failed`" in text and "`old: 1 failed`" in text
    shop.rewrite("patches/fixes/kernel.patch", "-int step10 = 10;", "-int step10 = 99;")
    commit(shop.root, {})
    lines = shop.run(*words, code=3)["lines"]
    assert [line["warnings"][0].split(": ")[0] for line in lines] == [
        f"fixes/kernel does not land on HEAD:{name}" for name in ("main", "old")
    ]


@pytest.mark.parametrize(
    "words",
    [
        "a.whl main --compile",
        "main main --arch gfx942",
        "main main --kernel x",
        "main main --compile --max-files 0",
        "a.whl b.whl",
    ],
)
def test_bad_input(shop, words):
    assert shop.refusal("diff", *words.split())
