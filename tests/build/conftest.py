import shutil

import pytest

from tests.build.machine import TOOLS, Site
from tests.servers import FileServer


@pytest.fixture
def site(tmp_path):
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        pytest.skip(f"needs {', '.join(missing)}")
    return Site(tmp_path)


@pytest.fixture
def cache_server():
    server = FileServer()
    yield server
    server.close()
