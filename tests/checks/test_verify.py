import textwrap
from pathlib import Path

import pytest

from tests.build.machine import Site
from tests.helpers import commit, git, write_files
from tests.maintain.shop import KERNEL, SETUP, Shop, changed, statuses


@pytest.fixture
def shop(tmp_path, monkeypatch):
    made = Shop(tmp_path)
    monkeypatch.chdir(made.root)
    return made


def declare(root, *checks):
    entries = "".join(
        f"  - {{name: c{number}, shows: It works., {each}}}\n" for number, each in enumerate(checks)
    )
    write_files(root, {"patches/fixes/checks.yaml": f"format: 1\nchecks:\n{entries}"})


def verdicts(output):
    return [(check["base"], check["fork"], check["conclusion"]) for check in output["checks"]]


TUNED = "patch: kernel, command: [grep, -q, '= 100;', kernel.cpp]"


@pytest.mark.parametrize(
    ("check", "expected", "code"),
    [
        (TUNED, ("fail", "pass", "works"), 0),
        ("command: ['true']", ("pass", "pass", "not-needed"), 0),
        ("guard: true, command: ['true']", ("pass", "pass", "kept"), 0),
        ("command: ['false']", ("fail", "fail", "failed"), 1),
        ("command: [sh, -c, 'exit 77']", ("not-run", "not-run", "not-run"), 4),
        ("command: [no-such-program]", ("not-run", "not-run", "not-run"), 4),
        ("timeout: 0.2, command: [sleep, 600]", ("not-run", "not-run", "not-run"), 4),
        ("command: [sh, -c, 'grep -q rocm setup.py || exit 2']", ("not-run", "pass", "unproven"), 0),
        ("command: [sh, -c, '! grep -q rocm setup.py || exit 2']", ("pass", "fail", "failed"), 1),
        ("script: [check.py, assertion]", ("fail", "pass", "works"), 0),
        ("script: [check.py, crash]", ("not-run", "pass", "unproven"), 0),
    ],
)
def test_what_two_answers_mean(shop, check, expected, code):
    script = """
        import sys
        if "rocm" not in open("setup.py").read():
            assert sys.argv[1] == "crash"
            raise KeyError
        """
    shop.file("check.py").write_text(textwrap.dedent(script))
    declare(shop.root, check)
    assert verdicts(shop.run("verify", code=code)) == [expected]


def test_results_are_cached_by_tree_and_check_and_status_shows_the_last(shop, tmp_path):
    def runs():
        shop.run("verify")
        return len((tmp_path / "count").read_text())

    shop.file("check.py").write_text(f"open('{tmp_path}/count', 'a').write('x')\n")
    declare(shop.root, "script: [check.py]")
    assert shop.run("status")["checks"] == {"main": "not run"}
    assert (runs(), runs()) == (2, 2)
    assert shop.run("status")["checks"] == {"main": "1 passed"}
    shop.rewrite("patches/fixes/set.yaml", "  - file: setup.patch\n", "")
    assert shop.run("status")["checks"] == {"main": "1 passed (on another fork)"}
    assert runs() == 4  # the base too, since a check can read its set.yaml
    shop.rewrite("patches/fixes/check.py", "'x')", "'y')")
    assert runs() == 6


def test_a_check_that_says_what_it_reads_outlives_other_patches(shop, tmp_path):
    def runs():
        assert verdicts(shop.run("verify")) == [("fail", "pass", "works")]
        return (tmp_path / "seen").read_text().splitlines()

    look = f"echo * $(ls $TORCHFORK_SET) >> {tmp_path}/seen; grep -q '= 100;' $0"
    declare(shop.root, f'reads: ["*.txt"], command: [sh, -c, "{look}", kernel.cpp]')
    assert runs() == ["kernel.cpp version.txt"] * 2
    shop.patch("setup", {"setup.py": SETUP + "rocm = 7\n"})
    assert len(runs()) == 2
    shop.patch("setup", {"notes/new.txt": "It fits the pattern.\n"})
    assert runs()[2:] == ["kernel.cpp notes version.txt"]
    shop.patch("kernel", {"kernel.cpp": changed(KERNEL, "= 10;", "= 101;")})
    assert verdicts(shop.run("verify", code=1)) == [("fail", "fail", "failed")]


