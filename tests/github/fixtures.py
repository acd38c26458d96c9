"""Fixtures for every test that talks to GitHub. Import them into a folder's conftest.py."""

import pytest

from tests.github import published
from tests.github.hub import NAME, Hub
from tests.github.server import TOKEN, Server
from tests.helpers import git


@pytest.fixture
def server(monkeypatch):
    """A server without routes, which the environment names as GitHub's API."""
    server = Server()
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.close()


@pytest.fixture
def hub(server, tmp_path, monkeypatch):
    """An empty repository on that server. All that it is asked and answers is held against GitHub's API."""
    monkeypatch.setenv("GITHUB_REPOSITORY", NAME)
    git(tmp_path, "init", "-q", "--bare", "--template=", "-b", "main", "origin.git")
    yield Hub(server, tmp_path / "origin.git")
    for exchange in server.exchanges if published.is_installed() else ():
        published.check_exchange(exchange)
