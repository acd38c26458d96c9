import re
import subprocess

import pytest
import yaml

from tests.helpers import CHECKOUT, needs

pytestmark = pytest.mark.parametrize(
    "file",
    [CHECKOUT / f".github/workflows/{name}.yml" for name in ("bot", "rebase")],
    ids=lambda file: file.name,
)

HARMLESS = {
    "github.event.issue.number || github.event.pull_request.number || needs.merged.outputs.number",
    "github.event.repository.default_branch",
    "github.token",
    "needs.merged.outputs.number",
    "steps.pull.outputs.number",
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


def test_no_ones_text_is_expanded_and_no_pull_request_is_checked_out(file):
    assert set(re.findall(r"\$\{\{ *(.*?) *\}\}", file.read_text(), re.DOTALL)) <= HARMLESS
    workflow = yaml.safe_load(file.read_text())
    *_, job = workflow["jobs"].values()
    assert job["concurrency"]["queue"] == "max"
    assert workflow["permissions"] == {}
    [checkout] = [step["with"] for step in job["steps"] if "checkout" in step.get("uses", "")]
    assert checkout.pop("ref", "default_branch }}").endswith("default_branch }}")
    assert checkout == {"persist-credentials": False}
    assert not any("${{" in step.get("run", "") for step in job["steps"])
    assert [step for step in job["steps"] if "GITHUB_TOKEN" in step.get("env", {})] == job["steps"][-1:]
