import itertools

from tests.helpers import show
from tests.maintain.pick.world import FILE, statuses


def named(result):
    return [commit["id"] for commit in result["prerequisites"]["commits"]]


def search(pick, *arguments):
    """With time to spare, so that a busy machine gives the same answer."""
    return pick(*arguments, "--onto", "release/2.1", "--search-seconds", "600")


def test_only_the_commits_that_matter_are_named_and_picked_first(clone, pick):
    first = clone.edit("main", v5="one")
    clone.edit("main", v30="unrelated")
    second = clone.edit("main", v5="two")
    clone.commit("main", {"other.txt": "unrelated\n"})
    fix = clone.edit("main", v5="three")
    ran = search(pick, fix)
    [result] = ran.json["results"]
    assert (ran.code, named(result), result["prerequisites"]["exhaustive"]) == (3, [first, second], True)

    [result] = search(pick, fix, "--with-prerequisites").json["results"]
    assert statuses(result) == ["applied"] * 3
    assert clone.values(result["commit"]) == clone.values(clone.root) | {"v5": "three"}
    assert f"(cherry picked from commit {first})" in clone.git("log", "-1", f"{result['commit']}~2")


def test_a_prerequisite_has_prerequisites_in_other_files(clone, pick):
    helper = clone.commit("main", {"helper.py": "x = 1\n"})
    text = show(clone.path, "main", FILE).decode().replace("v5 = 5", "v5 = one")
    both = clone.commit("main", {"helper.py": "x = 2\n", FILE: text})
    assert named(search(pick, clone.edit("main", v5="two")).json["results"][0]) == [helper, both]


def test_a_detour_that_was_undone_is_left_out(clone, pick):
    needed = clone.edit("main", v5="one", v10="one")
    other = clone.edit("main", v20="one")
    for value in ("trial", "another", "one"):
        clone.edit("main", v5=value)
    assert named(search(pick, clone.edit("main", v5="two", v20="two")).json["results"][0]) == [needed, other]


def test_a_commit_missing_between_two_picks_goes_between_them(clone, pick):
    first, missing, last = (clone.edit("main", v5=value) for value in ("one", "two", "three"))
    [result] = search(pick, first, last, "--with-prerequisites").json["results"]
    assert [patch["name"][:12] for patch in result["patches"]] == [first[:12], missing[:12], last[:12]]


def test_a_rename_and_rewrite_is_found(clone, pick):
    moved = clone.commit("main", {FILE: None, "moved.py": "x = 1\n"})
    assert named(search(pick, clone.commit("main", {"moved.py": "x = 2\n"})).json["results"][0]) == [moved]


def test_what_the_target_has_already_picked_is_not_asked_for(clone, pick):
    first, second, last = (clone.edit("main", v5=value) for value in ("one", "two", "three"))
    pick(first, "--onto", "release/2.1", "--branch", "{target}")
    assert named(search(pick, last).json["results"][0]) == [second]


def test_a_release_only_edit_has_no_prerequisite(clone, pick):
    clone.edit("release/2.1", v5="release_only")
    clone.edit("main", v30="unrelated")
    ran = search(pick, clone.edit("main", v5="fixed"), "--with-prerequisites")
    assert ran.code == 3
    assert ran.json["results"][0]["prerequisites"] == {"commits": [], "picked": False, "exhaustive": True}


def test_the_search_stops_at_its_budget_and_says_so(clone, pick, run, monkeypatch):
    fix = [clone.edit("main", v5=f"step{number}") for number in range(8)][-1]
    clock = type("Clock", (), {"monotonic": itertools.count(0, 100).__next__})
    for module in ("suspects", "prerequisites"):
        monkeypatch.setattr(f"pipeline.maintain.pick.{module}.time", clock)
    ran = run("pick", fix, "--repo", clone.path, "--onto", "release/2.1", "--search-seconds", "1000")
    assert ran.code == 3 and "were found in time" in ran.stdout
    assert pick(fix, "--onto", "2.1", "--search-seconds", "0").json["results"][0]["prerequisites"] is None
