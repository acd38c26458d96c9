import json

import pytest

from tests.github.fixtures import hub, server
from tests.github.hub import NAME, user
from tests.helpers import git
from tests.maintain.pick.world import clone, hosted, run

__all__ = ["clone", "hosted", "hub", "run", "server"]

REPOSITORY = {"full_name": NAME, "default_branch": "main"}


@pytest.fixture
def deliver(hosted, hub, run, tmp_path_factory, monkeypatch):
    """Run the bot as the workflow does: in a fresh, shallow checkout of the default branch."""

    def deliver(event, *options):
        folder = tmp_path_factory.mktemp("job")
        git(folder, "clone", "-q", "--depth=1", "--template=", hub.origin.as_uri(), "checkout")
        (folder / "event.json").write_text(json.dumps({**event, "repository": REPOSITORY}))
        monkeypatch.chdir(folder / "checkout")
        return run("bot", "--event", folder / "event.json", "--json", *options)

    return deliver


@pytest.fixture
def say(hub, deliver):
    def say(pull, text, *options, by="maintainer", action="created"):
        issue = {"number": pull.number, "pull_request": {}}
        comment = hub.comment(pull, by, text)
        return deliver({"action": action, "issue": issue, "comment": comment, "sender": user(by)}, *options)

    return say


@pytest.fixture
def board(hub):
    def board(pull):
        [body] = [comment["body"] for comment in pull.comments if comment["user"]["login"] == hub.login]
        return body

    return board
