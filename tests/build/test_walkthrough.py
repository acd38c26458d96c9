import os
import re
import shutil
import subprocess
import sys

import yaml

from tests.build.machine import SMOKE, member
from tests.helpers import CHECKOUT, commit, git, write_files
from tests.maintain.shop import changed
from tests.servers import FileServer


def test_the_walkthrough_runs_on_an_installed_torchfork(site, tmp_path):
    """Installed from a git URL, so that only what the package ships is there."""
    copy, installed, work = tmp_path / "copy", tmp_path / "installed", tmp_path / "work"
    for name in git(CHECKOUT, "ls-files", "-co", "--exclude-standard", ":!tests").splitlines():
        if (CHECKOUT / name).exists():
            write_files(copy, {name: (CHECKOUT / name).read_bytes()})
    commit(copy, {})
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={installed}"]
    subprocess.run([*pip, f"git+file://{copy}"], check=True)
    shutil.rmtree(copy)

    source = site.upstream / "c10/core/answer.cpp"
    commit(site.upstream, {source: changed(source.read_text(), "answer() {", "answer() noexcept {")})
    git(site.upstream, "tag", "v2.6.1")
    server = FileServer(tmp_path / "index")
    env = os.environ | site.env | {"UPSTREAM": str(site.upstream), "OLD": "v2.6.0", "NEW": "v2.6.1"}
    env |= {
        "PATCH": f"{site.root}/patches/fixes/answer.patch",
        "INDEX": str(server.folder),
        "URL": server.url,
    }
    env |= {"PYTHONPATH": str(installed), "PATH": f"{installed}/bin:{env['PATH']}", "no_proxy": "127.0.0.1"}
    env |= {"LD_LIBRARY_PATH": str(site.rocm / "lib"), "PIP_INDEX_URL": f"{server.url}/empty/"}
    work.mkdir()

    def shell(commands, **changes):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", commands],
            cwd=work,
            env=env | changes,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    index_for_tools = env.pop("PIP_INDEX_URL")
    assert "fused-sgd-host-wait" in shell("torchfork status")  # the project that ships
    start, *steps, install = re.findall(
        r"```sh\n(.*?)```", (CHECKOUT / "docs/walkthrough.md").read_text(), re.S
    )
    shell(start)
    config = yaml.safe_load((work / "fork.yaml").read_text())
    config["lines"]["2.6"]["env"] = site.settings
    config["release"]["libraries"] = {"notices": {"libhelper*": str(site.root / "helper.txt")}}
    write_files(work, {"fork.yaml": yaml.safe_dump(config), "suites/smoke.py": SMOKE})
    assert "resolved   my-fixes/answer" in "".join(map(shell, steps))
    assert re.search(
        r"^2\.6\.1\+rocm6\.4\.rev\.\d+\.gfx90a 6\.4\.1$", shell(install, PIP_INDEX_URL=index_for_tools), re.M
    )
    server.close()

    [wheel] = work.glob("dist/*/*.whl")
    assert b"my-fixes/answer" in member(wheel, "torchfork.json")
    assert "What landed, in <code>c10/core/answer.cpp" in (wheel.parent / "report.html").read_text()
    assert (work / ".github/workflows/bot.yml").exists()
