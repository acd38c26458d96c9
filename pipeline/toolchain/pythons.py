"""Interpreters from outside a toolchain."""

import re
import shutil
from pathlib import Path

from pipeline.support.console import say
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import locked, write_atomically
from pipeline.support.folders import home
from pipeline.support.offline import restore_toolchain
from pipeline.support.process import run

_VERSION = re.compile(r"\d\.\d+")
_CONDA_CLIENTS = ("micromamba", "mamba", "conda")


def installed_python(wanted: str) -> Path:
    """The interpreter of that version on the PATH, or the program of that name."""
    is_version = _VERSION.fullmatch(wanted)
    if found := shutil.which(f"python{wanted}" if is_version else wanted):
        return Path(found).absolute()
    if is_version:
        raise MachineLacks(
            f"There is no python{wanted} on the PATH.", "Install it, or give --python its path."
        )
    raise BadInput(f"--python {wanted} is not a program.", "Give a version such as 3.12, or an interpreter.")


def portable_python(wanted: str) -> tuple[Path, Path]:
    """An interpreter that can be brought into a sandbox, and the folder that holds all of it."""
    program = _from_conda_forge(wanted) if _VERSION.fullmatch(wanted) else installed_python(wanted)
    script = "import os, sys; print(os.path.realpath(sys.executable), sys.base_prefix, sep='\\n')"
    asked = run([program, "-I", "-c", script], check=False)
    if asked.code or len(lines := asked.output.splitlines()) < 2:
        raise BadInput(f"{program} is not a Python that works: {asked.tail}", "Give --python another.")
    real, prefix = Path(lines[-2]), Path(lines[-1]).resolve()
    if prefix in (Path("/"), Path("/usr")):
        raise BadInput(
            f"{program} belongs to this machine's system, whose files would hide the toolchain's.",
            "Give a version such as 3.12, or an interpreter in a folder of its own, like conda's or uv's.",
        )
    return real, prefix


def _from_conda_forge(version: str) -> Path:
    folder = home("toolchains", f"python-{version}")
    finished = folder / "torchfork-complete"
    with locked(home("locks", folder.name), f"Python {version}"):
        if not finished.exists() and not restore_toolchain(finished):
            _create_conda_environment(folder, version)
            write_atomically(finished, "")
    return folder / "bin/python"


def _create_conda_environment(folder: Path, version: str) -> None:
    if not (client := next(filter(None, map(shutil.which, _CONDA_CLIENTS)), None)):
        raise MachineLacks(
            f"Python {version} comes from conda-forge, and this machine has no {', '.join(_CONDA_CLIENTS)}.",
            "Install one of them, or give --python the path of an interpreter.",
        )
    say(f"Installing Python {version} from conda-forge")
    shutil.rmtree(folder, ignore_errors=True)  # an interrupted run may have left half of it
    channel = ["--override-channels", "--channel", "conda-forge"]
    created = run([client, "create", "--yes", "--prefix", folder, *channel, f"python={version}"], check=False)
    if created.code:
        raise MachineLacks(
            f"{Path(client).name} could not install Python {version}:\n{created.tail}",
            "Check the version and the network, or give --python the path of an interpreter.",
        )
