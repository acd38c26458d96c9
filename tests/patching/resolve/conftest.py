import json

import pytest

from pipeline.cli import main
from tests.helpers import commit, git, show


class Drift:
    """A patch written on a base, and an upstream that has gone on from that base."""

    def __init__(self, folder, capsys, with_base):
        self.repo, self.patch, self._capsys = folder / "repo", folder / "change.patch", capsys
        self.with_base = with_base

    def land(self, base, patched, upstream, *options):
        start = commit(self.repo, base, "Base")
        commit(self.repo, patched, "The patch")
        git(self.repo, "format-patch", "-1", f"--base={start}", f"--output={self.patch}")
        git(self.repo, "reset", "-q", "--hard", start)
        commit(self.repo, upstream, "Upstream goes on")
        commit(self.repo, {"unrelated.txt": "x\n"}, "Unrelated")
        if not self.with_base:
            git(self.repo.parent, "clone", "-q", "--depth=1", f"file://{self.repo}", "shallow")
            self.repo = self.repo.with_name("shallow")
        code = main(["apply", str(self.patch), "--repo", str(self.repo), "--json", *options])
        [self.result] = json.loads(self._capsys.readouterr().out)["results"]
        [landed] = self.result["patches"]
        assert code == (3 if landed["status"] == "conflict" else 0)
        assert git(self.repo, "status", "--porcelain") == ""
        return landed

    def text(self, path):
        return show(self.repo, self.result["commit"], path).decode()


@pytest.fixture
def drift(tmp_path, capsys):
    return Drift(tmp_path, capsys, with_base=True)


@pytest.fixture(params=[True, False], ids=["with the base", "shallow"])
def any_drift(request, tmp_path, capsys):
    return Drift(tmp_path, capsys, request.param)
