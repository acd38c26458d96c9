import json
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.helpers import CHECKOUT, needs, torchfork, write_files

LINE = {"torch": "2.6.0", "source": {"git": "x", "ref": "main"}}


def project(containers=None, shards=1, **matrix):
    config = {
        "format": 1,
        "lines": {"2.1": LINE, "2.14": LINE, "old": LINE | {"buildable": False}},
        "suites": {"smoke": {"tests": [{"file": "a.py"}]}, "gpu": {"gpus": 1, "tests": [{"file": "a.py"}]}},
        "matrix": {"pythons": ["3.10", "3.13"], "archs": [["gfx90a", "gfx942"], ["gfx1100"]], **matrix},
        "release": {"actions": {"containers": {"host": "image:tag"} if containers is None else containers}},
    }
    config["release"]["actions"]["shards"] = shards
    Path("fork.yaml").write_text(yaml.safe_dump(config))


def test_exclusions_and_githubs_format():
    project(exclude=[{"line": "2.1", "python": "3.13"}, {"line": "2.14", "archs": ["gfx942", "gfx90a"]}])
    assert [target["name"] for target in torchfork("matrix", "--json").json["targets"]] == [
        "2.1-host-py3.10-gfx90a_gfx942-release",
        "2.1-host-py3.10-gfx1100-release",
        "2.14-host-py3.10-gfx1100-release",
        "2.14-host-py3.13-gfx1100-release",
    ]
    [line] = torchfork("matrix", "--github", "gpus").stdout.splitlines()
    assert [job["gpu"] for job in json.loads(line)["include"]] == ["gfx90a", "gfx942", *["gfx1100"] * 3]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"exclude": [{"line": "2.2"}]}, "matches no target"),
        ({"archs": [["gfx9a"]]}, "unknown architecture"),
        ({"lines": ["2.15"]}, "unknown line"),
        ({"containers": {}}, "needs an image"),
        ({"shards": 33}, "more than GitHub's 256 jobs"),
    ],
)
def test_a_bad_matrix_is_refused(settings, said):
    project(**settings)
    ran = torchfork("matrix", "--workflow")
    assert (ran.code, said in ran.stderr) == (2, True)


def test_the_workflow_publishes_once_and_expands_nothing_into_a_script():
    project(shards=2)
    jobs = yaml.safe_load(Path(torchfork("matrix", "--workflow", "--json").json["workflow"]).read_text())[
        "jobs"
    ]
    assert not any("${{" in step.get("run", "") for job in jobs.values() for step in job["steps"])
    assert [name for name, job in jobs.items() if "permissions" in job] == ["publish"]
    assert "strategy" not in jobs["publish"]
    assert "--suite gpu" in jobs["gpu"]["steps"][-3]["run"]
    [build] = [step for step in jobs["build"]["steps"] if "torchfork build" in step.get("run", "")]
    assert build["env"]["CCACHE_REMOTE_STORAGE"] == "${{ secrets.CCACHE_REMOTE_STORAGE }}"


@pytest.mark.parametrize(
    ("code", "channel", "goes_on"), [(4, "dev", True), (4, "stable", False), (1, "dev", False)]
)
def test_a_runner_that_lacks_a_gpu_blocks_only_stable(code, channel, goes_on):
    jobs = yaml.safe_load((CHECKOUT / ".github/workflows/release.yml").read_text())["jobs"]
    script = f"CHANNEL={channel}; torchfork() {{ return {code}; }}\n{jobs['gpu']['steps'][-3]['run']}"
    assert (subprocess.run(["bash", "-ec", script]).returncode == 0) == goes_on


def test_shards_fan_out_and_the_build_runs_whatever_becomes_of_them():
    project(shards=3, lines=["2.1"], pythons=["3.13"], archs=[["gfx942"]])
    listed = json.loads(torchfork("matrix", "--github", "shards").stdout)["include"]
    assert [job["shard"] for job in listed] == ["1/3", "2/3", "3/3"]
    torchfork("matrix", "--workflow", "release.yml")
    shard, build = map(yaml.safe_load(Path("release.yml").read_text())["jobs"].get, ("shard", "build"))
    assert shard["continue-on-error"]
    assert shard["steps"][-2]["run"].endswith('--shard "$SHARD"')
    assert shard["steps"][-2]["env"]["SHARD"] == "${{ matrix.shard }}"
    assert ("shard" in build["needs"], "needs.shard" in build["if"]) == (True, False)


def test_the_shipped_workflow_is_what_the_template_gives():
    torchfork("matrix", "--workflow", "release.yml")
    assert Path("release.yml").read_text() == (CHECKOUT / ".github/workflows/release.yml").read_text()


@needs("actionlint")
def test_the_release_and_ci_workflows_pass_actionlint():
    project(shards=8, archs=[["gfx90a"]])
    torchfork("matrix", "--workflow", "sharded.yml")
    files = [Path("sharded.yml").absolute(), ".github/workflows/release.yml", ".github/workflows/ci.yml"]
    command = ["actionlint", "-config-file", ".github/actionlint.yaml", *files]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_shipped_workflow_builds_and_tests_the_companions():
    job, _, _ = json.loads(torchfork("matrix", "--github").stdout)["include"]
    jobs = yaml.safe_load((CHECKOUT / ".github/workflows/release.yml").read_text())["jobs"]
    write_files(Path(), dict.fromkeys(["dist/t/torch-1.whl", "dist/t/torchvision-1.whl"], ""))

    def commands(name):
        steps = [step["run"] for step in jobs[name]["steps"] if "torchfork " in step.get("run", "")]
        script = "\n".join(['torchfork() { echo "$*"; }', *(step for step in steps if "venv" not in step)])
        env = {"LINE": "2.6", "COMPANIONS": job["companions"]}
        return subprocess.check_output(["bash", "-ec", script], env=env, text=True)

    assert "verify --line 2.6-torchaudio" in commands("verify")
    assert "--companion torchvision --companion torchaudio" in commands("build")
    assert "test dist/t/torchvision-1.whl --suite gpu" in commands("gpu")


def test_a_job_in_a_container_ends_by_giving_its_files_back():
    project(shards=2, archs=[["gfx90a"]])
    torchfork("matrix", "--workflow", "sharded.yml")
    jobs = yaml.safe_load(Path("sharded.yml").read_text())["jobs"]
    last_steps = [job["steps"][-1] for job in jobs.values() if "container" in job]
    assert len(last_steps) >= 2
    assert all(step["run"].startswith("chown") and "always()" in step["if"] for step in last_steps)
    assert jobs["publish"]["concurrency"]["queue"] == "max"
