"""A wheel as its build leaves it: a folder with the wheel's name."""

import os
import zipfile
from pathlib import Path

from packaging.utils import parse_wheel_filename


class BuiltWheel:
    def __init__(self, path: Path) -> None:
        self.file_name, self.folder = path.name, path.resolve()
        self.name, self.version, _, _ = parse_wheel_filename(path.name)
        self.python, self.abi, self.platform = path.stem.split("-")[-3:]
        [self.dist_info] = (each.name for each in self.folder.glob("*.dist-info"))
        start = len(str(self.folder)) + 1
        paths = (os.path.join(folder, name) for folder, _, names in os.walk(self.folder) for name in names)
        self.files = {path[start:]: Path(path) for path in paths}

    def read_info(self, name: str) -> bytes:
        return (self.folder / self.dist_info / name).read_bytes()


def unpack_in_place(wheel: Path) -> None:
    """For a back end that has written a zip file."""
    with zipfile.ZipFile(wheel) as archive:
        wheel.unlink()
        for member in archive.infolist():
            os.chmod(archive.extract(member, wheel), 0o755 if member.is_dir() else _mode_of(member))


def _mode_of(member: zipfile.ZipInfo) -> int:
    return 0o755 if member.external_attr >> 16 & 0o100 else 0o644
