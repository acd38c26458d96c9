"""What a stop offers, and the ways to take a choice: by its name, by a command, by a check or by history."""

from pathlib import Path

import pytest

from tests.helpers import commit, git, show, write_files
from tests.maintain.shop import KERNEL, SETUP, changed, statuses

SAME_LINE, NEXT_LINE = changed(KERNEL, "= 10;", "= 77;"), changed(KERNEL, "= 11;", "= 110;")
BOTH = changed(NEXT_LINE, "= 10;", "= 100;")


def choices(output, path="kernel.cpp"):
    [result] = output["results"]
    return {each["name"]: show(result["repo"], each["commit"], path).decode() for each in result["choices"]}


def rebase(shop, files, *options, code=3):
    shop.release("2.5.0", files)
    return shop.run("rebase", "--onto", "v2.5.0", *options, code=code)


def test_each_choice_is_a_commit_and_the_one_taken_is_recorded(shop):
    offered = choices(rebase(shop, {"kernel.cpp": SAME_LINE}))
    assert offered == {"patch-side": changed(KERNEL, "= 10;", "= 100;"), "upstream-side": SAME_LINE}
    assert "Take one of: patch-side" in shop.refusal("rebase", "--take", "merged")
    assert statuses(shop.run("rebase", "--continue", "--take", "patch-side"))["kernel"] == "resolved"
    assert shop.code("kernel.cpp") == offered["patch-side"]
    assert len(list(Path("patches/resolutions").iterdir())) == 1


def test_taking_a_choice_never_undoes_edits_in_the_work_tree(shop):
    rebase(shop, {"kernel.cpp": SAME_LINE})
    write_files("work/rebase", {"kernel.cpp": "int mine;\n"})
    assert "would undo your edits" in shop.refusal("rebase", "--take", "patch-side")
    assert Path("work/rebase/kernel.cpp").read_text() == "int mine;\n"


@pytest.mark.parametrize(
    "options", [["--accept-suggestions"], ["--try", "true"], ["--try", "grep -q '= 100;' kernel.cpp"]]
)
def test_upstreams_change_is_never_dropped_unattended(shop, options):
    assert statuses(rebase(shop, {"kernel.cpp": SAME_LINE}, *options))["kernel"] == "conflict"


@pytest.mark.parametrize("last", ["cuda", "rocm"])
def test_a_command_finds_the_order_that_works(shop, last):
    output = rebase(
        shop, {"setup.py": SETUP + "cuda = True\n"}, "--try", f"tail -1 setup.py | grep {last}", code=0
    )
    assert shop.code("setup.py").splitlines()[-1] == f"{last} = True" and "cuda" in shop.code("setup.py")
    assert "passes with it" in output["results"][0]["patches"][1]["evidence"]