def test_a_patch_declared_superseded_must_pass_on_the_base(shop):
    declare(shop.root, TUNED)
    shop.rewrite("patches/fixes/set.yaml", "kernel.patch\n", "kernel.patch\n    superseded: '>=2.4'\n")
    assert "upstream is said to have this fix" in shop.text("verify", code=1)
    shop.release("2.4.1", {"kernel.cpp": "int step10 = 100;\n"})
    assert verdicts(shop.run("verify", "--ref", "v2.4.1")) == [("pass", "pass", "upstream")]


def test_a_toolchain_that_is_not_there_is_no_pass(shop):
    with (shop.root / "fork.yaml").open("a") as config:
        config.write("toolchains:\n  old: {debian: {suite: stable, install: []}}\n")
    declare(shop.root, "toolchain: old, command: ['true']", TUNED)
    assert "1 passed, 1 not run" in shop.text("verify", "--no-provision")


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("patch: kernal, command: [x]", "Did you mean 'kernel'"),
        ("script: [gone.py]", "needs gone.py"),
        ("compile: {source: a.cpp, look_at: isa}", "could not fail"),
        ("compile: {source: a.cpp, look_at: isa, has: ['(']}", "not a regular expression"),
        ("toolchain: gone, command: [x]", "unknown toolchain"),
    ],
)
def test_a_bad_check_is_refused(shop, check, said):
    declare(shop.root, check)
    assert said in shop.refusal("verify")


def test_a_failed_check_turns_a_resolution_into_a_conflict(shop):
    declare(
        shop.root,
        "patch: kernel, command: [sh, -c, \"grep -q '= 100;' kernel.cpp && ! grep -q 7777 kernel.cpp\"]",
    )
    shop.release("2.4.1", {"kernel.cpp": changed(KERNEL, "= 11;", "= 7777;")})
    before = shop.snapshot()
    assert statuses(shop.run("rebase", "--onto", "v2.4.1", "--dry-run", code=3))["kernel"] == "conflict"
    stopped = shop.run("rebase", "--onto", "v2.4.1", "--accept-suggestions", code=3)
    assert statuses(stopped)["kernel"] == "conflict"
    assert "check fixes/c0 fails after it was resolved" in stopped["results"][0]["patches"][0]["reason"]
    assert shop.snapshot() == before
    assert "Not resolved yet" in shop.refusal("rebase", "--continue", code=3)
    shop.rewrite("work/rebase/kernel.cpp", "7777", "7")
    shop.run("rebase", "--continue")
    assert verdicts(shop.run("verify")) == [("fail", "pass", "works")]


def test_pick_into_stores_nothing_when_a_check_fails_on_the_resolution(shop):
    declare(shop.root, "guard: true, command: [sh, -c, '! grep -q 7777 kernel.cpp']")
    bad = commit(shop.upstream, {"kernel.cpp": changed(KERNEL, "= 11;", "= 7777;")}, "Bad")
    git(shop.upstream, "reset", "-q", "--hard", "HEAD^")
    good = commit(shop.upstream, {"kernel.cpp": changed(KERNEL, "= 11;", "= 8;")}, "Good")
    before = shop.snapshot()
    options = ("--repo", shop.upstream, "--into", "fixes", "--accept-suggestions")
    [patch] = shop.run("pick", bad, *options, code=3)["results"][0]["patches"]
    assert (patch["status"], shop.snapshot()) == ("conflict", before)
    [patch] = shop.run("pick", good, *options)["results"][0]["patches"]
    assert patch["status"] == "resolved"


