import hashlib
import os

from pipeline.support.files import sha256_of


def test_a_large_file_is_hashed_again_after_an_edit_that_keeps_its_size_and_time(tmp_path):
    file, content = tmp_path / "large", bytearray(70 << 20)
    file.write_bytes(content)
    assert sha256_of(file) == sha256_of(file) == hashlib.sha256(content).hexdigest()

    before, content[0] = file.stat(), 1
    with file.open("r+b") as opened:
        opened.write(content[:1])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert sha256_of(file) == hashlib.sha256(content).hexdigest()
