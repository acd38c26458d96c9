import json
import zipfile
from pathlib import Path

import pytest

from pipeline.security.osv import by_advisory, read_records
from pipeline.support.errors import BadInput
from tests.helpers import write_files
from tests.security.records import record


def read(*records):
    Path("records.json").write_text(json.dumps(records))
    return list(read_records(Path("records.json")))


@pytest.mark.parametrize(
    ("events", "listed", "clean"),
    [
        ("introduced 0, fixed 2.10.0", "0.0a1 2.6.0 2.9.1+rocm7 2.10.0a0", "2.10 2.10.0+rocm7"),
        ("introduced 2.6.0, last_affected 2.7", "2.6.0a0 2.6 2.7.0 2.7.0+rocm7", "2.5.1 2.7.1"),
        ("introduced 2.6.0, last_affected 2.6.0", "2.6.0", "2.5.1 2.6.1"),
        ("fixed 2.7, introduced 2.6, fixed 2.4, introduced 1", "1.13.1 2.6.1", "0.4 2.4 2.5 2.7"),
        ("introduced 2.6, introduced 0, fixed 2.6, fixed 2.7", "2.5 2.6", "2.7"),
        ("introduced 2.0", "2.14.1", "1.13.1"),
        ("introduced 0, limit 2.6", "2.5", "2.6"),
        ("introduced 0, limit *", "2.6", ""),
        ("introduced 0, last_affected 2.6.0-NA", "2.6.0 2.14.1", ""),
    ],
)
def test_ranges(events, listed, clean):
    [found] = read(record("A", events))
    versions = [*listed.split(), *clean.split()]
    assert [each for each in versions if found.lists("torch", each)] == listed.split()


def test_listed_versions_packages_and_ranges_of_commits():
    odd, commits, npm, other = read(
        record("A", "introduced 0, last_affected 2.6.0-NA", versions=["2.6", "none"]),
        record("B", "introduced 0, fixed abcdef", kind="GIT"),
        record("C", package={"ecosystem": "npm", "name": "torch"}),
        record("D", package={"ecosystem": "pypi", "name": "Torch_Vision"}),
    )
    assert (odd.lists("torch", "2.6.0"), odd.lists("torch", "2.7.0")) == (True, False)
    assert commits.lists("torch", "2.6.0")
    assert not npm.lists("torch", "2.6.0") and not other.lists("torch", "2.6.0")
    assert other.lists("torch-vision", "0.21")


def test_aliases_join_records_and_a_later_withdrawal_takes_one_out():
    records = read(
        record("GHSA-1", aliases=["CVE-1"]),
        record("PYSEC-1", aliases=["X-1"]),
        record("X-1", aliases=["CVE-1"]),
        record("GONE", modified="2026-02-01T00:00:00.123456789Z", withdrawn="2026-02-01T00:00:00Z"),
        record("GONE"),
        record("PYSEC-2", aliases=None),
    )
    groups = [[each.id for each in group] for group in by_advisory(records)]
    assert groups == [["GHSA-1", "PYSEC-1", "X-1"], ["PYSEC-2"]]


def test_a_folder_as_people_have_it():
    write_files(
        Path("osv"),
        {
            "deep/a.JSON": json.dumps(record("A")).encode("utf-16"),
            "b.json": json.dumps({"vulns": [record("B")]}).encode("utf-8-sig"),
            "._b.json": b"\0\5",
            "README.md": "Notes",
        },
    )
    with zipfile.ZipFile("osv/all.zip", "w") as archive:
        archive.writestr("C.json", json.dumps(record("C")))
        archive.writestr("__MACOSX/._C.json", b"\0\5")
    assert sorted(each.id for each in read_records(Path("osv"))) == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", "<html>", "is no OSV record"),
        ("a.json", '{"id": "A"}', "modified"),
        ("a.json", "[" * 100_000, "is no OSV record"),
        ("a.json", " " * 20_000_001, "the limit"),
        ("a.zip", "PK cut short", "not a whole zip"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named(name, content, message):
    write_files(Path("osv"), {name: content})
    with pytest.raises(BadInput, match=f"{name}.*{message}"):
        list(read_records(Path("osv")))
