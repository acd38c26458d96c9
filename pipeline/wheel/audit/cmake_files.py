"""Whether `find_package(Torch)` gives targets that can be used on another machine."""

import re
from collections.abc import Iterator

from pipeline.support.console import abbreviated_list
from pipeline.wheel.archive import Wheel
from pipeline.wheel.audit.findings import Finding

_PROPERTY = re.compile(r'(?m)^[^#\n]*\b(?:INTERFACE|IMPORTED)_\w+\s+"([^"]*)"')
_ABSOLUTE = re.compile(r"(?:^|[;:,=]|-[IL])(/[^;>]+)")
# ROCm's usual place is the same on most machines. A system library's path is not: /usr/lib64, for one.
_USUAL = re.compile(r"/opt/rocm.*|/usr/include/?")


def builders_paths(text: str) -> list[str]:
    paths = (path for value in _PROPERTY.findall(text) for path in _ABSOLUTE.findall(value))
    return [path for path in dict.fromkeys(paths) if not _USUAL.fullmatch(path)]


def check_cmake_files(wheel: Wheel) -> Iterator[Finding]:
    for name in (name for name in wheel.sizes if name.endswith(".cmake")):
        if paths := builders_paths(wheel.read(name).decode(errors="replace")):
            yield Finding(
                "builder-path", f"{name} names paths of the build machine: {abbreviated_list(paths)}."
            )
