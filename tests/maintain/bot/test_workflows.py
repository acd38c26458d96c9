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
    "github.event.issue.number || github.event.pull_request.number || needs.merged.outputs.number",
    "github.event.repository.default_branch",
    "github.token",
    "needs.merged.outputs.number",
    "steps.pull.outputs.number",
    "!cancelled()",
    "github.event.pull_request.number",
    "github.event.workflow_run.id",
    "runner.temp",
    "secrets.TORCHFORK_TOKEN || github.token",
    "vars.TORCHFORK_REQUIREMENT",
}


@needs("actionlint")
def test_actionlint_passes(file):
    done = subprocess.run(
        ["actionlint", "-config-file", CHECKOUT / ".github/actionlint.yaml", file],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_no_ones_text_is_expanded_and_no_pull_request_meets_a_token_that_can_write(file):
    assert set(re.findall(r"\$\{\{ *(.*?) *\}\}", file.read_text(), re.DOTALL)) <= HARMLESS
    workflow = yaml.safe_load(file.read_text())
    *_, job = workflow["jobs"].values()
    assert workflow["permissions"] == {}
    [checkout] = [step["with"] for step in job["steps"] if "checkout" in step.get("uses", "")]
    assert not any("${{" in step.get("run", "") for step in job["steps"])
    with_token = [step for step in job["steps"] if "GITHUB_TOKEN" in step.get("env", {})]
    if "pull_request" in workflow[True]:  # YAML reads `on` as true. This event brings the contributor's code.
        assert (job["permissions"], with_token) == ({"contents": "read"}, [])
        assert "secrets." not in file.read_text() and checkout["persist-credentials"] is False
    else:
        assert checkout.pop("ref", "default_branch }}").endswith("default_branch }}")
        assert (checkout, len(with_token)) == ({"persist-credentials": False}, 1)
        assert "torchfork bot" in with_token[0]["run"]
        assert job["concurrency"]["queue"] == "max"
