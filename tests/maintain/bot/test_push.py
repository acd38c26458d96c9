"""The workflow's own scripts turn the push of a merge into the event that the bot serves."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from pipeline.maintain.bot.events import read_event
from tests.helpers import CHECKOUT, needs, write_files, write_script

MERGED = {"number": 12, "merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": "a", "labels": [{}]}


@needs("jq")
@pytest.mark.parametrize("change", [{}, {"merged_at": None}, {"merge_commit_sha": "b"}, {"labels": []}])
def test_only_the_merge_of_a_labelled_pull_request_starts_the_bot(tmp_path, change):
    jobs = yaml.safe_load((CHECKOUT / ".github/workflows/bot.yml").read_text())["jobs"]
    write_script(tmp_path / "bin/gh", f"echo '{json.dumps([MERGED | change])}'")
    write_script(tmp_path / "bin/torchfork", 'cp "$3" served.json')
    push = {"repository": {"full_name": "a/b", "default_branch": "main"}, "after": "a"}
    write_files(tmp_path, {"push.json": json.dumps(push)})
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "GITHUB_SHA": "a", "GITHUB_OUTPUT": "output"}
    env |= {"GITHUB_EVENT_PATH": "push.json", "RUNNER_TEMP": ".", "MERGED": "12"}
    subprocess.run(["bash", "-ec", jobs["merged"]["steps"][0]["run"]], env=env, check=True)
    assert Path("output").read_text() == ("" if change else "number=12\n")
    subprocess.run(["bash", "-ec", jobs["bot"]["steps"][-1]["run"]], env=env, check=True)
    event = read_event(Path("served.json"))
    assert (event.may_want_backports, event.pull_request.number) == (True, 12)
