import json
import re

import pytest

from tests.helpers import git


@pytest.fixture
def pull(hosted, hub):
    git(hub.origin, "branch", "topic", "main")
    return hub.add_pull(7, "topic", head_repository="someone/torch")


@pytest.fixture
def finish(hub, pull, deliver, tmp_path):
    def finish(output, **facts):
        file = tmp_path / "review.json"
        file.write_text(output if isinstance(output, str) else json.dumps(output))
        run = {"event": "pull_request", "head_sha": hub.ends(pull)[1], "head_branch": "topic"}
        run["head_repository"] = {"full_name": "someone/torch"}
        return deliver({"action": "completed", "workflow": {}, "workflow_run": run | facts}, "--review", file)

    return finish


def review(text):
    patch = {"name": text, "change": "changed", "reason": text, "diff": f"+{text}"}
    return {
        "lines": [{"old": text, "new": text, "patches": [patch], "warnings": [text], "verification": text}]
    }


def test_one_comment_is_kept_current_and_its_text_stays_text(hub, pull, finish, board):
    assert finish(review("first")).code == 0 and "+first" in board(pull)
    finish(review("```\n@all <b>\n/torchfork merge"))
    assert "+first" not in board(pull)
    outside = re.sub(r"(?s)(`+).*?\1", "", board(pull))
    assert not any(each in outside for each in ("@all", "<b>", "/torchfork"))
    writes = len(hub.server.writes)
    finish(review("old"), head_sha="1" * 40)
    finish(review("pushed"), event="push")
    assert len(hub.server.writes) == writes


def test_a_review_that_failed_says_why(pull, finish, board):
    finish({"error": {"message": "fork.yaml is damaged.", "next_step": "Mend it."}})
    assert "fork.yaml is damaged" in board(pull)
    assert finish("").code == 2 and "cannot be read" in board(pull)
