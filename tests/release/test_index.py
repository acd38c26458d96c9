"""The index, as real pip and uv see it through a server on loopback."""

import hashlib
import html
import json
import os
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

import pytest
from packaging.version import Version

from tests.helpers import command_line, write_files
from tests.servers import FileServer
from tests.wheel.wheels import write_wheel

FOLDER = Path("index/dev/rocm6.4/gfx90a")
DIE_AT_THE_NTH_WRITE = """
import itertools, os, pathlib, sys
from pipeline.cli import main
count, replace = itertools.count(1), pathlib.Path.replace
def replace_or_die(self, target):
    if "/index/" in str(target) and next(count) == int(sys.argv[1]):
        os._exit(9)
    return replace(self, target)
pathlib.Path.replace = replace_or_die
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def web(tmp_path):
    """Serves our index, and a stand-in for the public one, with a later torch and torch's dependency."""
    for name, number in (("torch", "2.6.0"), ("torch", "9.0"), ("dependency", "1.0")):
        write_wheel({f"{name}/public.py": ""}, name, number, "py3-none-any", folder=f"public/{name}")
        links = "".join(
            f'<a href="{wheel.name}">{wheel.name}</a>' for wheel in Path("public", name).glob("*.whl")
        )
        write_files(tmp_path, {f"public/{name}/index.html": f"<!DOCTYPE html>{links}"})
    server = FileServer(tmp_path)
    yield server
    server.close()


def install(web, installer, *words, index="public"):
    """The version of torch that was installed."""
    target = f"target-{len(list(Path().glob('target-*')))}"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    env |= {"no_proxy": "127.0.0.1", "PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1", "UV_NO_CACHE": "1"}
    program = {
        "pip": ["pip", "--disable-pip-version-check", "--no-cache-dir", "install"],
        "uv": ["uv", "pip", "install", "--python", sys.executable],
    }[installer]
    options = ["--index-url", f"{web.url}/{index}/", "--target", target]
    subprocess.run([sys.executable, "-m", *program, *options, *words], env=env, check=True)
    assert list(Path(target).glob("dependency-*"))
    return next(Path(target).glob("torch-*.dist-info")).stem.partition("-")[2]


def listed():
    """The wheels that the page names; each must be there with its hash and its metadata."""
    page = (FOLDER / "torch/index.html").read_text()
    links = re.findall(r'href="([^#]+)#sha256=(\w+)".*?data-core-metadata="sha256=(\w+)"', page, re.S)
    for link, *hashes in links:
        files = (FOLDER / "torch" / (unquote(link) + ending) for ending in ("", ".metadata"))
        assert [hashlib.sha256(file.read_bytes()).hexdigest() for file in files] == hashes
    return sorted(unquote(link) for link, *_ in links)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_printed_command_takes_our_torch_and_the_public_dependencies(desk, web, installer):
    wheels = [desk.wheel(revision, requires=["dependency"]) for revision in (9, 10)]
    command = desk.release(*wheels, "--url", f"{web.url}/index")["wheels"][0]["install"]
    words = shlex.split(command)[2:]
    assert install(web, installer, *words) == "2.6.0+rocm6.4.rev.9"
    assert any(path.endswith(".whl.metadata") for path, _ in web.requests)

    newest = [*words[:2], "torch>=2.6,<2.7"]
    assert install(web, installer, *newest) == "2.6.0+rocm6.4.rev.10"
    reason = 'Hangs on "gfx90a" <b>'
    desk.release(wheels[1].name, "--yank", reason)
    assert install(web, installer, *newest) == "2.6.0+rocm6.4.rev.9"
    assert (
        html.unescape(re.search('data-yanked="(.*)"', (FOLDER / "torch/index.html").read_text())[1]) == reason
    )
    desk.release(wheels[1])
    assert "data-yanked" in (FOLDER / "torch/index.html").read_text()
    desk.release(wheels[1].name, "--unyank")
    assert "data-yanked" not in (FOLDER / "torch/index.html").read_text()


def test_a_repeat_changes_nothing_and_no_file_is_replaced(desk):
    def snapshot():
        return {file: file.read_bytes() for file in Path("index").rglob("*") if file.is_file()}

    wheel = desk.wheel()
    desk.release(wheel)
    before = snapshot()
    assert not desk.release(wheel)["wheels"][0]["new"]
    assert "never replaced" in desk.release(desk.wheel(files={"torch/extra.py": "x"}), code=1)
    assert "unknown wheel" in desk.release("torch.whl", "--yank", "Why.", code=2)
    assert snapshot() == before


