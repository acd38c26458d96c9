import base64
import os
import subprocess
from pathlib import Path

import pytest

from pipeline.github.client import git_credentials
from pipeline.maintain.bot.board import HEADER
from tests.github.server import HANG_UP, TOKEN
from tests.helpers import git
from tests.maintain.pick.world import FILE, RELEASES, values


@pytest.fixture
def pull(hosted, hub):
    """PatchResult the way PyTorch's bot does it."""
    hosted.edit("topic", v5="fixed")
    hosted.push()
    pull = hub.add_pull(12, "topic", title="Fix it", labels=["release notes: rocm", "ciflow/trunk"])
    hub.close(pull)
    hosted.edit(
        "main", "Fix it (#12)\n\nPull Request resolved: https://github.com/acme/torch/pull/12", v5="fixed"
    )
    hosted.edit("main", "Later", v30="later")
    hosted.push()
    return pull


def backports(hub):
    return {pull.base: pull for pull in hub.pulls.values() if pull.number != 12}


def closed(pull, **more):
    return {"action": "closed", "pull_request": {"number": pull.number, "state": "closed"}, **more}


def test_one_comment_backports_to_every_release(hub, pull, say, board):
    ran = say(pull, "Thanks!\r\n\r\n@torchfork cherry-pick --onto release/2.1 2.14\r\n")
    assert (ran.code, tuple(backports(hub))) == (0, RELEASES)
    for name, backport in backports(hub).items():
        assert (backport.title, backport.labels) == (f"[{name}] Fix it", ["release notes: rocm"])
        assert values(hub.origin, backport.head) == values(hub.origin, name) | {"v5": "fixed"}
        assert f"/pull/{backport.number} is ready" in board(pull) and "acme/torch#12" in backport.body


def test_a_failure_names_files_cause_and_commands_that_work(
    hosted, hub, pull, say, board, tmp_path, monkeypatch
):
    monkeypatch.setattr("pipeline.patching.work.STEPS_FOR_A_CHANGE", -1000)  # so that there is no choice
    cause = hosted.edit("release/2.1", "Release-only tuning", v5="release_only")
    hosted.push()
    assert say(pull, "/torchfork cherry-pick --onto 2.1 2.14").code == 3
    assert list(backports(hub)) == ["release/2.14"]
    for part in (f"- `{FILE}`: `", cause, "torchfork pick --pr 12 --onto release/2.1 --open-pr"):
        assert part in board(pull)
    git(tmp_path, "clone", "-q", hub.origin, "mine")
    steps = board(pull).split("by hand:\n\n```sh\n")[1].split("```")[0]
    subprocess.run(["sh", "-c", steps], cwd=tmp_path / "mine", capture_output=True)
    assert git(tmp_path / "mine", "status", "--porcelain") == f"UU {FILE}"


def test_prerequisites_are_offered_and_then_picked(hosted, hub, pull, say, board):
    earlier = hosted.git("rev-parse", "main~1")
    hosted.edit("main", "Builds on it (#20)", v5="better")
    hosted.push()
    later = hub.add_pull(20, "topic")
    assert say(later, "/torchfork cherry-pick --onto 2.1").code == 0
    draft = backports(hub)["release/2.1"]
    assert draft.draft and "with-prerequisites" in draft.body and earlier[:12] in draft.body
    assert say(later, "/torchfork cherry-pick --onto 2.1 --with-prerequisites").code == 0
    assert "needs a person" not in board(later) and earlier in backports(hub)["release/2.1"].body


@pytest.mark.parametrize("login", ["github-actions[bot]", "machine-user"])
def test_the_bot_keeps_one_comment_of_its_own(hub, pull, say, board, login):
    hub.login = login
    imitation = hub.comment(pull, "stranger", f"{HEADER}\nNot the bot")
    hub.server.fail("POST", "/comments", HANG_UP, after_acting=True)
    say(pull, "/torchfork cherry-pick --onto release/2.1 release/2.41")
    assert "no branch 'release/2.41'" in board(pull)
    say(pull, "/torchfork cherry-pick --onto release/2.14")
    assert (board(pull).count("is ready"), board(pull).count("2.41")) == (2, 0)
    assert imitation["body"].endswith("Not the bot")


@pytest.mark.parametrize("login", ["stranger", "triager"])
def test_only_people_with_write_access_are_obeyed(hub, pull, say, board, login):
    before = hub.branches()
    assert say(pull, "/torchfork cherry-pick --onto 2.1\n/torchfork merge", by=login).code == 0
    assert (hub.branches(), backports(hub)) == (before, {}) and "no write access" in board(pull)


