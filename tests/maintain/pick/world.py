"""A clone with a main branch and two release branches, and the command run in this process."""

import pytest

from pipeline.cli import main
from tests.helpers import Ran, commit, git, show

FILE = "aten/kernel.py"
RELEASES = ("release/2.1", "release/2.14")


class Clone:
    def __init__(self, path):
        self.path = path
        self.root = commit(path, {FILE: "".join(f"v{number} = {number}\n" for number in range(40))}, "Start")
        for branch in RELEASES:
            self.git("branch", branch)

    def git(self, *arguments):
        return git(self.path, *arguments)

    def commit(self, branch, files, message="change"):
        """A branch that is not there starts from main. Main is checked out again afterwards."""
        if branch == "main":
            return commit(self.path, files, message)
        self.git("switch", "-q", *([] if self.git("branch", "--list", branch) else ["-c"]), branch)
        made = commit(self.path, files, message)
        self.git("switch", "-q", "main")
        return made

    def edit(self, branch, message="change", **values):
        """Commit new values for variables of FILE."""
        lines = self.values(branch if self.git("branch", "--list", branch) else "main") | values
        return self.commit(
            branch, {FILE: "".join(f"{name} = {value}\n" for name, value in lines.items())}, message
        )

    def values(self, revision):
        return values(self.path, revision)

    def push(self):
        self.git("push", "-q", "--force", "--all", "origin")


def values(repo, revision):
    return dict(line.split(" = ") for line in show(repo, revision, FILE).decode().splitlines())


def statuses(result):
    return [patch["status"] for patch in result["patches"]]


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / "clone")


@pytest.fixture
def hosted(clone, hub, monkeypatch):
    """The clone, with the hub's repository as its origin. Retries do not wait."""
    monkeypatch.setattr("pipeline.github.client.time", type("Time", (), {"sleep": lambda seconds: None}))
    clone.git("remote", "add", "origin", hub.origin)
    clone.push()
    return clone


@pytest.fixture
def run(capsys):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Ran(code, *capsys.readouterr())

    return run