def test_checks_of_compiled_code(tmp_path):
    site = Site(tmp_path)
    loop = "__attribute__((global)) void spin(volatile float *v) "
    loop += "{ for (int i = 0; i < 9; i += STEP - 1) v[i] = 1; }"
    write_files(site.root, {"patches/fixes/probe.hip": f'#include "aten/hip/kernel.hip"\n{loop}\n'})
    site.patch("step", "aten/cuda/step.h", "STEP 1", "STEP 2\nextern int marker;\nint marker;")
    gpu = "probe: probe.hip, archs: [gfx90a, gfx1030]"
    declare(
        site.root,
        f"compile: {{{gpu}, look_at: ir, function: spin, loops_end: true}}",
        f"compile: {{{gpu}, look_at: isa, function: hip_kernel, has: ['v_add_f32.* 2.0'], lacks: [' 1.0']}}",
        "compile: {source: aten/hip/kernel.hip, look_at: symbols, has: ['B marker']}",
        f"compile: {{{gpu}, look_at: isa, function: renamed, lacks: [anything]}}",
        "compile: {source: aten/hip/kernel.hip, flags: [-Dmarker=1], look_at: symbols, has: [step]}",
    )
    output = site.run("verify", code=1).json
    assert [conclusion for _, _, conclusion in verdicts(output)] == ["works"] * 3 + ["not-run", "failed"]
    assert "ends with: br label" in output["checks"][0]["evidence"]["base"]
    assert "error:" in output["checks"][4]["evidence"]["fork"]


def test_a_check_compiles_again_only_when_what_it_includes_has_changed(tmp_path):
    site, compiles = Site(tmp_path), tmp_path / "compiles"
    (tmp_path / "trap").write_text(f'case "$*" in *" -E "*) ;; *kernel.hip*) echo >> {compiles};; esac\n')
    declare(site.root, "compile: {source: aten/hip/kernel.hip, look_at: symbols, lacks: ['B marker']}")

    def after_patching(path, old, new, code=0):
        site.patch(Path(path).stem, path, old, new)
        site.run("verify", code=code)
        return len(compiles.read_text())

    assert after_patching("other.cpp", "other", "another") == 2
    assert after_patching("torch/__init__.py", "ctypes", "os") == 2
    assert after_patching("aten/cuda/step.h", "STEP 1", "STEP 1\nint marker;", code=1) == 3


def test_a_verdict_counts_only_for_the_files_that_the_check_could_read(shop):
    write_files(shop.root, {"patches/common/wanted": "rocm", "outside/linked": "True"})
    shop.file("linked").symlink_to("../../outside/linked")
    test = 'grep "$(cat $TORCHFORK_SET/../common/wanted)" setup.py | grep -qf $TORCHFORK_SET/linked'
    declare(shop.root, f"command: [sh, -c, '{test}']")
    for path, content in {"patches/common/wanted": "rocm", "outside/linked": "True"}.items():
        assert verdicts(shop.run("verify")) == [("fail", "pass", "works")]
        write_files(shop.root, {path: "absent"})
        assert verdicts(shop.run("verify", code=1)) == [("fail", "fail", "failed")]
        write_files(shop.root, {path: content})


@pytest.mark.parametrize(
    "death", ["kill -9 $$", "echo clang: error: unable to execute command: Killed; exit 1"]
)
def test_a_check_that_is_killed_on_the_fork_gives_no_verdict(shop, tmp_path, death):
    (tmp_path / "short").touch()
    shop.file("check.sh").write_text(
        f"grep -q rocm setup.py || exit 1; [ ! -e {tmp_path}/short ] || {{ {death}; }}"
    )
    declare(shop.root, "command: [sh, -c, '. $TORCHFORK_SET/check.sh']")
    assert verdicts(shop.run("verify", code=4)) == [("fail", "not-run", "not-run")]
    (tmp_path / "short").unlink()
    assert verdicts(shop.run("verify")) == [("fail", "pass", "works")]