@pytest.mark.parametrize(("command", "code"), [("true", 3), ("grep -q '= 200;' kernel.cpp", 0)])
def test_a_part_of_the_patch_is_dropped_only_for_a_command_that_needs_the_rest(shop, command, code):
    shop.patch("kernel", {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;", "= 20;", "= 200;")})
    shop.rewrite("fork.yaml", "    source:", f'    try: "{command}"\n    source:')
    output = rebase(shop, {"kernel.cpp": changed(KERNEL, "int step10 = 10;\n", "")}, code=code)
    assert output["results"][0]["patches"][0]["choice"] == ("" if code else "without-absent")


def test_a_command_that_cannot_start_is_no_verdict(shop):
    shop.release("2.5.0", {"kernel.cpp": NEXT_LINE})
    assert "full paths" in shop.refusal("rebase", "--onto", "v2.5.0", "--try", "./no-such-test")


@pytest.mark.parametrize(("wanted", "code"), [("= 100;", 0), ("= 110;", 3), ("= 999;", 3)])
def test_a_check_lands_a_choice_only_if_it_turns_from_failing_to_passing(shop, wanted, code):
    check = f"{{name: tuned, patch: kernel, shows: It is., command: [grep, -q, '{wanted}', kernel.cpp]}}"
    shop.file("checks.yaml").write_text(f"format: 1\nchecks: [{check}]\n")
    [patch, _] = rebase(shop, {"kernel.cpp": NEXT_LINE}, code=code)["results"][0]["patches"]
    assert code or (shop.code("kernel.cpp"), patch["step"]) == (BOTH, "evidence")
    assert ("check fixes/tuned fails without it" in patch["evidence"]) == (code == 0)


@pytest.mark.parametrize("known_by", ["its lines", "its pull request"])
def test_a_patch_in_upstreams_history_is_retired_with_the_reason(shop, known_by):
    if known_by == "its lines":
        taken = commit(shop.upstream, {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;")}, "Tune it")
    else:
        address = "https://example.invalid/pytorch/pytorch/pull/7"
        shop.rewrite("patches/fixes/set.yaml", "kernel.patch", f"kernel.patch\n    origin: {address}")
        taken = commit(
            shop.upstream, {"kernel.cpp": NEXT_LINE}, f"Tune it\n\nPull Request resolved: {address}"
        )
    assert next(iter(choices(rebase(shop, {"kernel.cpp": SAME_LINE})))) == "upstream-has-it"
    shop.run("rebase", "--take", "upstream-has-it")
    assert (
        shop.entries()[0].items() >= {"superseded": ">=2.5", "superseded_by": f"{taken[:12]} Tune it"}.items()
    )


def test_a_patch_that_upstream_took_and_reverted_is_not_offered_for_retirement(shop):
    commit(shop.upstream, {"kernel.cpp": changed(KERNEL, "= 10;", "= 100;")}, "Tune it")
    git(shop.upstream, "revert", "--no-edit", "HEAD")
    assert "upstream-has-it" not in choices(rebase(shop, {"kernel.cpp": SAME_LINE}))


def test_the_work_tree_serves_merge_tools_and_blame_and_shows_the_message(shop):
    commit(shop.upstream, {"kernel.cpp": SAME_LINE}, "Retune")
    shop.release("2.5.0", {})
    assert "| [ROCm] Tune the kernel" in shop.text("rebase", "--onto", "v2.5.0", code=3)
    assert [row.split()[2] for row in git("work/rebase", "ls-files", "-u").splitlines()] == ["1", "2", "3"]
    assert "summary Retune" in git(
        "work/rebase", "blame", "--porcelain", "-L10,10", "HEAD", "--", "kernel.cpp"
    )


def test_an_imported_conflict_has_three_stages_and_its_markers_enclose_upstreams_lines(shop, tmp_path):
    hunk = " option4 = 4\n-option5 = 55\n+option5 = 555\n option6 = 6\n"
    (tmp_path / "a.patch").write_text(f"--- a/setup.py\n+++ b/setup.py\n@@ -4,3 +4,3 @@\n{hunk}")
    shop.run("apply", tmp_path / "a.patch", "--into", "imported", code=3)
    lines = [git("work/rebase", "show", f":{stage}:setup.py").splitlines()[4] for stage in "123"]
    assert lines == ["option5 = 55", "option5 = 5", "option5 = 555"]
    assert "<<<<<<< upstream\noption5 = 5\n|||||||" in Path("work/rebase/setup.py").read_text()

    write_files("work/rebase", {"setup.py": "option5 = max(1, 555\n"})
    assert "setup.py was sound" in shop.refusal("apply", "--continue", code=3)


def test_one_step_can_be_taken_back(shop):
    rebase(shop, {"kernel.cpp": SAME_LINE, "setup.py": SETUP + "cuda = True\n"})
    assert "No stop has been decided" in shop.refusal("rebase", "--back")
    assert statuses(shop.run("rebase", "--take", "patch-side", code=3))["setup"] == "conflict"
    assert statuses(shop.run("rebase", "--back", code=3))["kernel"] == "conflict"
    shop.run("rebase", "--skip", code=3)
    assert statuses(shop.run("rebase", "--take", "upstream-first")) == {
        "kernel": "skipped",
        "setup": "resolved",
    }


def test_a_preview_has_a_line_for_each_patch(shop):
    shop.release("2.5.0", {"kernel.cpp": SAME_LINE})
    brief = shop.text("status", "--onto", "v2.5.0").splitlines()
    assert brief[:2] == [
        "conflict   fixes/kernel: kernel.cpp; first choice: patch-side",
        "applied    fixes/setup",
    ]
    assert "<<<<<<<" in shop.text("status", "--onto", "v2.5.0", "--details")


def test_a_line_that_is_named_like_upstreams_branch_moves_to_that_branch(shop):
    tip = commit(shop.upstream, {"new.txt": "new\n"})
    shop.run("rebase", "--onto", "main")
    assert shop.line()["source"]["ref"] == tip


def test_a_fork_that_relied_on_a_guess_names_the_command_that_refreshes_it(shop):
    hunk = " option3 = 3  # three\n option4 = 4\n-option5 = 5\n+option5 = 55\n option6 = 6\n"
    shop.file("setup.patch").write_text(f"--- a/setup.py\n+++ b/setup.py\n@@ -3,4 +3,4 @@\n{hunk}")
    assert "`torchfork rebase --line main`" in shop.text("fork", code=3)
    shop.run("rebase", "--line", "main")
    assert "option5 = 55\n" in shop.code("setup.py")
