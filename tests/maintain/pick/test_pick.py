import subprocess

import pytest

from tests.helpers import git, show, torchfork
from tests.maintain.pick.world import FILE, statuses


def test_author_and_message_are_kept_and_the_origin_is_added(clone, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Zoë Author")
    monkeypatch.setenv("GIT_AUTHOR_DATE", "1700000000 +0530")
    fix = clone.edit("main", "Fix it\n\n# Why\nBecause.", v5="fixed")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Someone Else")
    before = clone.git("for-each-ref")
    ran = torchfork("pick", fix, "--onto", "release/2.1", "--json", cwd=clone.path)
    made = ran.json["results"][0]["commit"]
    assert clone.git("log", "-1", "--format=%an %ad %P|%B", "--date=raw", made) == (
        f"Zoë Author 1700000000 +0530 {clone.root}|"
        f"Fix it\n\n# Why\nBecause.\n\n(cherry picked from commit {fix})"
    )
    assert (ran.code, clone.git("for-each-ref"), clone.git("status", "--porcelain")) == (0, before, "")


@pytest.mark.parametrize(
    "message", ["Subject", "Fix: one line", "Subject\n\nText.\n\nSigned-off-by: A <a@b.c>"]
)
def test_the_message_is_the_one_git_would_write(clone, pick, message):
    fix = clone.edit("main", message, v5="fixed")
    made = pick(fix, "--onto", "release/2.1").json["results"][0]["commit"]
    clone.git("switch", "-q", "release/2.1")
    clone.git("cherry-pick", "-x", fix)
    assert clone.git("log", "-1", "--format=%B", made) == clone.git("log", "-1", "--format=%B")


def test_release_only_edits_survive_or_the_pick_stops(clone, pick):
    clone.edit("release/2.1", v6="release_only", v30="release_only")
    clone.edit("release/2.14", v5="release_only")
    ran = pick(
        clone.edit("main", v5="fixed"), "--accept-suggestions", "--onto", "release/2.1", "release/2.14"
    )
    beside, same_line = ran.json["results"]
    merged = clone.values(beside["commit"])
    assert (merged["v5"], merged["v6"], merged["v30"]) == ("fixed", "release_only", "release_only")
    assert (ran.code, same_line["commit"], statuses(same_line)) == (3, None, ["conflict"])


def test_conflict_markers_are_never_committed(clone, pick):
    clone.edit("release/2.1", v5="release_only")
    ran = pick(clone.edit("main", v5="fixed"), "--onto", "release/2.1", "--branch", "result")
    assert (ran.code, clone.git("branch", "--list", "result")) == (3, "")
    assert "<<<<<<<" not in subprocess.check_output(
        ["git", "-C", clone.path, "cat-file", "--batch-all-objects", "--batch"]
    ).decode("latin-1")


def test_a_commit_that_holds_markers_is_not_carried_over(clone, pick):
    careless = clone.commit("main", {"new.py": "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> topic\n"})
    ran = pick(careless, "--onto", "release/2.1")
    assert (ran.code, ran.json["results"][0]["commit"]) == (3, None)


def test_a_resolution_shows_how_the_port_differs_and_brings_no_stray_line(clone, pick):
    clone.edit("main", v6="main_only")
    [result] = pick(clone.edit("main", v5="fixed"), "--take", "merged", "--onto", "release/2.1").json[
        "results"
    ]
    assert statuses(result) == ["resolved"]
    assert clone.values(result["commit"]) == clone.values("release/2.1") | {"v5": "fixed"}
    [difference] = result["patches"][0]["differences"]
    assert "main_only" in difference["original"] and "main_only" not in difference["landed"]


def test_an_empty_pick_is_upstreamed(clone, pick):
    same = clone.edit("release/2.1", "The same fix, made by hand", v5="fixed")
    ran = pick(clone.edit("main", v5="fixed"), clone.commit("main", {}, "Empty"), "--onto", "release/2.1")
    [result] = ran.json["results"]
    assert (ran.code, result["commit"], statuses(result)[0]) == (0, same, "upstreamed")


def test_a_repeat_is_harmless_even_after_the_target_moved_on(clone, pick):
    first, second = clone.edit("main", v5="half"), clone.edit("main", v5="whole")
    assert pick(first, second, "--onto", "release/2.1", "--branch", "{target}").code == 0
    tip = clone.edit("release/2.1", v5="adapted")
    ran = pick(f"{clone.root}..main", "--onto", "release/2.1", "--branch", "{target}")
    [result] = ran.json["results"]
    assert (ran.code, result["commit"], statuses(result)) == (0, tip, ["upstreamed", "upstreamed"])
    assert result["patches"][1]["upstream_commits"][0]["id"] == clone.git("rev-parse", "release/2.1~1")


def test_a_commit_that_the_target_has_built_on_is_upstreamed(clone, pick):
    fix = clone.edit("release/2.1", "Fix it", v5="fixed")
    tip = clone.edit("release/2.1", "Fix it", v5="adapted")
    [result] = pick(fix, "--onto", "release/2.1").json["results"]
    assert (result["commit"], result["patches"][0]["upstream_commits"][0]["id"]) == (tip, fix)


def test_what_the_source_branch_has_picked_is_not_taken_for_the_targets(clone, pick):
    fix = clone.edit("main", "Fix it", v5="fixed")
    note = clone.edit("main", f"More\n\n(cherry picked from commit {fix})", v30="more")
    assert statuses(pick(fix, note, "--onto", "release/2.1").json["results"][0]) == ["applied", "applied"]


def test_a_stop_names_only_commits_that_changed_the_file_in_dispute(clone, pick):
    clone.commit("main", {"other.py": "v5 = 5\n"})
    clone.git("branch", "-f", "release/2.1", "main")
    cause = clone.commit("release/2.1", {"other.py": "v5 = release_only\n"})
    clone.edit("release/2.1", v30="release_only")
    clone.commit("release/2.1", {FILE: clone.git("show", f"release/2.1:{FILE}") + "\nv5 = release_only\n"})
    edited = clone.git("show", f"main:{FILE}").replace("v12 = 12", "v12 = fixed") + "\n"
    fix = clone.commit("main", {"other.py": "v5 = fixed\n", FILE: edited})
    [patch] = pick(fix, "--onto", "release/2.1").json["results"][0]["patches"]
    assert [each["id"] for each in patch["upstream_commits"]] == [cause]


def test_a_repeat_of_a_change_and_its_undoing_adds_nothing(clone, pick):
    commits = clone.edit("main", v5="trial"), clone.edit("main", v5="5")
    tip = pick(*commits, "--onto", "release/2.1", "--branch", "{target}").json["results"][0]["commit"]
    assert pick(*commits, "--onto", "release/2.1").json["results"][0]["commit"] == tip


def test_a_commit_from_before_the_branch_point_is_upstreamed(clone, pick):
    old = clone.edit("main", v5="old")
    clone.edit("main", v5="newer")
    assert statuses(pick(old, "--onto", "main").json["results"][0]) == ["upstreamed"]


def test_a_pick_that_the_target_undid_is_picked_again(clone, pick):
    fix = clone.edit("main", "Fix", v5="fixed")
    copy = pick(fix, "--onto", "release/2.1", "--branch", "{target}").json["results"][0]["commit"]
    clone.edit("release/2.1", "Undo it without saying so", v5="5")
    [result] = pick(fix, "--onto", "release/2.1").json["results"]
    assert statuses(result) == ["applied"] and copy[:12] in result["warnings"][0]
    clone.edit("release/2.1", f'Revert "Fix"\n\nThis reverts commit {copy}.', v5="other")
    assert statuses(pick(fix, "--onto", "release/2.1").json["results"][0]) == ["conflict"]


def test_a_failed_target_does_not_spoil_later_ones(clone, pick):
    clone.edit("release/2.1", v5="release_only")
    fix = clone.edit("main", v5="fixed")
    ran = pick(fix, "--onto", "release/2.1", "nowhere", "--onto", "release/2.14", "--branch", "fix/{target}")
    stopped, missing, done = ran.json["results"]
    assert (ran.code, stopped["commit"], missing["commit"]) == (3, None, None)
    assert "no branch 'nowhere'" in missing["error"]["message"]
    assert clone.git("rev-parse", "fix/release/2.14", "fix/release/2.14^").split() == [
        done["commit"],
        clone.root,
    ]


def test_a_version_matches_only_itself(clone, pick):
    fix = clone.edit("main", v5="fixed")
    assert [result["target"] for result in pick(fix, "--onto", "2.1", "v2.14").json["results"]] == [
        "release/2.1",
        "release/2.14",
    ]
    clone.git("branch", "-m", "release/2.1", "release/2.10")
    assert pick(fix, "--onto", "2.1").code == 2
    clone.git("branch", "maintenance/2.14.x")
    assert "could mean" in pick(fix, "--onto", "2.14").json["results"][0]["error"]["message"]


def test_a_branch_that_only_the_remote_has_is_a_target(hosted, pick):
    hosted.git("branch", "-D", "release/2.1")
    assert (
        pick(hosted.edit("main", v5="fixed"), "--onto", "release/2.1").json["results"][0]["base"]
        == hosted.root
    )


def test_the_printed_commands_reproduce_the_conflict(clone, run):
    clone.edit("release/2.1", v5="release_only")
    ran = run("pick", clone.edit("main", v5="fixed"), "--repo", clone.path, "--onto", "release/2.1")
    assert FILE in ran.stdout
    subprocess.run(["sh", "-c", ran.stdout.split("by hand:")[1]], cwd=clone.path, capture_output=True)
    assert clone.git("status", "--porcelain") == f"UU {FILE}"


def test_a_range_leaves_out_merges_and_a_named_merge_needs_a_mainline(clone, pick):
    clone.edit("topic", v5="topic")
    clone.edit("main", v20="main")
    clone.git("merge", "-q", "--no-edit", "topic")
    assert statuses(pick(f"{clone.root}..", "--onto", "release/2.1").json["results"][0]) == ["applied"] * 2
    assert "--mainline" in pick("main", "--onto", "release/2.1").json["error"]["next_step"]
    made = pick("main", "--mainline", "1", "--onto", "release/2.1").json["results"][0]["commit"]
    assert clone.values(made) == clone.values(clone.root) | {"v5": "topic"}


def test_a_range_does_not_lose_an_edit_made_in_a_merge(clone, pick):
    clone.edit("topic", v5="topic")
    clone.git("merge", "-q", "--no-commit", "--no-ff", "topic")
    clone.commit("main", {"extra.txt": "only in the merge\n"}, "Merge")
    [result] = pick(f"{clone.root}..main", "--onto", "release/2.1").json["results"]
    assert clone.values(result["commit"])["v5"] == "topic"
    assert clone.git("show", f"{result['commit']}:extra.txt") == "only in the merge"
    assert clone.git("rev-parse", "main") in clone.git("log", "-1", "--format=%B", result["commit"])


def test_a_bare_repository_without_refs_works(clone, run, tmp_path):
    fix = clone.edit("main", v5="fixed")
    git(tmp_path, "init", "-q", "--bare", "bare")
    (tmp_path / "bare/objects/info/alternates").write_text(f"{clone.path}/.git/objects\n")
    made = run("pick", fix, "--repo", "bare", "--onto", clone.root, "--json").json["results"][0]["commit"]
    assert show(tmp_path / "bare", made, FILE) == show(clone.path, fix, FILE)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--onto main", "what to pick"),
        ("main --pr 1 --onto main", "what to pick"),
        ("main", "where to pick"),
        ("nothing --onto main", "no commit 'nothing'"),
        ("main..main --onto main", "holds no commit"),
        ("main...main --onto main", "both sides"),
        ("main --onto 2.1 2.14 --branch one", "several targets"),
        ("main --onto 2.1 --push", "unknown remote"),
        ("main --into set --push", "does not go with"),
        ("main --onto 2.1 --search-seconds nan", "0 or more"),
        ("--pr zero --onto 2.1", "no pull request"),
    ],
)
def test_bad_input_is_named(pick, words, message):
    ran = pick(*words.split())
    assert ran.code == 2 and message in ran.json["error"]["message"]
