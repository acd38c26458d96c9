import pytest

from tests.github.server import HANG_UP
from tests.maintain.pick.world import FILE, values

RULES = """
format: 1
lines: {}
bot:
  merge_rules:
    - name: docs
      patterns: ["docs/**", "**/*.md"]
    - name: kernels
      patterns: ["aten/**", "docs/**"]
      approved_by: [Maintainer, acme/rocm]
      required_checks: [tests, gpu]
"""


@pytest.fixture
def pull(hosted, hub):
    """It has all that it needs."""
    hosted.commit("main", {"fork.yaml": RULES})
    head = hosted.edit("topic", v5="fixed")
    hosted.push()
    pull = hub.add_pull(12, "topic", labels=["release notes: rocm"])
    hub.review(pull, "maintainer")
    hub.check_runs[head] = [("tests", "completed", "success"), ("optional", "completed", "failure")]
    hub.statuses[head] = {"gpu": "success"}
    return pull


def missing(ran):
    [answer] = ran.json["answers"]
    assert (ran.code, answer["commit"]) == (1, None)
    return [*answer["missing"], *(need for needs in answer["unmet"].values() for need in needs)]


def test_the_approved_head_is_merged_and_its_labels_are_served(hub, pull, say, board):
    head = hub.ends(pull)[1]
    hub.label(pull, "backport 2.1")
    assert say(pull, "/torchfork merge").code == 0
    [merge] = [request.json for request in hub.server.requests if request.method == "PUT"]
    assert merge == {"sha": head, "merge_method": "squash"}
    assert values(hub.origin, "main")["v5"] == values(hub.origin, hub.pulls[13].head)["v5"] == "fixed"
    assert "under the rule `kernels`" in board(pull)


def test_everything_that_is_missing_is_said_at_once(hub, pull, say, board):
    head = hub.ends(pull)[1]
    pull.labels, pull.draft, pull.mergeable = ["release notes:"], True, False
    hub.review(pull, "maintainer", "CHANGES_REQUESTED")
    hub.review(pull, "maintainer", "COMMENTED")
    hub.check_runs[head].append(("tests", "in_progress", None))
    hub.statuses[head] = {}
    needs = missing(say(pull, "/torchfork merge"))
    words = [
        "ready",
        "conflicts",
        "asked for changes",
        "label",
        "Maintainer or acme/rocm",
        "in_progress",
        "not started",
    ]
    assert all(word in need and need in board(pull) for word, need in zip(words, needs, strict=True))
    assert pull.state == "open"


def test_an_approval_of_an_earlier_commit_does_not_count(hosted, hub, pull, say):
    hosted.edit("topic", v6="slipped_in")
    hosted.push()
    assert "maintainer approved an earlier commit" in missing(say(pull, "/torchfork merge"))[0]


def test_a_push_during_the_merge_is_not_merged(hosted, hub, pull, say, board):
    def push_meanwhile(request, **_):
        hosted.edit("topic", v6="slipped_in")
        hosted.push()
        return hub.server.page(request, [{"context": "gpu", "state": "success"}], "statuses")

    hub.server.route("GET", "/repos/{owner}/{repo}/commits/{ref}/status", push_meanwhile)
    assert say(pull, "/torchfork merge").code == 2
    assert pull.state == "open" and "Head branch was modified" in board(pull)


def test_whose_approval_counts(hub, pull, say):
    hub.review(pull, "maintainer", "DISMISSED")
    hub.teams["acme/rocm"] = ["triager", "contributor", "teammate"]
    hub.permissions |= {"contributor": "write", "teammate": "write"}
    for login in ("owner", "triager", "contributor"):  # not named, may not write, its author
        hub.review(pull, login)
    hub.review(pull, "stranger", "CHANGES_REQUESTED")
    assert len(missing(say(pull, "/torchfork merge"))) == 1
    hub.review(pull, "teammate")
    assert say(pull, "/torchfork merge").code == 0


@pytest.mark.parametrize(
    ("conclusions", "code"), [(["cancelled", "success"], 0), (["failure", "success"], 1), (["skipped"], 1)]
)
def test_checks_that_share_a_name(hub, pull, say, conclusions, code):
    hub.check_runs[hub.ends(pull)[1]] = [("tests", "completed", conclusion) for conclusion in conclusions]
    assert say(pull, "/torchfork merge", "--dry-run").code == code
    assert hub.server.writes == []


def test_a_move_into_a_lenient_folder_is_judged_by_both_paths(hosted, hub, pull, say):
    hosted.commit("move", {FILE: None, "docs/kernel.py": (hosted.path / FILE).read_text()})
    hosted.push()
    move = hub.add_pull(13, "move", labels=["topic: not user facing"])
    hub.review(move, "owner")
    assert list(say(move, "/torchfork merge").json["answers"][0]["unmet"]) == ["kernels"]


def test_a_pull_request_cannot_bring_its_own_rules(hosted, hub, pull, say):
    hosted.commit("topic", {"fork.yaml": RULES.replace('"**/*.md"', '"**"')})
    hosted.push()
    hub.review(pull, "maintainer")
    assert missing(say(pull, "/torchfork merge"))[1] == "it does not cover fork.yaml"


def test_a_lost_reply_is_still_a_merge(hub, pull, say, board):
    hub.server.fail("PUT", "/merge", HANG_UP, after_acting=True)
    assert say(pull, "/torchfork merge").code == 0 and pull.merge_commit in board(pull)


def test_a_shortened_list_of_files_stops_the_merge(hub, pull, say, board):
    hub.server.route("GET", "/repos/{owner}/{repo}/pulls/{pull_number}/files", lambda request, **_: [])
    assert say(pull, "/torchfork merge").code == 2 and "lists 0 of the 1" in board(pull)


def test_without_rules_nothing_is_merged(hosted, pull, say, board):
    hosted.commit("main", {"fork.yaml": None})
    hosted.push()
    assert say(pull, "/torchfork merge").code == 2 and "no merge rules" in board(pull)
