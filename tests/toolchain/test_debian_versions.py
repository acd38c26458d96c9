import subprocess

import pytest

from pipeline.project.fork_yaml import Package
from pipeline.support.errors import MachineLacks
from pipeline.toolchain.debian_versions import (
    match_lock,
    offered_packages,
    require_rocm_version,
    simulated_packages,
)

LOCKED = Package("librccl1", "7.2.4-1~exp1", "a" * 64)


def matched(*offered):
    def is_later(version, other):
        return subprocess.run(["dpkg", "--compare-versions", version, "gt", other]).returncode == 0

    listing = "".join(
        f"Package: librccl1\nVersion: {version}\nSHA256: {letter * 64}\n\n" for version, letter in offered
    )
    return match_lock(LOCKED, offered_packages(listing), is_later).version


def test_the_locked_file_is_taken_although_there_is_a_newer_one(capsys):
    assert matched(("7.2.4-2", "b"), ("7.2.4-1~exp1", "a")) == "7.2.4-1~exp1"
    assert capsys.readouterr().err == ""


def test_a_later_rebuild_of_the_same_version_is_taken_and_named(capsys):
    assert matched(("7.3.0-1~exp1", "c"), ("7.2.4-1+b1", "b"), ("6.4.4-1", "d")) == "7.2.4-1+b1"
    assert "using its rebuild 7.2.4-1+b1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("offered", "said"),
    [
        ([("7.2.4-1~exp1", "b")], "does not have the sha256"),
        ([("7.2.5-1", "b"), ("7.2.4-0~exp1", "c")], "has 7.2.5-1, 7.2.4-0~exp1 of it"),
        ([], "has no version of it"),
    ],
)
def test_anything_else_is_refused(offered, said):
    with pytest.raises(MachineLacks, match=said):
        matched(*offered)


def test_another_rocm_is_refused_but_an_older_runtime_beside_ours_is_not():
    coming = simulated_packages(
        "Inst libamdhip64-5 (5.7.1-6 Debian:13)\nInst libamdhip64-6 [6.1] (6.4.3-2 Debian:sid)\n"
    )
    require_rocm_version(coming, "6.4")
    with pytest.raises(MachineLacks, match=r"needs ROCm 7\.2, but the Debian mirror now has 6\.4\.3"):
        require_rocm_version(coming, "7.2")
