"""`launcher cxx COMPILER ARGUMENTS...` for CMake's languages, `launcher hipcc ARGUMENTS...` for FindHIP.

Both hand the plain command to ccache, which on a miss calls `launcher uncached COMPILER ARGUMENTS...`. So
precompiled headers are no part of a cache key, and a warm cache never has to make them.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from typing import TypedDict

from . import depfiles, openmp
from .headers import headers_for
from .precompiled import compile_with_headers, value_of

KILLED = "torchfork: the compiler was killed"
SUBSETS = "torchfork-arch-subsets"  # a folder in the build folder, with an empty file for each
_DEPENDENCY_SUFFIX = ".depend.pre"
_SOURCE = "TORCHFORK_SOURCE"  # ccache reorders the arguments


class Settings(TypedDict):
    optimise: bool
    accelerate: bool
    ccache: dict[str, str]  # its environment; empty where there is none
    archs: list[str]
    hipcc: str
    tree: str
    precompiled: str


def main(kind: str, *arguments: str) -> int:
    with open(os.path.join(os.path.dirname(__file__), "settings.json")) as file:
        settings: Settings = json.load(file)
    if kind == "cxx":
        return compile_object(list(arguments), settings)
    if kind == "uncached":
        return compile_uncached(list(arguments), os.environ[_SOURCE], settings)
    return hipcc([settings["hipcc"], *arguments], settings)


def compile_object(command: list[str], settings: Settings) -> int:
    source, depfile = value_of(command, "-c"), value_of(command, "-MF")
    note_subset(archs_of(command), settings)
    if not settings["optimise"] and not source.endswith(".c"):  # C is cheap, and is mostly inner loops
        command = [*command, "-O0"]  # last, since PyTorch puts -O2 after the user's flags
    if settings["accelerate"] and source:
        position, source = command.index(source), unwrapped(source)
        command[position] = source
    if not (settings["ccache"] and source and depfile):
        return compile_uncached(command, source, settings)
    path = f"{os.path.dirname(os.path.dirname(__file__))}:{os.environ['PATH']}"
    env = {**os.environ, **settings["ccache"], "PATH": path, _SOURCE: source}
    code = subprocess.call(["ccache", *command], env=env)
    if code == 0:  # ccache made the paths relative, and ninja knows generated files by their full ones
        depfiles.rewrite(depfile, map(os.path.abspath, depfiles.read(depfile)))
    return abs(code)


def archs_of(command: list[str]) -> list[str]:
    return sorted({word.partition("=")[2] for word in command if word.startswith("--offload-arch=")})


def note_subset(archs: list[str], settings: Settings) -> None:
    """Some kernels exist for only some GPUs. The audit accepts those that the build asked for in this way."""
    if archs and not set(settings["archs"]) <= set(archs):
        folder = os.path.join(settings["tree"], "build", SUBSETS)
        os.makedirs(folder, exist_ok=True)
        open(os.path.join(folder, ",".join(archs)), "w").close()


def unwrapped(source: str) -> str:
    """A CPU kernel's copy for each instruction set is one line that includes it by its full path, which no
    other build folder would find in the cache."""
    with suppress(OSError), open(source, "rb") as file:
        if wrapped := re.fullmatch(rb'\s*#include "(/.+\.cpp)"\s*', file.read()):
            return os.fsdecode(wrapped[1])
    return source


def compile_uncached(command: list[str], source: str, settings: Settings) -> int:
    code = compile_accelerated(command, source, settings) if settings["accelerate"] and source else None
    if code is None:
        code = subprocess.call(command)
    if code in (-9, 137):
        print(KILLED, file=sys.stderr)
    return abs(code)


def compile_accelerated(command: list[str], source: str, settings: Settings) -> int | None:
    # Clang chases pointers through a large heap, and is about a tenth faster on huge pages.
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    headers, store = headers_for(source, settings["tree"], command), settings["precompiled"]
    if openmp.pass_may_be_idle(source, settings["tree"], command):
        code = compile_with_headers([*command, *openmp.WITHOUT_PASS], source, headers, store)
        if code != 0 or not openmp.is_used_by(value_of(command, "-o")):
            return code
    return compile_with_headers(command, source, headers, store)


def hipcc(command: list[str], settings: Settings) -> int:
    """FindHIP calls hipcc twice a file: with -M for its dependencies, then with -c. We compile at the
    first call, which lists them for free, and hand the object over at the second."""
    output = value_of(command, "-o")
    if "-M" in command and output.endswith(_DEPENDENCY_SUFFIX) and settings["accelerate"]:
        ready = output.removesuffix(_DEPENDENCY_SUFFIX) + ".ready"
        command[command.index("-M")], command[command.index(output)] = "-c", ready
        with suppress(FileNotFoundError):
            os.unlink(ready)
        os.chdir(os.path.join(settings["tree"], "build"))  # so that relative paths are the same for all files
        code = compile_hip([*command, "-MD", "-MF", output, "-MT", "object"], settings)
        if code == 0:  # CMake looks at every entry each time it configures
            inputs = map(os.path.abspath, depfiles.read(output))
            depfiles.rewrite(output, (path for path in inputs if path.startswith(settings["tree"])))
        return code
    if "-c" not in command:
        return subprocess.call(command)
    if os.path.exists(output + ".ready"):
        os.replace(output + ".ready", output)
        os.utime(output)  # or it is older than the list of dependencies, and is compiled again
        return 0
    return compile_hip(command, settings)


def compile_hip(command: list[str], settings: Settings) -> int:
    # FindHIP drops these in silence when it cannot run hipconfig, and hipcc then picks a GPU of its own.
    if not archs_of(command):
        problem = "error: no --offload-arch; check that `hipconfig --platform` prints amd"
        print(f"{value_of(command, '-c')}: {problem}", file=sys.stderr)
        return 1
    return compile_object(command, settings)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
