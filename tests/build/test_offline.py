"""`download`, and then a machine that has only that folder."""

import shutil
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from pipeline.fork.series import make_fork
from pipeline.fork.source import fetch_base
from pipeline.fork.source.saved import save_source
from pipeline.project.fork_yaml import Source
from pipeline.project.loading import Project
from pipeline.support import offline
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.folders import home
from pipeline.toolchain.pip import download_wheels
from tests.build.machine import provenance
from tests.build.test_current import add_submodule
from tests.helpers import commit, git, show, write_files
from tests.wheel.wheels import write_wheel

BACKEND = """
import zipfile

def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/rocm-10.1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("rocm-10.1.dist-info/WHEEL", "Wheel-Version: 1.0")
        wheel.writestr("rocm-10.1.dist-info/METADATA", "\\n".join([
            "Metadata-Version: 2.1", "Name: rocm", "Version: 10.1", "Provides-Extra: libraries",
            "Requires-Dist: rocm-sdk-libraries; extra == 'libraries'"]))
    return "rocm-10.1-py3-none-any.whl"
"""


def go_offline(monkeypatch):
    Path("saved/sources").mkdir(parents=True, exist_ok=True)
    monkeypatch.setenv("TORCHFORK_OFFLINE", "saved")
    monkeypatch.setenv("TORCHFORK_HOME", "node")


def test_a_branch_with_its_submodules_is_saved_and_no_other_source(tmp_path, monkeypatch):
    for name in ("inner", "top", "private"):
        commit(name, {"older": ""})
        commit(name, {"name": name})
    add_submodule("top", "inner", "../inner")
    private = Source(git=(tmp_path / "private").as_uri(), ref="main")
    other = fetch_base(private, Path()).commit
    line = f"{{torch: 2.6.0, source: {{git: '{(tmp_path / 'top').as_uri()}', ref: main}}}}"
    write_files(Path(), {"fork.yaml": f"format: 1\nlines: {{a: {line}}}\n"})
    fork = make_fork(Project.current(), "a")
    whole = fork.whole_tree()
    save_source(fork.repo, [fork.base.commit], Path("saved/sources/a.tar").absolute())

    go_offline(monkeypatch)
    fork = make_fork(Project.current(), "a")
    assert (fork.whole_tree(), show(fork.repo.git_dir, whole, "inner/name")) == (whole, b"inner")
    git(fork.repo.git_dir, "fsck")
    assert not fork.repo.find(other)
    for source in (private, Source(tarball="https://x.invalid/a.tar"), Source(debian="a1=1", suite="sid")):
        with pytest.raises(MachineLacks, match=r"offline folder .* lacks"):
            fetch_base(source, Path())


def test_a_toolchain_comes_back_whole_without_the_proxys_password(monkeypatch):
    folder = home("toolchains", "root-1")
    files = ["packages.json", "root/etc/apt/apt.conf.d/50proxy", "root/bin/cc", "extended/a/packages.json"]
    write_files(folder, dict.fromkeys(files, ""))
    (folder / "root/bin/cc").chmod(0o755)
    (folder / "root/bin/c++").symlink_to("/bin/cc")
    offline.pack(folder, archive := Path("saved/toolchains/root-1.tar"))
    assert not offline.restore_toolchain(folder / "packages.json")

    go_offline(monkeypatch)
    write_files(folder := home("toolchains", "root-1"), {"root/half": ""})
    assert offline.restore_toolchain(folder / "packages.json")
    assert sorted(each.name for each in folder.glob("root/**/*") if not each.is_dir()) == ["c++", "cc"]
    assert (folder / "root/bin/cc").stat().st_mode & 0o777 == 0o755
    shutil.rmtree(folder / "extended")
    assert offline.restore_toolchain(folder / files[-1]) and (folder / files[-1]).exists()
    for lacking in (folder / "extended/b", home("toolchains", "root-2")):
        with pytest.raises(MachineLacks, match="torchfork download"):
            offline.restore_toolchain(lacking / "packages.json")

    archive.write_bytes(archive.read_bytes()[:1200])
    with pytest.raises(BadInput, match="not the file that was saved"):
        offline.restore_toolchain(folder / "packages.json")
    assert (folder / "packages.json").exists()
    monkeypatch.setenv("TORCHFORK_OFFLINE", "svaed")
    with pytest.raises(BadInput, match="holds no downloads"):
        offline.offline_folder()


def test_a_package_that_comes_only_as_source_is_saved_as_a_wheel(tmp_path, monkeypatch):
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write_files("source/rocm-10.1", {"pyproject.toml": project, "backend.py": BACKEND})
    shutil.make_archive("amd/rocm-10.1", "gztar", "source", "rocm-10.1")
    write_wheel({}, "rocm_sdk_libraries", "10.1", "py3-none-any", folder="amd")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "amd"))
    download_wheels("3.12.1", [Requirement("rocm[libraries]==10.1")], (2, 28), tmp_path / "wheels")
    assert sorted(each.name.split("-")[0] for each in Path("wheels").iterdir()) == [
        "rocm",
        "rocm_sdk_libraries",
    ]


def test_a_line_whose_own_build_downloads_is_refused(site):
    site.line["network"] = True
    assert "cannot be saved" in site.run("download", "saved", code=2).stderr


@pytest.mark.e2e
def test_a_build_needs_only_the_saved_folder(site):
    site.line["source"]["git"] = site.upstream.as_uri()
    site.patch("requires", "setup.py", 'name="torch",', 'name="torch", install_requires=["six"],')
    site.config["suites"]["smoke"]["requirements"] = ["iniconfig"]
    site.run("download", "saved")
    assert not list(site.home.glob("builds/*"))

    shutil.rmtree(site.upstream)
    site.home = site.folder / "node"
    wheel = site.build(
        env={"TORCHFORK_OFFLINE": "saved", "PIP_FIND_LINKS": "", "PIP_CONFIG_FILE": "/dev/null"}
    )
    assert "fixes/requires" in [each["name"] for each in provenance(wheel)["patches"]]
    assert [each["status"] for each in site.last.json["results"][0]["suites"]] == ["passed"]