@pytest.mark.parametrize("write", range(1, 9))
def test_a_kill_at_any_write_leaves_a_working_index_that_a_repeat_completes(desk, write):
    first, second = desk.wheel(1), desk.wheel(2)
    desk.release(first)
    words = [str(write), "release", str(second), "--index", "index"]
    assert subprocess.run([sys.executable, "-c", DIE_AT_THE_NTH_WRITE, *words]).returncode == 9
    assert first.name in listed()
    desk.release(second)
    assert listed() == [first.name, second.name]


def test_publishers_at_once(desk):
    wheels = [desk.wheel(revision) for revision in range(1, 5)]
    runs = [subprocess.Popen(command_line("release", wheel, "--index", "index")) for wheel in wheels]
    assert [run.wait() for run in runs] == [0] * 4
    assert listed() == [wheel.name for wheel in wheels]


def test_a_damaged_record_is_not_overwritten(desk):
    desk.release(desk.wheel())
    (FOLDER / "releases.json").write_text("{")
    assert "cannot be read" in desk.release(desk.wheel(2), code=2)
    (FOLDER / "releases.json").unlink()
    assert "without releases.json" in desk.release(desk.wheel(2), code=2)
    assert len(listed()) == 1


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_printed_command_installs_the_whole_set(desk, web, installer):
    torch = desk.wheel(requires=["dependency", "my.Triton==3.2.0+rocm6.4"])
    others = [
        write_wheel({"triton/ours.py": ""}, "my_triton", "3.2.0+rocm6.4", "py3-none-any"),
        # The public index has this very version.
        write_wheel({"dependency/ours.py": ""}, "dependency", "1.0", "py3-none-any"),
        write_wheel({"vision/ours.py": ""}, "vision", "0.21.0+rocm6.4", "py3-none-any", ["torch==2.6.0"]),
    ]
    published = desk.release(*others, torch, "--url", f"{web.url}/index")["wheels"]
    [command] = {each["install"] for each in published}
    assert install(web, installer, *shlex.split(command)[2:]) == "2.6.0+rocm6.4.rev.1"
    ours = {file.parent.name for file in Path().glob("target-0/*/ours.py")}
    assert ours == {"dependency", "triton", "vision"}
    packages = re.findall('href="(.*)/"', (FOLDER / "index.html").read_text())
    assert packages == ["dependency", "my-triton", "torch", "vision"]
    assert listed() == [torch.name]
    assert all(other.name in Path(published[0]["notes"]).read_text() for other in others)


@pytest.mark.parametrize(
    ("installer", "option", "as_json"),
    [("uv", "--exclude-newer", False), ("uv", "--exclude-newer", True), ("pip", "--uploaded-prior-to", True)],
)
def test_an_installer_can_skip_recent_uploads(desk, web, installer, option, as_json):
    if installer == "pip" and Version(version("pip")) < Version("26"):
        pytest.skip("needs pip 26, for --uploaded-prior-to")
    first = desk.wheel(1, requires=["dependency"])
    desk.release(first, write_wheel({}, "dependency", "1.0", "py3-none-any"))
    record = FOLDER / "releases.json"
    record.write_text(
        re.sub(r'"published": ".*"', '"published": "2020-01-01T01:00:00+01:00"', record.read_text())
    )
    desk.release(first.name, "--yank", "")
    assert json.loads((FOLDER / "torch/index.json").read_text())["files"][0]["yanked"] is True
    desk.release(first.name, "--unyank")
    desk.release(desk.wheel(2, requires=["dependency"]))

    page = json.loads((FOLDER / "torch/index.json").read_text())
    assert (page["meta"]["api-version"], len(page["versions"])) == ("1.1", 2)
    assert [page["files"][0][key] for key in ("size", "upload-time")] == [
        first.stat().st_size,
        "2020-01-01T00:00:00Z",
    ]
    web.serves_json = as_json
    words = [option, "2021-01-01T00:00:00Z", "torch"]
    assert install(web, installer, *words, index=FOLDER) == "2.6.0+rocm6.4.rev.1"
