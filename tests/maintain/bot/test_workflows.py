import re
import subprocess

import pytest
import yaml

from tests.helpers import CHECKOUT, needs

pytestmark = pytest.mark.parametrize(
    "file",
    [CHECKOUT / f".github/workflows/{name}.yml" for name in ("bot", "rebase", "review", "review-comment")],
    ids=lambda file: file.name,
)

HARMLESS = {
    "!cancelled()",
    "github.event.pull_request.number",
    "github.event.workflow_run.id",
    "github.token",
    "runner.temp",
    "github.event.issue.number || github.event.pull_request.number",
    "secrets.TORCHFORK_TOKEN || github.token",
    "vars.TORCHFORK_REQUIREMENT",
}


@needs("actionlint")
def test_actionlint_passes(file):
    done = subprocess.run(["actionlint", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_no_ones_text_is_expanded_and_no_pull_request_meets_a_token_that_can_write(file):
    assert set(re.findall(r"\$\{\{ *(.*?) *\}\}", file.read_text(), re.DOTALL)) <= HARMLESS
    workflow = yaml.safe_load(file.read_text())
    [job] = workflow["jobs"].values()
    assert workflow["permissions"] == {}
    [checkout] = [step["with"] for step in job["steps"] if "checkout" in step.get("uses", "")]
    assert not any("${{" in step.get("run", "") for step in job["steps"])
    with_token = [step for step in job["steps"] if "GITHUB_TOKEN" in step.get("env", {})]
    if (
        "pull_request" in workflow[True]
    ):  # YAML reads `on` as true. This event checks out the contributor's code.
        assert (job["permissions"], with_token) == ({"contents": "read"}, [])
        assert "secrets." not in file.read_text() and checkout["persist-credentials"] is False
    else:
        assert (checkout, with_token) == ({"persist-credentials": False}, job["steps"][-1:])
