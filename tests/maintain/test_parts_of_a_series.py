"""Switching patches off, and the commands that look at a series."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.helpers import command_line, commit, git, torchfork, write_files
from tests.maintain.shop import KERNEL, SETUP, statuses

HIPIFY = {"tools/amd_build/build_amd.py": 'open("hip.txt", "w").write("made\\n")\n'}


def add_patches(shop, contents):
    for name, text in contents.items():
        shop.patch(name, {f"{name}.txt": text})
        shop.file("set.yaml").write_text(f"{shop.file('set.yaml').read_text()}  - file: {name}.patch\n")


def test_a_disabled_patch_is_skipped_and_status_gives_the_reason(shop):
    shop.rewrite("patches/fixes/set.yaml", "kernel.patch", "kernel.patch\n    disabled: hangs on gfx1100")
    assert shop.code("kernel.cpp") == KERNEL
    assert "fixes/kernel on line main is disabled: hangs on gfx1100" in shop.text("status")
    shop.rewrite("patches/fixes/set.yaml", "hangs on gfx1100", "false")
    assert "takes the reason" in shop.refusal("fork")


def test_a_drop_with_a_reason_keeps_the_file_and_spares_other_lines(shop):
    shop.add_old_line()
    git(shop.edit(), "reset", "-q", "--hard", "HEAD^")
    shop.run("export", "--drop", "fixes/setup", "--reason", "breaks Windows")
    assert shop.code("setup.py") == SETUP != shop.code("setup.py", "old")
    assert "fixes/setup on line main is disabled: breaks Windows" in shop.text("status")


@pytest.mark.parametrize(
    ("words", "landed"),
    [
        (["--without", "fixes/kernel"], ["setup", "third"]),
        (["--until", "fixes/setup"], ["kernel", "setup"]),
        (["--until", "fixes/setup", "--without", "fixes/kernel"], ["setup"]),
        (["--without", "fixes"], []),
    ],
)
def test_a_part_of_the_series(shop, words, landed):
    add_patches(shop, {"third": "text"})
    whole = shop.fork()
    assert [
        name for name, status in statuses(shop.run("fork", *words)).items() if status == "applied"
    ] == landed
    assert git(whole["repo"], "rev-parse", "fork/main") == whole["commit"]
    assert "never published" in shop.refusal("fork", *words, "--push", shop.upstream)


def test_a_misspelt_part(shop):
    assert "Did you mean 'fixes/kernel'" in shop.refusal("fork", "--without", "fixes/kernl")


@pytest.mark.parametrize(
    ("script", "suspects", "code"),
    [
        ("! grep -qs bad *.txt", ["fixes/p3"], 0),
        ("! grep -q 100 kernel.cpp", ["fixes/kernel"], 0),
        ("! test -e p4.txt", ["fixes/p4"], 0),
        ("test -e p2.txt -a ! -e p3.txt && exit 125; ! grep -qs bad *.txt", ["fixes/p2", "fixes/p3"], 1),
        ("true", [], 1),
        ("false", [], 1),
    ],
)
def test_bisect_with_a_command(shop, script, suspects, code):
    add_patches(shop, {f"p{n}": "bad" if n == 3 else "good" for n in range(5)})
    found = torchfork("bisect", "--json", "--", "sh", "-c", script)
    assert (found.code, found.json["suspects"]) == (code, suspects)
    assert found.json["patch"] == (suspects[0] if code == 0 else None)


def test_bisect_with_a_check_starts_after_its_own_patch(shop):
    add_patches(shop, {"p0": "good", "p1": "bad", "p2": "good"})
    command = "[sh, -c, 'grep -q 100 kernel.cpp && ! grep -qs bad *.txt']"
    shop.file("checks.yaml").write_text(
        f"format: 1\nchecks: [{{name: c, patch: kernel, shows: It., command: {command}}}]"
    )
    assert shop.run("bisect", "--check", "fixes/c")["patch"] == "fixes/p1"


def test_diff_between_lines_and_commits(shop):
    shop.add_old_line()
    add_patches(shop, {"gone": "text"})
    commit(shop.root, {})
    shop.rewrite("patches/fixes/set.yaml", "gone.patch", "gone.patch\n    torch: '<2.4'")
    add_patches(shop, {"new": "text"})
    shop.patch("setup", {"setup.py": SETUP + "rocm = 7\n"})
    found = shop.run("diff", "HEAD", "main")
    assert (found["added"], found["dropped"]) == (["fixes/new"], ["fixes/gone"])
    assert found["changed"] == ["fixes/setup"]
    assert shop.run("diff", "HEAD:old", "old")["dropped"] == []
    assert "dropped fixes/gone (skipped: only for torch <2.4)" in shop.text("diff", "old", "main")
    assert "no wheel, line or commit" in shop.refusal("diff", "mian", "main")


def test_prune_lists_first_and_keeps_what_is_disabled_or_checked(shop):
    add_patches(shop, dict.fromkeys(("old", "taken", "off", "checked"), "text"))
    notes = {
        "old": "torch: '<2'",
        "taken": "superseded: '>=2'",
        "off": "disabled: why",
        "checked": "torch: '<2'",
    }
    for name, note in notes.items():
        shop.rewrite("patches/fixes/set.yaml", f"{name}.patch", f"{name}.patch\n    {note}")
    shop.file("checks.yaml").write_text(
        "format: 1\nchecks: [{name: c, patch: checked, shows: It., command: [ls]}]"
    )
    shop.patch("stray", {"stray.txt": "text"})
    before, fork = shop.snapshot(), shop.fork()["commit"]
    assert sorted(Path(path).stem for path in shop.run("prune")["unused"]) == ["old", "stray", "taken"]
    assert shop.snapshot() == before
    shop.run("prune", "--delete")
    assert sorted(file.stem for file in shop.root.glob("patches/*/*.patch")) == [
        "checked",
        "kernel",
        "off",
        "setup",
    ]
    assert (shop.fork()["commit"], shop.run("prune")["unused"]) == (fork, {})


def test_format_patch_gives_what_git_am_takes_on_upstreams_own_code(shop):
    shop.run("format-patch", "fixes/setup", "--output", "out.mbox")
    assert "torchfork" not in Path("out.mbox").read_text().lower()
    git(shop.upstream, "am", "-q", shop.root / "out.mbox")
    assert git(shop.upstream, "show", "--format=%s", "--name-only").split("\n\n") == [
        "Build for ROCm",
        "setup.py",
    ]


def test_patches_after_hipify_are_named_as_left_out_or_included(shop):
    shop.release("2.4.1", HIPIFY)
    shop.rewrite("fork.yaml", "v2.4.0", "v2.4.1")
    commit(shop.edit("--after-hipify"), {"hip.txt": "patched\n"}, "Late")
    shop.run("export", "--after-hipify", "--into", "late")
    assert "leaves out late/late" in torchfork("fork", "--checkout", "plain").stderr
    shop.run("fork", "--hipified", "--checkout", "whole", "--push", shop.upstream)
    assert (
        Path("whole/hip.txt").read_text()
        == git(shop.upstream, "show", "fork/main-hipified:hip.txt") + "\n"
        == "patched\n"
    )


@pytest.mark.parametrize("value", ["!=2.4.0", ">=2.4", ">2", "!= 2.4", ">=2.4,<2.8  # why"])
def test_an_unquoted_range_is_refused_with_that_cause(shop, value):
    shop.rewrite("patches/fixes/set.yaml", "kernel.patch", f"kernel.patch\n    torch: {value}")
    assert f'Put the range in quotes: "{value.partition("  #")[0]}"' in shop.refusal("fork")


@pytest.mark.parametrize(
    "text", ["suites: " + "[" * 2000 + "]" * 2000, "#" * 3_000_000], ids=["deep", "large"]
)
def test_a_file_past_a_limit(shop, text):
    write_files(shop.root, {"fork.yaml": Path("fork.yaml").read_text() + text})
    assert "the limit" in shop.refusal("status")


@pytest.mark.parametrize(("place", "code"), [("closed", 0), ("/dev/full", 4)])
def test_output_that_cannot_be_written(shop, place, code):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing if place == "closed" else place, "w") as output:
        done = subprocess.run(command_line("status"), stdout=output, stderr=subprocess.PIPE, text=True)
    assert done.returncode == code
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
