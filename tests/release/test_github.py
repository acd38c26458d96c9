import hashlib
import json
from functools import partial
from pathlib import Path

import pytest

from pipeline.cli import release as command
from pipeline.fork.series import make_fork
from pipeline.project.loading import Project
from tests.github.hub import NAME
from tests.github.server import HANG_UP, Reply, refusal
from tests.helpers import commit, git, write_files, write_script
from tests.security.records import record
from tests.wheel.wheels import write_wheel

TAG = "v2.6.0+rocm6.4.rev.1-gfx90a"


class Releases:
    """GitHub's releases, on the loopback server."""

    def __init__(self, server, origin):
        self.origin, self.releases, self.assets, self.content = origin, [], [], {}
        self.immutable, self.release_of = False, {}
        self._server, top = server, "/repos/{owner}/{repo}"
        for method, path, handler in (
            ("GET", "", lambda request, **_: {"clone_url": str(origin)}),
            ("GET", "/releases", lambda request, **_: server.page(request, self.releases)),
            ("POST", "/releases", self._create),
            ("PATCH", "/releases/{release_id}", self._edit),
            ("GET", "/releases/{release_id}/assets", self._list),
            ("POST", "/releases/{release_id}/assets", self._upload),
            ("DELETE", "/releases/assets/{asset_id}", self._delete),
        ):
            server.route(method, top + path, handler)

    def _create(self, request, **_):
        address = f"{self._server.url}/repos/{NAME}/releases/{len(self.releases) + 1}"
        facts = {
            "id": len(self.releases) + 1,
            "html_url": address,
            "upload_url": address + "/assets{?name,label}",
            "prerelease": False,
        }
        self.releases.append(facts | request.json)
        return Reply(201, dict(self.releases[-1]))

    def _edit(self, request, release_id, **_):
        self.releases[int(release_id) - 1] |= request.json | {"immutable": self.immutable}
        return dict(self.releases[int(release_id) - 1])

    def _list(self, request, release_id, **_):
        held = [each for each in self.assets if self.release_of.get(each["id"], 1) == int(release_id)]
        return self._server.page(request, held)

    def _upload(self, request, release_id, **_):
        if self.releases[int(release_id) - 1].get("immutable"):
            return refusal(422, "Cannot upload assets to an immutable release.")
        self.release_of[len(self._server.requests)] = int(release_id)
        name, digest = request.query["name"], f"sha256:{hashlib.sha256(request.body).hexdigest()}"
        if any(asset["name"] == name for asset in self.assets):
            return refusal(422, "already_exists")
        self.content[name] = request.body
        facts = {
            "id": len(self._server.requests),
            "name": name,
            "state": "uploaded",
            "size": len(request.body),
        }
        self.assets.append(facts | {"digest": digest})
        return Reply(201, dict(self.assets[-1]))

    def _delete(self, request, asset_id, **_):
        self.assets[:] = [asset for asset in self.assets if asset["id"] != int(asset_id)]
        return Reply(204)


