import os
from pathlib import Path

import pytest

from tests.helpers import CHECKOUT


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Each test starts in an empty folder, without the user's git settings or tokens."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    hidden = ("GITHUB_", "GH_")
    if not request.node.get_closest_marker("e2e"):  # those use the real toolchains, sources and GPUs
        hidden += ("HSA_", "NCCL_", "RCCL_", "HIP_VISIBLE", "ROCR_VISIBLE", "CUDA_VISIBLE")
        monkeypatch.setenv("TORCHFORK_HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.startswith(hidden)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GITHUB_API_URL", "https://api.github.invalid")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")


@pytest.fixture
def real_wheel():
    named = os.environ.get("TORCHFORK_TEST_WHEEL")
    wheel = Path(named) if named else next(CHECKOUT.glob("dist/*/torch-*.whl"), None)
    return wheel or pytest.skip("needs a built wheel under dist/, or TORCHFORK_TEST_WHEEL")


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that no worker is left alone with it at the end."""
    items.sort(key=lambda item: item.path.name != "test_provisioned.py")
