"""--push and --open-pr, against a real remote and the loopback server."""

import pytest

from tests.github.server import HANG_UP, TOKEN, Reply
from tests.helpers import torchfork
from tests.maintain.pick.world import RELEASES, values


@pytest.fixture
def fix(hosted):
    return hosted.edit("main", "Fix it", v5="fixed")


def test_each_target_gets_a_branch_and_a_pull_request_once(hosted, hub, fix, pick):
    ran = torchfork("pick", fix, "--onto", *RELEASES, "--open-pr", "--json", "-v", cwd=hosted.path)
    assert ran.code == 0 and TOKEN not in ran.stdout + ran.stderr
    assert [(pull.title, pull.head, pull.base) for pull in hub.pulls.values()] == [
        (f"[{name}] Fix it", f"backport/{fix[:12]}/{name}", name) for name in RELEASES
    ]
    assert values(hub.origin, hub.pulls[1].head)["v5"] == "fixed"
    branches, writes = hub.branches(), hub.server.writes
    again = pick(fix, "--onto", *RELEASES, "--open-pr").json["results"]
    assert [result["published"]["state"] for result in again] == ["unchanged"] * 2
    assert again[1]["published"]["pull_request"].endswith("/pull/2")
    assert (hub.branches(), hub.server.writes) == (branches, writes)


def test_a_moved_target_updates_the_branch_and_says_what_was_resolved(hosted, hub, fix, pick):
    pick(fix, "--onto", "release/2.1", "--open-pr")
    hosted.edit("release/2.1", v6="release_only")
    hosted.push()
    assert (
        pick(fix, "--take", "merged", "--onto", "release/2.1", "--open-pr").json["results"][0]["published"][
            "state"
        ]
        == "updated"
    )
    [pull] = hub.pulls.values()
    assert values(hub.origin, pull.head) == hosted.values("release/2.1") | {"v5": "fixed"}
    assert "**resolved** (recorded)" in pull.body
    assert "v6 = release_only" in pull.body.split("As it landed")[1]


def test_a_persons_work_on_the_branch_is_not_overwritten(hosted, hub, fix, pick):
    published = pick(fix, "--onto", "release/2.1", "--push").json["results"][0]["published"]
    hosted.git("branch", published["branch"], published["commit"])
    theirs = hosted.edit(published["branch"], "Adapt it", v9="by_hand")
    hosted.push()
    ran = pick(fix, "--onto", "release/2.1", "--push")
    assert ran.code == 2 and "Adapt it" in ran.json["results"][0]["error"]["message"]
    assert (hub.branches()[published["branch"]], hub.pulls) == (theirs, {})


def test_a_mistyped_target_is_not_pushed(hosted, hub, fix, pick):
    hosted.git("branch", "only-here", hosted.root)
    before = hub.branches()
    ran = pick(fix, "--onto", "release/2.4", "release/2", "only-here", "--open-pr")
    assert (ran.code, hub.branches(), hub.server.writes) == (2, before, [])
    assert "release/2.14" in ran.json["results"][0]["error"]["next_step"]


@pytest.mark.parametrize("branch", ["{target}", "release/2.14", "main"])
def test_no_existing_branch_is_pushed_to_by_mistake(hub, fix, pick, branch):
    before = hub.branches()
    assert pick(fix, "--onto", "release/2.1", "--push", "--branch", branch).code == 2
    assert hub.branches() == before


def test_unpushed_local_commits_stay_local(hosted, hub, fix, pick):
    hosted.edit("release/2.1", v30="private")
    branch = pick(fix, "--onto", "origin/release/2.1", "--push").json["results"][0]["published"]["branch"]
    assert values(hub.origin, branch)["v30"] == "30"


def test_nothing_is_published_for_a_conflict_or_an_empty_pick(hosted, hub, fix, pick):
    hosted.edit("release/2.1", v5="release_only")
    hosted.edit("release/2.14", v5="fixed")
    hosted.push()
    before = hub.branches()
    assert pick(fix, "--onto", *RELEASES, "--open-pr").code == 3
    assert (hub.branches(), hub.server.writes) == (before, [])


def test_a_dry_run_writes_nothing_and_needs_no_token(hub, fix, pick, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    before = hub.branches()
    published = pick(fix, "--onto", "release/2.1", "--open-pr", "--dry-run").json["results"][0]["published"]
    assert (published["title"], published["dry_run"]) == ("[release/2.1] Fix it", True)
    assert "needs a token" in pick(fix, "--onto", "release/2.1", "--open-pr").stderr
    assert (hub.branches(), hub.server.writes) == (before, [])


@pytest.mark.parametrize(("fault", "acted"), [(HANG_UP, True), (Reply(502), True), (HANG_UP, False)])
def test_a_lost_reply_opens_no_second_pull_request(hub, fix, pick, fault, acted):
    hub.server.fail("POST", "/pulls", fault, after_acting=acted)
    assert pick(fix, "--onto", "release/2.1", "--open-pr").code == 0
    assert (len(hub.pulls), len(hub.server.writes)) == (1, 1 if acted else 2)


def test_a_refused_push_spoils_only_its_target(hub, fix, pick):
    hook = hub.origin / "hooks/update"
    hook.parent.mkdir()
    hook.write_text('#!/bin/sh\ncase "$1" in */2.1) echo frozen; exit 1;; esac\n')
    hook.chmod(0o755)
    refused, done = pick(fix, "--onto", *RELEASES, "--open-pr").json["results"]
    assert "frozen" in refused["error"]["message"] and done["published"]["pull_request"]


def test_titles_and_branch_names_stay_text(hosted, hub, pick, tmp_path):
    target, subject = "rel/$(touch${IFS}x);`id`#&", "--force `x` @everyone <b>{{ 7*7 }} fixes #3 $(touch x)"
    hosted.git("branch", target)
    fix = hosted.edit("main", subject, v5="fixed")
    hosted.push()
    assert pick(fix, "--onto", target, "--open-pr").code == 0
    [pull] = hub.pulls.values()
    assert (pull.base, pull.title) == (target, f"[{target}] {subject}")
    assert f"`` {fix[:12]} {subject} ``" in pull.body
    assert not list(tmp_path.rglob("x"))


def test_a_projects_own_template_is_used(hub, fix, pick, tmp_path):
    (tmp_path / "templates/github").mkdir(parents=True)
    (tmp_path / "fork.yaml").touch()
    (tmp_path / "templates/github/backport.md.j2").write_text("For {{ backport.target.name | code }}")
    pick(fix, "--onto", "release/2.1", "--open-pr")
    assert hub.pulls[1].body == "For `release/2.1`"
