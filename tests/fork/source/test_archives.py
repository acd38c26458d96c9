"""Tarballs by path and URL, and Debian source packages from a real apt archive on loopback."""

import hashlib
import io
import shutil
import tarfile
from pathlib import Path

import pytest

from pipeline.fork.source import fetch_base
from pipeline.project.fork_yaml import Source
from pipeline.support import download
from pipeline.support.errors import BadInput, MachineLacks
from tests.debian_archive import add_snapshot
from tests.helpers import git, needs, show, write_files
from tests.servers import FileServer

FILES = {"pytorch/version.txt": b"2.6.0a0\n", "pytorch/noise": hashlib.shake_128().digest(400_000)}


def tarball(files, mode="w:gz"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    server = FileServer(tmp_path / "served")
    monkeypatch.setenv("TORCHFORK_DEBIAN_SNAPSHOTS", f"{server.url}/snapshots")
    yield server
    server.close()


@pytest.fixture
def served(server):
    content = tarball(FILES)
    write_files(server.folder, {"pytorch.tar.gz": content})
    return Source(tarball=f"{server.url}/pytorch.tar.gz", sha256=sha256(content))


def test_a_download_is_retried_resumed_and_kept(server, served):
    server.faults = [503, "cut", "cut"]
    base = fetch_base(served, Path())
    assert show(base.repo.git_dir, base.commit, "noise") == FILES["pytorch/noise"]
    assert [bool(asked) for _, asked in server.requests] == [False, False, True, True]
    assert fetch_base(served, Path()).commit == base.commit
    assert len(server.requests) == 4


def test_a_later_run_resumes_what_an_earlier_one_gave_up(server, served):
    server.faults = ["cut", 503, 503, 503]
    with pytest.raises(MachineLacks, match="it resumes"):
        fetch_base(served, Path())
    by_path = fetch_base(Source(tarball="served/pytorch.tar.gz"), Path())
    assert download.download(served.tarball, served.sha256).name == served.sha256
    assert server.requests[-1][1]
    assert fetch_base(served, Path()).commit == by_path.commit


def test_a_wrong_hash_names_both_and_keeps_nothing(served, tmp_path):
    with pytest.raises(BadInput, match=f"has sha256 {served.sha256}, not the expected 0{{64}}"):
        fetch_base(Source(tarball=served.tarball, sha256="0" * 64), Path())
    assert not [file for file in (tmp_path / "home/downloads").rglob("*") if file.is_file()]


def test_an_error_does_not_show_the_password(server):
    with pytest.raises(BadInput, match="HTTP 404") as raised:
        fetch_base(Source(tarball=server.url.replace("//", "//me:secret@") + "/none.tar"), Path())
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (tarball(FILES)[:5000], "not a whole tarball"),
        (b"<html>", "not a whole tarball"),
        (tarball({"../outside": b""}), "outside its own folder"),
        (tarball({}), "holds no files"),
    ],
    ids=["cut", "html", "outside", "empty"],
)
def test_a_bad_tarball_is_refused(content, said):
    Path("bad.tar.gz").write_bytes(content)
    with pytest.raises(BadInput, match=said):
        fetch_base(Source(tarball="bad.tar.gz"), Path())


@needs("apt-get")
def test_a_debian_source_has_its_quilt_series_in_the_base(server, monkeypatch):
    quilt = b"--- a/version.txt\n+++ b/version.txt\n@@ -1 +1 @@\n-2.6.0a0\n+2.6.0\n"
    files = {
        "pytorch_2.6.0-1.dsc": b"Format: 3.0 (quilt)\n",
        "pytorch_2.6.0.orig.tar.gz": tarball(FILES),
        "pytorch_2.6.0-1.debian.tar.xz": tarball(
            {
                "debian/patches/series": b"# A comment.\nversion.patch\n",
                "debian/patches/version.patch": quilt,
            },
            "w:xz",
        ),
    }
    listed = "".join(f" {sha256(data)} {len(data)} {name}\n" for name, data in files.items())
    sources = b"Package: pytorch\nBinary: x\nVersion: 2.6.0-1\nDirectory: pool\nChecksums-Sha256:\n"
    sources += listed.encode()
    release = "Suite: stable\nComponents: main\nDate: Sat, 01 Jan 2000 00:00:00 UTC\n"
    release += f"SHA256:\n {sha256(sources)} {len(sources)} main/source/Sources\n"
    write_files(server.folder, {f"pool/{name}": data for name, data in files.items()})
    write_files(server.folder / "dists/stable", {"Release": release, "main/source/Sources": sources})
    monkeypatch.setenv("TORCHFORK_DEBIAN_MIRROR", server.url)
    _, upstream, packaging = map(sha256, files.values())

    def fetch(version, **hashes):
        return fetch_base(Source(debian=f"pytorch={version}", suite="stable", **hashes), Path())

    with pytest.raises(MachineLacks):  # nothing vouches for an unsigned archive
        fetch("2.6.0-1")
    with pytest.raises(BadInput, match=r"2\.6\.0-9"):
        fetch("2.6.0-9", sha256=upstream, packaging_sha256=packaging)
    base = fetch("2.6.0-1", sha256=upstream, packaging_sha256=packaging)
    assert show(base.repo.git_dir, base.commit, "version.txt") == b"2.6.0\n"
    plain = fetch("2.6.0-1", sha256=upstream, upstream_only=True)
    assert git(base.repo.git_dir, "rev-parse", f"{base.commit}^") == plain.commit

    # The mirror has dropped the whole suite, and the snapshot archive has the files.
    shutil.rmtree(server.folder)
    add_snapshot(server.folder / "snapshots", "package/pytorch/2.6.0-1/srcfiles", files.items())
    monkeypatch.setenv("TORCHFORK_HOME", "next-year")
    assert fetch("2.6.0-1", sha256=upstream, packaging_sha256=packaging).commit == base.commit
    with pytest.raises(MachineLacks, match="the list of stable"):
        fetch("2.6.0-1", sha256=upstream, packaging_sha256="0" * 64)
