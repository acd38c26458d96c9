import pytest

from pipeline.maintain.bot import rebase
from tests.helpers import git
from tests.maintain.pick.world import FILE, values


@pytest.fixture
def pull(hosted, hub):
    hosted.edit("topic", "First", v5="mine")
    hosted.edit("topic", "Second", v20="mine")
    hosted.edit("main", v6="moved_on")
    hosted.push()
    return hub.add_pull(12, "topic")


def test_the_branch_is_replayed_on_its_base_once(hosted, hub, pull, say, board):
    old = hub.branches()["topic"]
    assert say(pull, "/torchfork rebase").code == 3 and "Choice `merged`" in board(pull)
    assert say(pull, "/torchfork rebase --take merged").code == 0
    assert git(hub.origin, "log", "--format=%B", "main..topic").split() == ["Second", "First"]
    assert values(hub.origin, "topic") == hosted.values("main") | {"v5": "mine", "v20": "mine"}
    assert old in board(pull) and "please review" in board(pull)
    rebased = hub.branches()
    assert (say(pull, "/torchfork rebase").code, hub.branches()) == (0, rebased)


def test_a_conflict_leaves_the_branch_and_stops_a_following_merge(hosted, hub, pull, say, board):
    hosted.edit("main", v20="theirs")
    hosted.push()
    before = hub.branches()
    ran = say(pull, "/torchfork rebase\n/torchfork merge")
    assert (ran.code, len(ran.json["answers"]), hub.branches()) == (3, 1, before)
    assert FILE in board(pull) and "git pull --rebase" in board(pull)


def test_a_branch_with_nothing_left_is_not_emptied(hosted, hub, pull, say, board):
    hosted.edit("main", v5="mine", v20="mine")
    hosted.push()
    before = hub.branches()
    assert (say(pull, "/torchfork rebase --take merged").code, hub.branches()) == (0, before)
    assert "can be closed" in board(pull)


@pytest.mark.parametrize("why", ["another repository", "protected", "default branch", "closed"])
def test_some_branches_are_never_rewritten(hub, pull, say, board, why):
    if why == "another repository":
        pull.head_repository = "contributor/torch"  # whose branch has the name of one of ours
    elif why == "protected":
        hub.protected.add("topic")
    elif why == "default branch":
        pull.head, pull.base = "main", "topic"
    else:
        hub.close(pull)
    before = hub.branches()
    assert (say(pull, "/torchfork rebase").code, hub.branches()) == (2, before)
    assert why in board(pull)


def test_a_push_meanwhile_is_not_overwritten(hosted, hub, pull, say, monkeypatch):
    def land_slowly(*arguments, land=rebase.land_or_resolve, **options):
        hosted.edit("topic", "Just pushed", v30="new")
        hosted.push()
        return land(*arguments, **options)

    monkeypatch.setattr(rebase, "land_or_resolve", land_slowly)
    assert say(pull, "/torchfork rebase --take merged").code == 2
    assert hub.branches()["topic"] == hosted.git("rev-parse", "topic")
