import random
import shutil
import subprocess
import zipfile
import zlib
from pathlib import Path

import pytest

from pipeline.build.packaging import archive as packer
from pipeline.build.packaging.archive import WheelWriter
from pipeline.support import machine


def write(folder, files, earlier=None, executable=False):
    path = Path(folder, "a-1-py3-none-any.whl")
    path.parent.mkdir()
    with path.open("wb") as file, WheelWriter(file, earlier) as writer:
        for name, content in files.items():
            writer.add_bytes(name, content, executable)
        writer.finish("a-1.dist-info/RECORD")
    return path


def test_a_wheel_that_reuses_another_equals_one_packed_from_nothing(monkeypatch):
    same = {"a/é.so": bytes(range(256)) * 9000, "a/empty": b"", "a-1.dist-info/METADATA": b"Name: a"}
    earlier = write("earlier", {"a/gone.py": b"1", "a/changed.py": b"old", **same})
    files = {"a/changed.py": b"new", "a/added.py": b"2" * 99, **same}
    afresh = write("afresh", files, executable=True)

    compressors, real = [], zlib.compressobj
    monkeypatch.setattr(zlib, "compressobj", lambda **options: compressors.append(1) or real(**options))
    reusing = write("reusing", files, earlier, executable=True)

    assert reusing.read_bytes() == afresh.read_bytes()
    assert len(compressors) == 3  # the two files and RECORD
    with zipfile.ZipFile(reusing) as archive:
        assert {name: archive.read(name) for name in files} == files


@pytest.mark.parametrize("zip64_from", [zipfile.ZIP64_LIMIT, 5000])
def test_a_large_file_has_the_same_bytes_on_any_number_of_cores(monkeypatch, zip64_from):
    monkeypatch.setattr(packer, "_PIECE", 1000)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    files = {
        f"a/{size}.so": bytes(random.Random(size).choices(b"abc", k=size)) for size in (1000, 1001, 40_000)
    }
    files["a-1.dist-info/METADATA"] = b"Name: a"
    wheels = []
    for cores in (1, 3):
        monkeypatch.setattr(machine, "cores", lambda cores=cores: cores)
        wheels.append(write(f"on-{cores}", files))
    wheels.append(write("reusing", files, wheels[0]))

    assert len({wheel.read_bytes() for wheel in wheels}) == 1
    with zipfile.ZipFile(wheels[0]) as archive:
        assert {name: archive.read(name) for name in files} == files
    if shutil.which("unzip"):
        subprocess.run(["unzip", "-tq", wheels[0]], check=True)
