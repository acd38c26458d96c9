import json
from pathlib import Path

import pytest
import yaml

from pipeline.cli import main
from pipeline.project.loading import Project
from pipeline.suites.results import Counts, SuiteResult, definition_key
from pipeline.support.files import sha256_of
from pipeline.support.results import store
from pipeline.wheel.provenance import series_key
from tests.github.fixtures import hub, server  # noqa: F401
from tests.helpers import write_files
from tests.wheel.conftest import library, sound_files  # noqa: F401
from tests.wheel.wheels import COMMIT, provenance, version_file, write_wheel

CONFIG = {
    "format": 1,
    "lines": {"2.6": {"torch": "2.6.0", "source": {"git": "upstream", "ref": "main"}}},
    "sets": ["fixes"],
    "suites": {"smoke": {"tests": [{"file": "a.py"}]}, "gpu": {"gpus": 1, "tests": [{"file": "a.py"}]}},
}
SET = "format: 1\nversion: 1\npurpose: Tell @all <b>this</b>.\ncategory: bug fixes\nupstream: [https://x.invalid/1]\n"


class Desk:
    """A project with wheels, and the results that other machines handed in for them."""

    def __init__(self, files, capsys):
        self._files, self._capsys = files, capsys
        write_files(Path(), {"fork.yaml": yaml.safe_dump(CONFIG), "patches/fixes/set.yaml": SET})
        Path("results").mkdir()

    def wheel(self, revision=1, commit=COMMIT, patches=(), files=None, requires=(), python="3", **stated):
        version = f"2.6.0+rocm6.4.rev.{revision}"
        fates = [dict(zip(("name", "status", "sha256"), each, strict=True)) for each in patches]
        stated = {"torch": "2.6.0", "profile": "release", "sets": {"fixes": 1}, "patches": fates, **stated}
        changes = {
            "torch/version.py": version_file(version, commit=commit),
            "INFO/torchfork.json": provenance(commit=commit, revision=revision, **stated),
            "torch/_C.cpython-313-x86_64-linux-gnu.so": None,
            "torch/_C.abi3.so": self._files["torch/_C.cpython-313-x86_64-linux-gnu.so"],
        }
        folder = f"dist/{len(list(Path().glob('dist/*')))}"
        content, tag = self._files | changes | (files or {}), f"py{python}-none-linux_x86_64"
        return write_wheel(content, version=version, tag=tag, requires=requires, folder=folder)

    def tested(self, wheel, suite, status="passed", gpus=(), **more):
        counts = Counts(passed=5, failed=int(status == "failed"))
        project = Project.current()
        facts = {"counts": counts, "definition": definition_key(project, project.config.suites[suite])}
        result = SuiteResult(
            1, wheel.name, sha256_of(wheel), suite, status, "", "host", "2026", gpus, **facts, **more
        )
        store(result, f"{result.stem}.json", Path("results"))

    def checked(self, commit=COMMIT, verdict="pass", conclusion="works", **more):
        check = {"set": "fixes", "name": "c", "shows": "", "patch": "", "toolchain": "", "explanation": ""}
        check |= {"base": {"verdict": "fail"}, "fork": {"verdict": verdict}, "conclusion": conclusion, **more}
        series = series_key(commit, {}, None)
        result = {
            "line": "2.6",
            "torch": "2.6.0",
            "base": "",
            "commit": commit,
            "series": series,
            "checks": [check],
        }
        write_files(Path("results"), {f"checks/{series}.json": json.dumps(result)})

    def ready(self, **options):
        wheel = self.wheel(**options)
        self.checked(options.get("commit", COMMIT))
        self.tested(wheel, "smoke")
        self.tested(wheel, "gpu", gpus=("gfx90a:sramecc+",))
        return wheel

    def release(self, *words, channel="dev", code=0):
        options = ["--index", "index", "--channel", channel, "--results", "results", "--json"]
        found = main(["release", *map(str, words), *options])
        output = json.loads(self._capsys.readouterr().out)
        assert found == code, output
        return output["error"]["message"] if code else output


@pytest.fixture
def desk(sound_files, capsys):  # noqa: F811
    return Desk(sound_files, capsys)
