"""`launcher cxx COMPILER ARGUMENTS...` for host code, `launcher hipcc ARGUMENTS...` for HIP code."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import TypedDict

from .headers import headers_for
from .precompiled import compile_with_headers, value_of

KILLED = "torchfork: the compiler was killed"
_DEPENDENCY_SUFFIX = ".depend.pre"


class Settings(TypedDict):
    optimise: bool
    precompile: bool
    archs: list[str]
    hipcc: str
    tree: str
    precompiled: str


def main(kind: str, *arguments: str) -> int:
    with open(os.path.join(os.path.dirname(__file__), "settings.json")) as file:
        settings: Settings = json.load(file)
    if kind == "cxx":
        return compile_object(list(arguments), settings)
    return hipcc([settings["hipcc"], *arguments], settings)


def compile_object(command: list[str], settings: Settings) -> int:
    if not settings["optimise"]:
        command = [*command, "-O0"]  # last, since PyTorch puts -O2 after the user's flags
    code = None
    if settings["precompile"] and (source := value_of(command, "-c")):
        headers = headers_for(source, settings["tree"], command)
        code = compile_with_headers(command, headers, settings["precompiled"]) if headers else None
    if code is None:
        code = subprocess.call(command)
    if code in (-9, 137):
        print(KILLED, file=sys.stderr)
    return abs(code)


def hipcc(command: list[str], settings: Settings) -> int:
    """FindHIP calls hipcc twice a file: with -M for its dependencies, then with -c. We compile at the
    first call, which lists them for free, and hand the object over at the second."""
    output = value_of(command, "-o")
    if "-M" in command and output.endswith(_DEPENDENCY_SUFFIX):
        ready = output.removesuffix(_DEPENDENCY_SUFFIX) + ".ready"
        command[command.index("-M")], command[command.index(output)] = "-c", ready
        with suppress(FileNotFoundError):
            os.unlink(ready)
        return compile_hip([*command, "-MD", "-MF", output, "-MT", "object"], settings)
    if "-c" not in command:
        return subprocess.call(command)
    if os.path.exists(output + ".ready"):
        os.replace(output + ".ready", output)
        return 0
    return compile_hip(command, settings)


def compile_hip(command: list[str], settings: Settings) -> int:
    # FindHIP drops these in silence when it cannot run hipconfig, and hipcc then picks a GPU of its own.
    missing = [arch for arch in settings["archs"] if f"--offload-arch={arch}" not in command]
    if missing:
        problem = (
            f"error: no --offload-arch for {', '.join(missing)}; check that `hipconfig --platform` prints amd"
        )
        print(f"{value_of(command, '-c')}: {problem}", file=sys.stderr)
        return 1
    return compile_object(command, settings)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