def test_edits_chatter_and_the_bots_own_comment_cause_no_request(hub, pull, say):
    say(pull, "/torchfork cherry-pick --onto 2.1", action="edited")
    say(pull, "I would use /torchfork cherry-pick --onto 2.1")
    say(pull, f"{HEADER}\n/torchfork merge")
    assert hub.server.requests == []


def test_a_dry_run_writes_nothing(hub, pull, say):
    before = hub.branches()
    [answer] = say(pull, "/torchfork cherry-pick --onto 2.1", "--dry-run").json["answers"]
    assert (answer["published"]["state"], hub.branches(), hub.server.writes) == ("created", before, [])


def test_a_mistyped_command_gets_the_nearest_one(pull, say, board):
    assert say(pull, "/torchfork cherrypick --onto 2.1").code == 2
    assert "Did you mean 'cherry-pick'" in board(pull)


def test_a_target_stays_text(hub, pull, say, board, tmp_path):
    before = hub.branches()
    assert say(pull, f"/torchfork cherry-pick --onto $(touch${{IFS}}{tmp_path}/x) a```b@everyone").code == 2
    assert say(pull, "/torchfork cherry-pick --onto=--upload-pack=false").code == 2
    assert "no branch '--upload-pack=false'" in board(pull)
    assert hub.branches() == before and not (tmp_path / "x").exists()


def test_labels_ask_for_backports_if_a_writer_set_them(hub, pull, deliver, board):
    hub.label(pull, "backport release/2.1")
    hub.label(pull, "Backport: 2.14", by="triager")
    assert deliver(closed(pull)).code == 0
    assert list(backports(hub)) == ["release/2.1"] and "Label ignored" in board(pull)
    hub.label(pull, "Backport: 2.14", by="owner")
    deliver(closed(pull, action="labeled", label={"name": "Backport: 2.14"}))
    assert tuple(backports(hub)) == RELEASES and "Label ignored" not in board(pull)


def test_an_abandoned_pull_request_is_not_backported(hub, pull, deliver, say, board):
    abandoned = hub.add_pull(30, "topic")
    hub.label(abandoned, "backport 2.1")
    hub.close(abandoned)
    assert (deliver(closed(abandoned)).json["answers"], hub.server.writes) == ([], [])
    assert say(abandoned, "/torchfork cherry-pick --onto 2.1").code == 2
    assert "has not landed" in board(abandoned)


def test_git_gets_the_token_for_one_server_and_it_is_stored_nowhere(hub, pull, say, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", hub.server.url)
    ran = say(pull, "/torchfork cherry-pick --onto 2.1")
    settings = git_credentials()
    secret = settings["GIT_CONFIG_VALUE_1"].split()[-1]
    files = b"".join(path.read_bytes() for path in Path.cwd().rglob("*") if path.is_file()).decode("latin-1")
    assert not any(text in files + ran.stdout + ran.stderr for text in (TOKEN, secret))
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    subprocess.run(
        ["git", "ls-remote", f"{hub.server.url}/acme/torch"],
        capture_output=True,
        env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
    )
    assert (
        base64.b64decode(hub.server.requests[-1].headers["authorization"].split()[1]).decode()
        == f"x-access-token:{TOKEN}"
    )
    assert (
        subprocess.run(
            ["git", "config", "--get-urlmatch", "http.extraHeader", "https://other.invalid/"]
        ).returncode
        == 1
    )


def test_a_conflict_gives_a_draft_and_a_comment_takes_another_choice(hosted, hub, pull, say, board):
    hosted.edit("release/2.1", v6="release_only")
    hosted.push()
    assert say(pull, "/torchfork cherry-pick --onto 2.1").code == 0 and "draft" in board(pull)
    draft = backports(hub)["release/2.1"]
    assert draft.draft and "/torchfork take merged" in draft.body and "`patch-blocks`" in draft.body
    assert values(hub.origin, draft.head)["v6"] == "release_only"

    assert say(draft, "/torchfork take patch-blocks").code == 0
    assert say(pull, "/torchfork cherry-pick --onto 2.1").code == 0  # which must not undo that
    assert values(hub.origin, draft.head)["v6"] == "6"
    assert say(draft, "/torchfork take nonsense").code == 2 and "Take one of: merged" in board(draft)
    assert say(pull, "/torchfork take merged").code == 2
