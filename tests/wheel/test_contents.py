"""An audit that remembers the last one finds what a first one does."""

import zipfile
from pathlib import Path

import pytest

from pipeline.wheel import contents
from pipeline.wheel.audit.run import audit_wheel
from tests.wheel.wheels import bundle, row, write_wheel

HIP, MEMORY = "torch/lib/libtorch_hip.so", Path("memory")


@pytest.fixture(autouse=True)
def one_date(monkeypatch):
    monkeypatch.setattr(zipfile.time, "localtime", lambda *_: (2000, 1, 1, 0, 0, 0))


def test_only_changed_members_are_unpacked_again(sound_files, library, monkeypatch):
    assert audit_wheel(write_wheel(sound_files), memory=MEMORY).ok
    other = library("libtorch_hip.so", "libamdhip64.so.6", fatbin=row(bundle("gfx1100")))
    wheel = write_wheel(sound_files | {HIP: other})
    first, read, real = audit_wheel(wheel), [], contents._read_member
    monkeypatch.setattr(contents, "_read_member", lambda *each: read.append(each[1].filename) or real(*each))

    assert audit_wheel(wheel, memory=MEMORY) == first
    assert not first.ok
    assert sorted(Path(name).name for name in read) == ["RECORD", "libtorch_hip.so"]


def test_damage_under_an_unchanged_listing_is_found(sound_files):
    wheel = write_wheel(sound_files)
    assert audit_wheel(wheel, memory=MEMORY).ok
    with zipfile.ZipFile(wheel) as archive:
        member = archive.getinfo(HIP)
    damaged = bytearray(wheel.read_bytes())
    damaged[member.header_offset + member.compress_size // 2] ^= 0xFF
    wheel.write_bytes(damaged)

    assert HIP in " ".join(each.message for each in audit_wheel(wheel, memory=MEMORY).findings)
