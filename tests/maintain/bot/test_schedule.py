import pytest
import yaml

from pipeline.maintain.bot.newest import newest_package, newest_tag
from tests.helpers import git, needs, show
from tests.maintain.pick.world import FILE, Clone, values

TIMER = {"schedule": "23 4 * * *"}


@pytest.fixture
def upstream(hosted, run, tmp_path, monkeypatch):
    """The hosted clone becomes a project with two lines of this upstream, and one patch."""
    upstream = Clone(tmp_path / "upstream")
    upstream.git("tag", "v2.1.0")
    lines = {
        "2.1": {"torch": "2.1.0", "source": {"git": upstream.path.as_uri(), "ref": "v2.1.0"}},
        "next": {"torch": "2.14.0", "source": {"git": upstream.path.as_uri(), "ref": upstream.root}},
    }
    config = {"format": 1, "lines": lines, "bot": {"follow": {"next": "release/2.14"}}}
    hosted.commit("main", {"fork.yaml": yaml.dump(config)})
    monkeypatch.chdir(hosted.path)
    fix = upstream.edit("ours", "Fix it", v5="fixed")
    assert run("pick", fix, "--repo", upstream.path, "--onto", upstream.root, "--into", "fixes").code == 0
    hosted.commit("main", {})
    hosted.push()
    return upstream


def test_each_line_gets_one_pull_request_whose_patches_land(
    hub, upstream, deliver, run, tmp_path, monkeypatch
):
    assert (deliver(TIMER).code, hub.pulls) == (0, {})
    upstream.git("tag", "v2.1.1", upstream.edit("release/2.1", v6="point_release"))
    upstream.git("tag", "v2.14.0", upstream.edit("release/2.14", v30="newer"))
    assert deliver(TIMER).code == 0
    first, second = hub.pulls.values()
    assert (first.title, first.base) == ("Rebase line 2.1 onto v2.1.1", "main")
    assert "please review" in first.body and "please review" not in second.body
    lines = yaml.safe_load(show(hub.origin, second.head, "fork.yaml"))["lines"]
    assert [line["source"]["ref"] for line in lines.values()] == [
        "v2.1.0",
        upstream.git("rev-parse", "v2.14.0"),
    ]

    branches = hub.branches()
    assert (deliver({"workflow": "rebase.yml"}).code, hub.branches()) == (0, branches)
    upstream.git("tag", "v2.1.2", upstream.edit("release/2.1", v20="point_release"))
    deliver(TIMER)
    assert (len(hub.pulls), first.title) == (2, "Rebase line 2.1 onto v2.1.2")

    git(tmp_path, "clone", "-q", "--branch", first.head, hub.origin, "merged")
    monkeypatch.chdir(tmp_path / "merged")
    [fork] = run("fork", "--line", "2.1", "--json").json["results"]
    assert values(fork["repo"], fork["commit"]) == upstream.values("v2.1.2") | {"v5": "fixed"}


def test_a_conflict_without_a_choice_fails_the_run_but_not_the_other_lines(
    hub, upstream, deliver, monkeypatch
):
    monkeypatch.setattr("pipeline.patching.work.STEPS_FOR_A_CHANGE", -1000)
    upstream.git("tag", "v2.1.1", upstream.edit("release/2.1", v5="theirs"))
    upstream.edit("release/2.14", v30="newer")
    assert (deliver(TIMER, "--dry-run").code, hub.server.writes) == (3, [])
    ran = deliver(TIMER)
    report = ran.json["answers"][0]["text"]
    assert FILE in report and "torchfork rebase --line 2.1 --onto v2.1.1" in report
    assert (ran.code, [pull.head for pull in hub.pulls.values()]) == (3, ["rebase/line-next"])


def test_a_line_with_nothing_to_follow_says_so(hosted, upstream, deliver):
    config = yaml.safe_load((hosted.path / "fork.yaml").read_text())
    config["lines"]["2.1"]["source"] = {"tarball": "torch.tar.gz", "sha256": "a" * 64}
    hosted.commit("main", {"fork.yaml": yaml.dump(config | {"bot": {}})})
    hosted.push()
    tarball, pinned = (answer["text"] for answer in deliver(TIMER).json["answers"])
    assert "a tarball" in tarball and "bot.follow" in pinned


def test_the_newest_tag_is_of_the_same_minor_version():
    tags = ["v2.1.0", "v2.1.9", "v2.1.10", "v2.1.11-rc1", "v2.14.0-rc1", "v2.14.0-rc2", "ciflow/trunk/9"]
    assert [newest_tag(tag, tags) for tag in ("v2.1.0", "v2.1.10", "v2.14.0-rc1")] == [
        "v2.1.10",
        None,
        "v2.14.0-rc2",
    ]


@needs("dpkg")
def test_the_newest_debian_package_is_of_the_same_minor_version():
    versions = ["2.6.0+dfsg-9", "2.6.0+dfsg-10", "2.6.0+dfsg-10~bpo1", "2.9.0+dfsg-1"]
    assert newest_package("2.6.0+dfsg-7", versions) == "2.6.0+dfsg-10"
    assert newest_package("2.6.0+dfsg-10", versions) is None


def test_a_conflict_gives_a_draft_whose_choice_a_comment_changes(hub, upstream, deliver, say):
    upstream.git("tag", "v2.1.1", upstream.edit("release/2.1", v6="theirs"))
    assert deliver(TIMER).code == 0
    [draft] = (pull for pull in hub.pulls.values() if pull.head == "rebase/line-2.1")
    assert draft.draft and "took `merged`" in draft.body
    assert say(draft, "/torchfork take patch-blocks").code == 0 and deliver(TIMER).code == 0
    assert "took `patch-blocks`" in draft.body


def watching(hosted, *branches):
    config = yaml.safe_load((hosted.path / "fork.yaml").read_text())
    config["lines"].pop("next", None)
    hosted.commit("main", {"fork.yaml": yaml.dump(config | {"bot": {"watch": {"2.1": list(branches)}}})})
    hosted.push()


def test_a_watched_branch_keeps_one_issue_current(hub, hosted, upstream, deliver):
    watching(hosted, "main")
    upstream.edit("main", v30="elsewhere")
    assert (deliver(TIMER).code, hub.server.writes) == (0, [])
    cause = upstream.edit("main", "Rework @it", v5="theirs")
    upstream.edit("main", v5="theirs_again")
    assert (deliver(TIMER).code, hub.pulls) == (0, {})
    [issue] = hub.issues
    assert f"would **conflict** in `{FILE}`\n  - since `{cause}` `Rework @it`\n" in issue["body"]

    upstream.edit("main", v5="theirs_once_more")
    issue["state"] = "closed"
    assert (deliver(TIMER).code, len(hub.server.writes)) == (0, 1)
    taken = upstream.edit("main", v5="fixed")
    deliver(TIMER)
    assert (hub.issues, issue["state"]) == ([issue], "open")
    assert f"**taken** by upstream\n  - in `{taken}`" in issue["body"] and "conflict" not in issue["body"]
    upstream.git("branch", "-f", "quiet", upstream.root)
    watching(hosted, "quiet")
    assert (deliver(TIMER).code, issue["state"]) == (0, "closed")


@pytest.mark.e2e
def test_a_watched_branch_that_is_gone_hides_no_other(hub, hosted, upstream, deliver):
    watching(hosted, "gone", "main")
    upstream.edit("main", v5="theirs")
    assert (deliver(TIMER, "--dry-run").code, hub.server.writes) == (2, [])
    deliver(TIMER)
    assert "could not be tried" in hub.issues[0]["body"] and "would **conflict**" in hub.issues[0]["body"]
