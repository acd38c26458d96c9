import os

import pytest

from tests.maintain.shop import Shop


@pytest.fixture
def shop(tmp_path):
    made = Shop(tmp_path)
    os.chdir(made.root)
    return made
