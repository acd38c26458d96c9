import io
import zipfile
import zlib
from pathlib import Path

from pipeline.build.packaging.archive import WheelWriter


def write(folder, files, earlier=None, executable=False):
    path = Path(folder, "a-1-py3-none-any.whl")
    path.parent.mkdir()
    with path.open("wb") as file:
        writer = WheelWriter(file, earlier)
        for name, content in files.items():
            writer.add(name, io.BytesIO(content), len(content), executable)
        writer.finish("a-1.dist-info/RECORD")
    return path


def test_a_wheel_that_reuses_another_equals_one_packed_from_nothing(monkeypatch):
    same = {"a/é.so": bytes(range(256)) * 9000, "a/empty": b"", "a-1.dist-info/METADATA": b"Name: a"}
    earlier = write("earlier", {"a/gone.py": b"1", "a/changed.py": b"old", **same})
    files = {"a/changed.py": b"new", "a/added.py": b"2" * 99, **same}
    afresh = write("afresh", files, executable=True)

    compressors, real = [], zlib.compressobj
    monkeypatch.setattr(zlib, "compressobj", lambda *options: compressors.append(1) or real(*options))
    reusing = write("reusing", files, earlier, executable=True)

    assert reusing.read_bytes() == afresh.read_bytes()
    assert len(compressors) == 3  # the two files and RECORD
    with zipfile.ZipFile(reusing) as archive:
        assert {name: archive.read(name) for name in files} == files