@pytest.fixture
def github(hub, server, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    return Releases(server, tmp_path / "origin.git")


@pytest.fixture
def fork(desk, github):
    commit("upstream", {"a": "a"})
    git("upstream", "push", "-q", github.origin, "main")
    return make_fork(Project.load(Path.cwd()), "2.6").commit


def test_an_interrupted_upload_is_finished_by_the_same_command(desk, github, server, fork):
    wheel = desk.ready(commit=fork)
    server.fail("POST", "/releases", HANG_UP, after_acting=True)
    server.fail("POST", "/assets", HANG_UP, times=4)
    desk.release(wheel, "--github", NAME, code=4)
    assert [release["draft"] for release in github.releases] == [True]

    github.assets.append({"id": 0, "name": wheel.name, "state": "open", "size": 1})
    desk.release(wheel, "--github", NAME)
    [release] = github.releases
    assert (release["tag_name"], release["draft"], release["prerelease"]) == (TAG, False, True)
    assert "pip install" in release["body"]
    assert git(github.origin, "rev-parse", TAG) == fork
    assert github.content[wheel.name] == wheel.read_bytes()
    assert github.content[f"{wheel.name}.sha256"].startswith(
        hashlib.sha256(wheel.read_bytes()).hexdigest().encode()
    )

    writes = server.writes
    desk.release(wheel, "--github", NAME)
    assert server.writes == writes
    desk.release(wheel, "--github", NAME, channel="stable")
    assert not github.releases[0]["prerelease"]


def test_a_wheel_above_the_size_limit_goes_in_parts(desk, github, fork, monkeypatch):
    wheel = desk.wheel(commit=fork)
    limit = wheel.stat().st_size // 3 + 1
    monkeypatch.setattr(command, "Uploader", partial(command.Uploader, largest_asset=limit))
    desk.release(wheel, "--github", NAME)
    parts = [content for name, content in sorted(github.content.items()) if ".part" in name]
    assert (len(parts), b"".join(parts)) == (3, wheel.read_bytes())
    assert "cat torch-" in github.releases[0]["body"]


def test_a_tag_is_never_moved(desk, github, fork):
    git("upstream", "push", "-q", github.origin, f"{commit('upstream', {'a': 'b'})}:refs/tags/{TAG}")
    assert f"The tag {TAG}" in desk.release(desk.wheel(commit=fork), "--github", NAME, code=2)
    assert github.releases == []


@pytest.fixture
def shallow(desk, github):
    """A wheel whose base came without its history, which the remote does not have either."""
    commit("upstream", {"a": "a", ".github/workflows/test.yml": "on: push\n"})
    commit("upstream", {"a": "b"})
    fork = make_fork(Project.load(Path.cwd()), "2.6")
    source = {"git": fork.base.source.git, "ref": fork.base.source.ref}
    return desk.wheel(commit=fork.commit, base=fork.base.commit, source=source), fork.commit


def test_the_history_of_a_shallow_base_is_fetched_for_the_tag(desk, github, shallow):
    wheel, fork = shallow
    desk.release(wheel, "--github", NAME)
    assert git(github.origin, "rev-parse", TAG) == fork
    assert git("upstream", "rev-parse", "HEAD^") in git(github.origin, "rev-list", TAG)


@pytest.mark.parametrize("obstacle", ["a shallow source", "a token that may not push workflows"])
def test_the_tag_gets_the_files_where_the_commit_cannot_go(desk, github, shallow, obstacle):
    wheel, fork = shallow
    if obstacle == "a shallow source":
        Path("upstream/.git/shallow").write_text(git("upstream", "rev-parse", "HEAD") + "\n")
    else:
        refuse = "read old new ref; ! git ls-tree -r --name-only $new | grep .github/workflows/"
        write_script(github.origin / "hooks/pre-receive", refuse)
    desk.release(wheel, "--github", NAME)
    assert git(github.origin, "ls-tree", "-r", "--name-only", TAG) == "a"
    assert fork in git(github.origin, "log", "--format=%s", TAG)
    desk.release(wheel, "--github", NAME)
    assert len(github.releases) == 1


def test_a_wheel_beside_torch_shares_its_release(desk, github, fork):
    triton = write_wheel({"triton/__init__.py": ""}, "triton", "3.2.0", "py3-none-any")
    torch, beside = desk.release(triton, desk.wheel(commit=fork), "--github", NAME)["wheels"]
    [release] = github.releases
    assert github.content[triton.name] == triton.read_bytes()
    assert (release["tag_name"], beside["github"]) == (TAG, torch["github"])


@pytest.mark.parametrize("immutable", [False, True])
def test_a_later_wheel_joins_the_release_or_gets_the_next(desk, github, server, fork, immutable):
    github.immutable = immutable
    first, later = (desk.wheel(commit=fork, python=python) for python in ("312", "313"))
    desk.release(first, "--github", NAME)
    desk.release(first, later, "--github", NAME)
    assert [each["tag_name"] for each in github.releases] == [TAG, f"{TAG}-2"][: 1 + immutable]
    assert github.content[later.name] == later.read_bytes()
    assert (later.name in github.releases[-1]["body"], github.releases[-1]["draft"]) == (True, False)
    assert (later.name in github.releases[0]["body"]) != immutable
    writes = server.writes
    desk.release(first, later, "--github", NAME)
    assert server.writes == writes


def test_the_advisories_go_with_the_wheel_and_a_later_one_stops_no_upload(desk, github, fork):
    wheel = desk.ready(commit=fork)
    for name in "AB":
        write_files(Path("advisories"), {f"{name}.json": json.dumps(record(name))})
        desk.release(wheel, "--github", NAME)
    assert len(json.loads(github.content[f"{wheel.name}.openvex.json"])["statements"]) == 1
