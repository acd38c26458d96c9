import sys
from pathlib import Path

import pytest

from pipeline.suites import environment
from pipeline.support.errors import BadInput
from pipeline.support.folders import home
from pipeline.toolchain.host import HostToolchain
from pipeline.toolchain.uv import install_by_links
from pipeline.wheel.archive import open_wheel
from tests.wheel.wheels import write_wheel

TOOLCHAIN = HostToolchain("host", sys.executable)


def wheel(name, text, tag="py3-none-any", **more):
    return write_wheel({f"{name}.py": text}, name, "1", tag, **more).absolute()


def install(label, *wheels):
    TOOLCHAIN.create_venv(venv := home("tmp", label))
    finished = install_by_links(TOOLCHAIN, venv, Path("house").absolute(), [], wheels)
    assert finished.code == 0, finished.output
    return {file.stem: file for file in venv.glob("lib/*/site-packages/[a-z]*.py")}


def test_only_what_has_not_changed_is_linked():
    wheel("needed", "1", folder="house")
    runtime = wheel("runtime", "1")
    first = install("first", wheel("tested", "1", requires=["needed"]), runtime)
    second = install("second", wheel("tested", "2", requires=["needed"]), runtime)
    assert {name for name in first if first[name].samefile(second[name])} == {"needed", "runtime"}
    assert (first["tested"].read_text(), second["tested"].read_text()) == ("1", "2")
    assert not list(home("tmp").glob("uv-*/**/tested.py"))


def test_a_rewritten_wheel_is_read_again_and_old_caches_go():
    Path("house").mkdir()
    for text in "123":
        assert install(text, wheel("tested", "0"), wheel("runtime", text))["runtime"].read_text() == text
    assert len(list(home("tmp").glob("uv-*"))) == 2


@pytest.mark.parametrize(("tag", "needs"), [("cp27-cp27mu-linux_x86_64", ""), ("py3-none-any", "<3")])
def test_a_wheel_for_another_python_is_bad_input(tag, needs):
    class Linking(HostToolchain):
        def pip_install(self, venv, requirements, wheels=()):
            return install_by_links(self, venv, Path.cwd(), requirements, wheels)

    metadata = "Metadata-Version: 2.1\nName: tested\nVersion: 1\n" + f"Requires-Python: {needs}\n" * bool(
        needs
    )
    path = write_wheel({"INFO/METADATA": metadata}, "tested", "1", tag)
    home("tmp").mkdir(parents=True)
    with open_wheel(path) as opened, pytest.raises(BadInput, match="not for the Python"):
        environment.install([opened], [], Linking("host", sys.executable), home("tmp", "test"))
