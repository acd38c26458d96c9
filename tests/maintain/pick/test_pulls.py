"""Finding what a pull request became."""

import pytest

from tests.github.server import HANG_UP

RESOLVED = "Pull Request resolved: https://github.com/acme/torch/pull/"


@pytest.fixture
def pull(hosted, hub):
    hosted.edit("topic", "First half", v5="fixed")
    hosted.edit("topic", "Second half", v20="fixed")
    hosted.edit("main", "Something else", v35="other")
    hosted.push()
    pull = hub.add_pull(12, "topic")
    pull.frozen = hub.ends(pull)
    return pull


def land(clone, message, **values):
    made = clone.edit("main", message, **(values or {"v5": "fixed", "v20": "fixed"}))
    clone.push()
    return made


def picked(ran):
    assert ran.code == 0, ran.stderr
    return [patch["name"][:12] for patch in ran.json["results"][0]["patches"]]


@pytest.mark.parametrize(
    "message", [f"Fix (#12)\n\n{RESOLVED}12\nApproved by: x", f"Fix\n\n{RESOLVED}12", "Fix (#12)"]
)
def test_a_pull_request_closed_by_a_bot_is_found_by_its_message(hosted, hub, pull, pick, message):
    landed = land(hosted, message)
    land(hosted, f"A longer number (#123)\n\n{RESOLVED}123", v30="a")
    land(hosted, f"A follow-up to #12 (#13)\n\n{RESOLVED}12\nwas not enough.\n{RESOLVED}13", v30="b")
    land(hosted, f"Another repository's (#12)\n\n{RESOLVED.replace('acme', 'other')}12", v30="c")
    hub.close(pull)
    ran = pick("--pr", "12", "--onto", "release/2.1")
    assert (picked(ran), ran.json["warnings"]) == ([landed[:12]], [])


def test_the_closing_event_is_the_last_resort(hosted, hub, pull, pick):
    landed = land(hosted, "Says nothing")
    hub.close(pull, by_commit=landed)
    ran = pick("--pr", "#12", "--onto", "release/2.1")
    assert picked(ran) == [landed[:12]] and "was closed by" in ran.stderr


def test_a_stacked_pull_request_is_not_taken_from_its_scratch_branch(hosted, hub, pull, pick):
    scratch = hosted.edit("gh/someone/3/base", "Merged into the scratch branch", v5="draft")
    landed = land(hosted, f"Fix\n\n{RESOLVED}12")
    pull.base = "gh/someone/3/base"
    hub.close(pull, merge_commit=scratch)
    assert picked(pick("--pr", "12", "--onto", "release/2.1")) == [landed[:12]]


def test_a_revert_is_warned_of_until_it_lands_again(hosted, hub, pull, pick):
    landed = land(hosted, f"Fix (#12)\n\n{RESOLVED}12")
    revert = land(hosted, f'Revert "Fix (#12)"\n\nThis reverts commit {landed}.', v5="5", v20="20")
    ran = pick("--pr", "12", "--onto", "release/2.1")  # PyTorch's bot has reopened it
    assert picked(ran) == [landed[:12]] and f"reverted by {revert[:12]}" in ran.stderr
    again = land(hosted, f"Fix (#12)\n\n{RESOLVED}12")
    ran = pick("--pr", "12", "--onto", "release/2.1")
    assert (picked(ran), ran.json["warnings"]) == ([again[:12]], [])


def test_a_reverted_revert_is_no_warning(hosted, hub, pull, pick):
    landed = land(hosted, "Fix (#12)")
    revert = land(hosted, f"Undo\n\nThis reverts commit {landed}.", v5="5", v20="20")
    land(hosted, f"Redo\n\nThis reverts commit {revert}.")
    assert pick("--pr", "12", "--onto", "release/2.1").json["warnings"] == []


@pytest.mark.parametrize("method", ["merge", "squash", "rebase", "merge after an update"])
def test_githubs_own_merge_methods(hosted, hub, pull, pick, method):
    if method == "merge after an update":
        hosted.git("switch", "-q", "topic")
        hosted.git("merge", "-q", "--no-edit", "main")
        hosted.git("switch", "-q", "main")
    if method == "squash":
        land(hosted, "Squashed")
    elif method == "rebase":
        hosted.git("cherry-pick", "main..topic")
    else:
        hosted.git("merge", "-q", "--no-ff", "--no-edit", "topic")
    hub.close(pull, merge_commit=hosted.git("rev-parse", "main"))
    land(hosted, "Later", v38="later")
    ran = pick("--pr", "https://github.com/acme/torch/pull/12/files", "--onto", "release/2.1")
    assert len(picked(ran)) == (2 if method in ("merge", "rebase") else 1)
    result = hosted.values(ran.json["results"][0]["commit"])
    assert result == hosted.values(hosted.root) | {"v5": "fixed", "v20": "fixed"}


@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_pull_request_that_has_not_landed_is_refused(hub, pull, pick, state):
    if state == "closed":
        hub.close(pull)
    ran = pick("--pr", "12", "--onto", "release/2.1")
    assert ran.code == 2 and "has not landed" in ran.stderr


def test_a_commit_not_yet_fetched_is_fetched_without_moving_a_ref(hosted, hub, pull, run, tmp_path):
    hosted.git("clone", "-q", "--no-local", hub.origin, tmp_path / "stale")
    before = hosted.git("-C", tmp_path / "stale", "for-each-ref")
    landed = land(hosted, "Fix (#12)")
    assert picked(run("pick", "--pr", "12", "--repo", "stale", "--onto", "2.1", "--json")) == [landed[:12]]
    assert hosted.git("-C", tmp_path / "stale", "for-each-ref") == before


def test_history_alone_serves_without_github(clone, pick, server):
    landed = clone.edit("main", f"Fix\n\n{RESOLVED}12", v5="fixed")
    assert picked(pick("--pr", "12", "--onto", "release/2.1")) == [landed[:12]]
    assert pick("--pr", "1", "--onto", "release/2.1").code == 2
    assert pick("--pr", "12", "--onto", "release/2.1", "--from", "release/2.14").code == 2
    assert server.requests == []


def test_history_stands_in_when_github_is_silent(hosted, hub, pull, pick):
    hub.server.fail("GET", "/pulls/12", HANG_UP, times=8)
    assert pick("--pr", "12", "--onto", "release/2.1").code == 4
    landed = land(hosted, "Fix (#12)")
    ran = pick("--pr", "12", "--onto", "release/2.1")
    assert picked(ran) == [landed[:12]] and "did not answer" in ran.stderr
