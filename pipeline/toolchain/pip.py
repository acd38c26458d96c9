"""Installing and downloading with torchfork's own pip, which has the user's index, proxy and certificates."""

import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

from pipeline.support import offline
from pipeline.support.errors import MachineLacks
from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.folders import home
from pipeline.support.process import DISK_FULL, Command, Finished, disk_full, run

_PIP = ("-m", "pip", "--disable-pip-version-check", "--no-input")

# pip would take a package on PYTHONPATH for installed, and some of its own settings move the target.
_MISLEADING = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_NO_DEPS")


def pip_install(python: Path, wanted: Command) -> Finished:
    """Into the environment of `python`, which needs no pip of its own."""
    env = {name: value for name, value in os.environ.items() if name not in _MISLEADING} | {"PIP_USER": "0"}
    options: Command = ["--python", python, "install", "--no-compile", *_offline_options()]
    return run([sys.executable, *_PIP, *options, "--", *wanted], env=env, check=False)


def _offline_options() -> list[str]:
    if not (folder := offline.offline_folder()):
        return []
    return ["--no-index", *(f"--find-links={each}" for each in sorted(folder.glob(f"{offline.WHEELS}/*")))]


def fill_wheelhouse(python: str, requirements: Iterable[Requirement], glibc: tuple[int, int]) -> Path:
    """A folder of wheels for a sandbox with that Python and libc."""
    requirements = list(requirements)
    folder = home("downloads", "python", key_of(python, glibc, sorted(_needed_by(python, requirements))))
    with locked(home("locks", f"python-{folder.name}"), "the Python packages"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)  # an interrupted run may have left half a file
            download_wheels(python, requirements, glibc, folder)
            write_atomically(folder / "complete", "")
    return folder


def download_wheels(
    python: str, requirements: Iterable[Requirement], glibc: tuple[int, int], folder: Path
) -> None:
    """Those, and what they need."""
    wanted, fetched = _needed_by(python, requirements), set[str]()
    while wanted != fetched:
        _download(python, glibc, wanted, folder)
        fetched = set(wanted)
        wanted |= _overlooked(python, folder)


def requirements_of(wheel: Path) -> list[Requirement]:
    return [Requirement(each) for found in distributions(path=[str(wheel)]) for each in found.requires or ()]


def _needed_by(python: str, requirements: Iterable[Requirement]) -> set[str]:
    """Those that apply to that Python, without their markers."""
    there = {"python_full_version": python, "python_version": python.rpartition(".")[0], "extra": ""}
    return {
        str(each).removesuffix(f"; {each.marker}").strip()
        for each in requirements
        if not each.marker or each.marker.evaluate(there)
    }


def _overlooked(python: str, folder: Path) -> set[str]:
    """pip judges markers by the Python that runs it, whatever --python-version says."""
    declared = (each for wheel in folder.glob("*.whl") for each in requirements_of(wheel))
    return _needed_by(
        python, (each for each in declared if each.marker and not each.marker.evaluate({"extra": ""}))
    )


def _download(python: str, glibc: tuple[int, int], requirements: set[str], folder: Path) -> None:
    # pip derives only the oldest two tags from manylinux2014, and none from a numbered one.
    tags = [*(f"manylinux_{glibc[0]}_{minor}" for minor in range(glibc[1], 4, -1)), "manylinux2014", "linux"]
    options = ["--only-binary=:all:", f"--python-version={python}", f"--dest={folder}"]
    options += [f"--platform={tag}_{platform.machine()}" for tag in tags]
    folder.mkdir(parents=True, exist_ok=True)
    options += [f"--find-links={folder}", *_offline_options()]
    built = set()
    while (
        finished := run([sys.executable, *_PIP, "download", *options, *sorted(requirements)], check=False)
    ).code:
        if DISK_FULL in finished.output:
            raise disk_full()
        lacking = "".join(re.findall(r"No matching distribution found for ([^;\n]+)", finished.output)[:1])
        offline.require_online(lacking or f"what pip needs:\n{finished.tail}")
        if not lacking or lacking in built or not _build_pure_wheel(lacking, folder):
            raise MachineLacks(
                f"pip could not download the required packages:\n{finished.tail}",
                "Check the network and pip's index settings, then run the same command again.",
            )
        built.add(lacking)


def _build_pure_wheel(requirement: str, folder: Path) -> bool:
    """Some packages come only as source, such as AMD's `rocm`. A compiled one would suit only the host."""
    with tempfile.TemporaryDirectory() as built:
        run([sys.executable, *_PIP, "wheel", "--no-deps", f"--wheel-dir={built}", requirement], check=False)
        return bool([shutil.copy(wheel, folder) for wheel in Path(built).glob("*-none-any.whl")])
