"""Our readers against GitHub's own examples. The `hub` fixture checks the other direction in every test."""

import json

import pytest
from jsonschema import ValidationError

from pipeline.github.client import Client
from pipeline.github.hosted import Hosted
from pipeline.maintain.bot.events import read_event
from tests.github import published
from tests.github.server import Exchange, Reply, Request

REPO = "/repos/{owner}/{repo}"
PULL, ISSUE = REPO + "/pulls/{pull_number}", REPO + "/issues/{issue_number}"
READERS = {
    ("GET", PULL): lambda hosted: hosted.pull(1).head.sha,
    ("GET", PULL + "/commits"): lambda hosted: hosted.commits(1)[0].commit.author.date,
    ("GET", PULL + "/files"): lambda hosted: hosted.files(1)[0].filename,
    ("GET", PULL + "/reviews"): lambda hosted: hosted.reviews(1)[0].commit_id,
    ("PUT", PULL + "/merge"): lambda hosted: hosted.merge(1, "0" * 40, "squash"),
    ("GET", ISSUE + "/events"): lambda hosted: hosted.events(1)[0].actor.login,
    ("GET", ISSUE + "/comments"): lambda hosted: hosted.comments(1)[0].body,
    ("POST", ISSUE + "/comments"): lambda hosted: hosted.add_comment(1, "text").id,
    ("PATCH", REPO + "/issues/comments/{comment_id}"): lambda hosted: hosted.edit_comment(1, "text").id,
    ("GET", REPO + "/issues"): lambda hosted: hosted.closed_with_label("bug", "2020-01-01T00:00:00Z"),
    ("GET", REPO + "/pulls"): lambda hosted: hosted.find_open_pull("new-topic", "master").html_url,
    ("GET", REPO + "/commits/{ref}/check-runs"): lambda hosted: hosted.check_runs("a")[0].conclusion,
    ("GET", REPO + "/commits/{ref}/status"): lambda hosted: hosted.statuses("a")[0].context,
    ("GET", REPO + "/branches/{branch}"): lambda hosted: hosted.is_protected("release/2.6") is False,
    ("GET", REPO + "/collaborators/{username}/permission"): lambda hosted: hosted.can_write("a[bot]"),
    ("GET", "/orgs/{org}/teams/{team_slug}/memberships/{username}"): lambda h: h.is_in_team("a/b", "c"),
    ("GET", "/user"): lambda hosted: hosted.own_login(),
}


def serve(server, method, template):
    status, content = published.reply_examples(method, template)[0]
    server.route(method, template, lambda request, **_: Reply(status, content))


@pytest.mark.parametrize(("method", "template"), READERS)
def test_githubs_example_replies_are_read(server, method, template):
    serve(server, method, template)
    assert READERS[method, template](Hosted(Client.from_environment(), "octocat/Hello-World"))


def test_githubs_example_of_a_new_pull_request_is_read(server):
    server.route("GET", REPO + "/pulls", lambda request, **_: [])
    serve(server, "POST", REPO + "/pulls")
    serve(server, "PATCH", PULL)
    assert Hosted(Client.from_environment(), "octocat/Hello-World").propose("a", "b", "t", "b").number == 1347


@pytest.mark.parametrize(
    ("sent", "received"),
    [
        ({"head": "a"}, {}),
        ({"head": "a", "base": "b", "titel": "t"}, {}),
        ({"head": "a", "base": "b"}, {"merged": "no"}),
    ],
)
def test_the_comparison_catches_a_wrong_request_or_reply(sent, received):
    request = Request("POST", "", {}, {}, json.dumps(sent).encode())
    with pytest.raises(ValidationError):
        published.check_exchange(Exchange(REPO + "/pulls", request, Reply(201, received)))


def test_every_example_event_is_read_and_only_ours_are_acted_on(tmp_path):
    def read(example):
        (tmp_path / "event").write_text(json.dumps(example))
        return read_event(tmp_path / "event")

    examples = published.webhook_examples()
    acted_on = {
        (name, event.action)
        for name in examples
        for event in map(read, examples[name])
        if event.is_new_pull_comment or event.may_want_backports or event.is_timer
    }
    assert acted_on == {("pull_request", "closed"), ("workflow_dispatch", None)}
    on_an_issue = examples["issue_comment"][0]  # GitHub has no example of a comment on a pull request
    on_a_pull = read({**on_an_issue, "issue": {**on_an_issue["issue"], "pull_request": {"url": "x"}}})
    assert on_a_pull.is_new_pull_comment and on_a_pull.comment.user.login == on_an_issue["sender"]["login"]
