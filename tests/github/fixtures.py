"""Fixtures for every test that talks to GitHub. Import them into a folder's conftest.py."""

import pytest

from tests.github.server import TOKEN, Server


@pytest.fixture
def server(monkeypatch):
    """A server without routes, which the environment names as GitHub's API."""
    server = Server()
    monkeypatch.setenv("GITHUB_API_URL", server.url)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.close()
