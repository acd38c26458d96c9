"""`unzipped.py BACKEND COMMAND... FOLDER` builds a wheel with setuptools, and leaves out zipping it.

FOLDER gets a link, with the wheel's name, to the files that setuptools has gathered. COMMAND is the usual
build, for a setup.py that goes on to work with the zip file. The toolchain's Python runs this.
"""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from contextlib import suppress
from typing import Any

_STARTS_A_PROGRAM = ("os.exec", "os.posix_spawn", "os.system", "subprocess.Popen")


class ZipNeeded(BaseException):
    pass


def build_unzipped(backend_name: str, output: str) -> None:
    backend, gathered = pkgutil.resolve_name(backend_name), []
    is_building = True

    def watch(event: str, arguments: tuple[object, ...]) -> None:
        opens_a_wheel = event == "open" and str(arguments[0]).endswith(".whl")
        if is_building and (opens_a_wheel or event in _STARTS_A_PROGRAM):
            raise ZipNeeded

    def leave_in_place(_: object, folder: str) -> None:
        gathered.append(os.path.abspath(folder))
        sys.addaudithook(watch)

    def install_without_listing(command: Any) -> None:
        """A wheel has no SOURCES.txt. Where that list chooses the package's data, it has been made by now."""
        command.distribution.get_command_obj("egg_info").find_sources = lambda: None
        install_metadata(command)

    with suppress(ImportError, AttributeError):  # another setuptools then does the whole work
        importlib.import_module("wheel.wheelfile").WheelFile.write_files = leave_in_place
        installer = importlib.import_module("setuptools.command.install_egg_info").install_egg_info
        install_metadata, installer.run = installer.run, install_without_listing
    try:
        wheel = os.path.join(output, backend.build_wheel(output))
    finally:
        is_building = False
    for folder in gathered:
        os.unlink(wheel)
        if not os.path.isdir(folder):  # setuptools before 65.2 ignores our `keep_temp`
            raise ZipNeeded
        os.symlink(folder, wheel)


if __name__ == "__main__":
    del sys.path[0]
    name, *usual = sys.argv[1:]
    try:
        build_unzipped(name, usual[-1])
    except ZipNeeded:
        os.execvp(usual[0], usual)
