import pytest

from tests.build.machine import Site
from tests.servers import FileServer


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def cache_server():
    server = FileServer()
    yield server
    server.close()
