import hashlib
import os
import time

import pytest

from pipeline.support import files
from pipeline.support.files import remembering_hashes, sha256_of


@pytest.mark.parametrize(("seconds_later", "reads"), [(0, 3), (10, 2)])
def test_a_file_is_read_again_while_it_is_new_and_after_any_edit(tmp_path, monkeypatch, seconds_later, reads):
    file, content = tmp_path / "file", bytearray(9)
    file.write_bytes(content)
    before, read, real = file.stat(), [], hashlib.file_digest
    monkeypatch.setattr(time, "time", lambda: before.st_ctime + seconds_later)
    monkeypatch.setattr(hashlib, "file_digest", lambda *each: read.append(1) or real(*each))

    def in_a_new_run():
        monkeypatch.setattr(files, "_hashes", {})
        with remembering_hashes(tmp_path / "memory"):
            assert sha256_of(file) == hashlib.sha256(content).hexdigest()

    in_a_new_run()
    in_a_new_run()
    content[0] = 1
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(content)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    in_a_new_run()

    assert len(read) == reads
