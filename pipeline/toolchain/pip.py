"""torchfork's own pip, which has the user's index, proxy and certificates."""

import os
import sys
from pathlib import Path

from pipeline.support.process import Command, Finished, run

PIP = ("-m", "pip", "--disable-pip-version-check", "--no-input")

# pip would take a package on PYTHONPATH for installed, and some of its own settings move the target.
_MISLEADING = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_NO_DEPS")


def pip_install(python: Path, wanted: Command) -> Finished:
    """Into the environment of `python`, which needs no pip of its own."""
    env = {name: value for name, value in os.environ.items() if name not in _MISLEADING} | {"PIP_USER": "0"}
    command: Command = [sys.executable, *PIP, "--python", python, "install", "--no-compile", "--", *wanted]
    return run(command, env=env, check=False)
