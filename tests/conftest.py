import os
from collections import Counter
from pathlib import Path

import pytest

from tests.helpers import CHECKOUT

# Where .ci/tools puts what Debian does not have. Before any test module asks whether a program is there.
_TOOLS = CHECKOUT / ".nox/tools"
os.environ["PATH"] += f"{os.pathsep}{_TOOLS}/bin"
os.environ.setdefault("OCTOKIT_PACKAGES", str(_TOOLS / "node_modules/@octokit"))


@pytest.fixture(scope="session")
def git_settings(tmp_path_factory):
    file = tmp_path_factory.mktemp("user") / "gitconfig"
    file.write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    return file


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch, git_settings):
    """Each test starts in an empty folder, without the user's git settings or tokens."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    hidden = ("GITHUB_", "GH_", "GIT_AUTHOR_", "GIT_COMMITTER_")
    if not request.node.get_closest_marker("e2e"):  # those use the real toolchains, sources and GPUs
        hidden += ("HSA_", "NCCL_", "RCCL_", "HIP_VISIBLE", "ROCR_VISIBLE", "CUDA_VISIBLE")
        monkeypatch.setenv("TORCHFORK_HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.startswith(hidden)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TORCHFORK_DEBIAN_SNAPSHOTS", "")  # no test asks Debian's own archive
    monkeypatch.delenv("TORCHFORK_OFFLINE", raising=False)
    monkeypatch.setenv("GITHUB_API_URL", "https://api.github.invalid")
    monkeypatch.setenv("TORCHFORK_OSV_URL", "http://127.0.0.1:0")  # no test asks the real service
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(git_settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def real_wheel():
    named = os.environ.get("TORCHFORK_TEST_WHEEL")
    wheel = Path(named) if named else next(CHECKOUT.glob("dist/*/torch-*.whl"), None)
    return wheel or pytest.skip("needs a built wheel under dist/, or TORCHFORK_TEST_WHEEL")


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that no worker is left alone with it at the end."""
    items.sort(key=lambda item: item.path.name != "test_provisioned.py")


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    skipped = Counter(
        each.longrepr[2].removeprefix("Skipped: ") for each in terminalreporter.stats.get("skipped", ())
    )
    for reason, count in skipped.most_common():
        terminalreporter.line(f"Skipped {count} test(s): {reason}")
    if skipped:
        terminalreporter.line("On Debian or Ubuntu, this installs the programs that they need: .ci/tools")
