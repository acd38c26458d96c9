"""Writing a lock, and getting its files after the mirror has moved on. apt is real; the servers are ours."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from pipeline.cli import main
from pipeline.project.fork_yaml import NO_LOCK, DebianRoot, Package
from pipeline.project.loading import Project
from pipeline.support import debian, download
from pipeline.support.errors import MachineLacks
from pipeline.support.process import run
from pipeline.support.snapshots import Snapshots
from pipeline.toolchain import provider_of
from pipeline.toolchain.debian_installer import Installer
from tests.debian_archive import add_snapshot, add_suite, content_of, sha256_of
from tests.helpers import CHECKOUT, needs, write_files
from tests.servers import FileServer

pytestmark = needs("apt-get", "gpg", "gpgv")

HIP = "libamdhip64-7"


def locked(name, version):
    return {"name": name, "version": version, "sha256": sha256_of(name, version)}


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = FileServer(tmp_path / "served")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("TORCHFORK_DEBIAN_MIRROR", server.url)
    monkeypatch.setenv("TORCHFORK_DEBIAN_SNAPSHOTS", f"{server.url}/snapshots")
    monkeypatch.setattr(download, "PAUSES", ())
    yield server
    server.close()


@pytest.fixture
def signer(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as keys:  # short, for the agent's socket
        gpg = ["gpg", "--homedir", keys, "--batch", "--quiet", "--yes", "--passphrase", ""]
        subprocess.run([*gpg, "--quick-generate-key", "mirror", "ed25519"], check=True)
        subprocess.run([*gpg, "-o", tmp_path / "keyring.gpg", "--export"], check=True)
        monkeypatch.setattr(debian, "KEYRING", tmp_path / "keyring.gpg")
        yield gpg
        subprocess.run(["gpgconf", "--homedir", keys, "--kill", "gpg-agent"], check=True)


def declare(rocm="7.2"):
    steps = {"install": [], "unpack": [{"suite": "sid", "packages": ["libfmt11"]}]}
    toolchain = {"rocm": rocm, "debian": {"suite": "sid", "lock": "lock.yaml", **steps}}
    line = {"torch": "2.6.0", "source": {"git": "x", "ref": "x"}, "toolchain": "root"}
    config = {"format": 1, "lines": {"a": line}, "toolchains": {"root": toolchain}}
    write_files(Path(), {"fork.yaml": yaml.safe_dump(config)})


def test_the_command_updates_a_lock_and_shows_what_changed(server, signer, capsys):
    def lock(*words, code=0):
        assert main(["lock", *words, "--json"]) == code
        output = json.loads(capsys.readouterr().out)
        return output["error"]["message"] if code else [tuple(each.values()) for each in output["changes"]]

    declare()
    old = {"format": 1, "packages": [locked(HIP, "7.2.4-1~exp1"), locked("hipcc", "7.2.4-1~exp1")]}
    file = Path("lock.yaml")
    file.write_text(before := f"# Ours.\n{yaml.safe_dump(old)}")
    add_suite(server.folder, "sid", {HIP: "7.2.4-1", "hipcc": "7.2.1-1", "libfmt11": "11.1-2"}, signer)
    add_suite(server.folder, "experimental", {HIP: "7.3.0-1", "half": "2.2-1", "libfmt11": "12.0-1"}, signer)
    expected = [(HIP, "7.2.4-1~exp1", "7.2.4-1"), ("half", "", "2.2-1"), ("libfmt11/sid", "", "11.1-2")]
    assert (lock("half", "--dry-run"), file.read_text()) == (expected, before)
    assert lock("half") == expected
    assert file.read_text().startswith("# Ours.\n")
    assert yaml.safe_load(after := file.read_text()) == {
        "format": 1,
        "packages": [locked("half", "2.2-1"), locked("hipcc", "7.2.4-1~exp1"), locked(HIP, "7.2.4-1")],
        "suites": {"sid": [locked("libfmt11", "11.1-2")]},
    }

    declare(rocm="7.3")
    assert "no hipcc of ROCm 7.3" in lock(code=2)
    (server.folder / "dists/sid/InRelease").unlink()
    assert "not signed" in lock(code=4)
    assert file.read_text() == after


def test_the_shipped_toolchains_unpack_only_what_is_locked():
    project = Project.load(CHECKOUT)
    for name, spec in project.config.toolchains.items():
        if spec.debian:
            pinned = provider_of(project, name).lock.suites
            names = {suite: [each.name for each in packages] for suite, packages in pinned.items()}
            assert names == spec.debian.unpacked_by_suite


def test_a_lock_without_suites_keeps_its_root():
    """As f53e963 wrote it, and with the folder that that release provisioned for it."""
    declare()
    Path("lock.yaml").write_text(yaml.safe_dump({"format": 1, "packages": [locked(HIP, "7.2.4-1~exp1")]}))
    provider = provider_of(Project.current(), "root")
    assert provider.lock.packages == (Package(**locked(HIP, "7.2.4-1~exp1")),)
    assert provider.folder.name == "root-69810fe4"


@pytest.fixture
def installer(server, tmp_path, monkeypatch):
    """With this machine's apt in place of a root's."""
    add_suite(server.folder, "sid", {"kept": "1.0-1", "listed": "1.0-1", "rebuilt": "1.0-1+b1"})
    options = debian.private_apt(tmp_path, "deb", server.url, "sid", trusted=True)

    def inside(self, *command, whole=False):
        words = [word for each in command for word in [each, *options * each.startswith("apt-")]]
        return run(words, cwd=self.cache, check=False)

    monkeypatch.setattr(Installer, "_inside", inside)
    installer = Installer(tmp_path, DebianRoot("sid", ()), NO_LOCK, server.url)
    installer.cache.mkdir(parents=True)
    return installer


def test_what_the_mirror_has_dropped_comes_from_the_snapshots_by_its_hash(server, installer):
    wanted = {"kept": "1.0-1", "listed": "1.0-1", "rebuilt": "1.0-1", "gone": "1:2.0+dfsg-1~exp1"}
    (server.folder / "pool/listed_1.0-1_all.deb").unlink()
    for name, version in wanted.items():
        files = [(f"{name}_all.deb", b"an earlier upload"), (f"{name}_all.deb", content_of(name, version))]
        add_snapshot(server.folder / "snapshots", f"binary/{name}/{version}/binfiles", files)
    files = installer.fetch_locked([Package(**locked(*each)) for each in wanted.items()])
    assert [installer._package_in(file) for file in files] == [
        Package(**locked(*each)) for each in wanted.items()
    ]
    assert not [path for path, _ in server.requests if "binary/kept" in path]


def test_without_that_very_file_a_rebuild_is_named_or_provisioning_stops(server, installer, capsys):
    add_snapshot(server.folder / "snapshots", "binary/gone/1.0-1/binfiles", [("gone_all.deb", b"other")])
    with pytest.raises(MachineLacks, match="snapshot archive did not give it"):
        installer.fetch_locked([Package(**locked("gone", "1.0-1"))])

    write_files(server.folder, {"snapshots/mr/binary/rebuilt/1.0-1/binfiles?fileinfo=1": "<html>"})
    assert installer.fetch_locked([Package(**locked("rebuilt", "1.0-1"))]) == ["rebuilt_1.0-1+b1_all.deb"]
    assert "using its rebuild 1.0-1+b1" in capsys.readouterr().err


def test_without_a_setting_the_archive_is_the_one_that_apt_names(monkeypatch):
    answer = 'Acquire::Snapshots::URI::Origin::Debian "https://old.invalid/archive/debian/@SNAPSHOTID@/";\n'
    monkeypatch.delenv("TORCHFORK_DEBIAN_SNAPSHOTS", raising=False)
    assert Snapshots.find(lambda: answer).address == "https://old.invalid"
