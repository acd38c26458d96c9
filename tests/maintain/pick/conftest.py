import pytest

from tests.github.fixtures import hub, server
from tests.maintain.pick.world import clone, hosted, run

__all__ = ["clone", "hosted", "hub", "run", "server"]


@pytest.fixture
def pick(run, clone):
    return lambda *arguments: run("pick", *arguments, "--repo", clone.path, "--json")
