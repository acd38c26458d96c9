"""`launcher cxx COMPILER ARGUMENTS...` for C, C++ and CMake's HIP, `launcher hipcc ARGUMENTS...` for hipcc.

Both hand the command to ccache, which on a miss calls `launcher uncached COMPILER ARGUMENTS...`.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
from contextlib import suppress

from . import depfiles, lookups
from .arguments import KILLED_CODES, value_of

TYPE_CHECKING = False  # this starts for every file, so a cache hit imports only what it uses
if TYPE_CHECKING:
    from .settings import Settings

KILLED = "torchfork: the compiler was killed"
SUBSETS = "torchfork-arch-subsets"  # a folder in the build folder, with an empty file for each
SYSTEM_HEADERS = "torchfork-system-headers"  # another, with a list for each object
_DEPENDENCY_SUFFIX = ".depend.pre"
_HANDED_ON = "TORCHFORK_COMPILING"  # the source and the include folders, since ccache rewrites the arguments


def main(kind: str, *arguments: str) -> int:
    with open(os.path.join(os.path.dirname(__file__), "settings.json")) as file:
        settings: Settings = json.load(file)
    if kind == "cxx":
        return compile_object(list(arguments), settings)
    if kind == "uncached":
        return compile_for_cache(list(arguments), settings)
    return hipcc([settings["hipcc"], *arguments], settings)


def compile_object(command: list[str], settings: Settings) -> int:
    if not (source := value_of(command, "-c")):
        return subprocess.call(command)
    note_subset(archs_of(command), settings)
    command = [*command, *options_that_hide_the_folder(command, settings)]
    if not settings["optimise"] and not source.endswith(".c"):  # C is cheap, and is mostly inner loops
        command.append("-O0")  # last, since PyTorch puts -O2 after the user's flags
    if settings["accelerate"]:
        position, source = command.index(source), unwrapped(source)
        command[position] = source
    code = (compile_cached if settings["ccache"] else compile_uncached)(command, source, settings)
    if code == 0 and (depfile := value_of(command, "-MF")):
        inputs = depfiles.read_absolute(depfile)
        note_system_headers(depfile, inputs, settings["tree"])
        if depfile.endswith(_DEPENDENCY_SUFFIX):  # CMake looks at every entry each time it configures
            depfiles.rewrite(depfile, (path for path in inputs if path.startswith(settings["tree"])))
        elif settings["ccache"]:  # ninja knows generated files by their full paths
            depfiles.rewrite(depfile, inputs)
    return code


def note_system_headers(depfile: str, inputs: list[str], tree: str) -> None:
    """Their code is compiled into the wheel, which must therefore carry their notices."""
    own = os.path.dirname(tree) + "/"
    outside = [path for path in inputs if not path.startswith(own)]
    os.makedirs(folder := os.path.join(tree, "build", SYSTEM_HEADERS), exist_ok=True)
    with open(os.path.join(folder, _name_for(depfile, tree)), "wb") as file:
        file.write(os.fsencode("\0".join(outside)))


def _name_for(path: str, tree: str) -> str:
    return hashlib.sha256(os.fsencode(os.path.relpath(path, tree))).hexdigest()[:16]


def options_that_hide_the_folder(command: list[str], settings: Settings) -> list[str]:
    """Paths in messages become relative to `build`, as ccache makes them. The last map that fits wins."""
    tree = settings["tree"]
    maps = {os.path.dirname(tree): "../../", tree: "../", f"{tree}/build": ""}
    options = [f"-ffile-prefix-map={old}/={new}" for old, new in maps.items()]
    if archs_of(command) and settings["hipcc_is_clang"]:  # or clang names symbols by a hash of the full path
        options.append("-cuid=" + _name_for(value_of(command, "-o").removesuffix(".ready"), tree))
    return options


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


def full_depfile(command: list[str]) -> str:
    """Empty unless the command lists every header that it reads. -MMD leaves out the system's."""
    return value_of(command, "-MF") if "-MD" in command else ""


def compile_cached(command: list[str], source: str, settings: Settings) -> int:
    depfile, folders = full_depfile(command), [*lookups.include_folders(command), *settings["system_headers"]]
    env = {
        **os.environ,
        **settings["ccache"],
        "PATH": f"{os.path.dirname(os.path.dirname(__file__))}/on-path:{os.environ['PATH']}",
        _HANDED_ON: json.dumps([source, folders]),
        # Without a list of headers, ccache goes by the preprocessed text, which is slower and needs no check.
        "CCACHE_DEPEND" if depfile else "CCACHE_NODIRECT": "1",
    }
    for again in ({}, {"CCACHE_RECACHE": "1"}):
        done = subprocess.run(["ccache", *command], env={**env, **again}, stderr=subprocess.PIPE)
        messages, record = lookups.split_record(done.stderr)
        if done.returncode or not depfile or lookups.still_hold(record, folders, settings["tree"]):
            break
    sys.stderr.buffer.write(messages)
    return abs(done.returncode)


def compile_for_cache(command: list[str], settings: Settings) -> int:
    """ccache keeps standard error with the object, so the record of lookups travels there."""
    source, folders = json.loads(os.environ[_HANDED_ON])
    code = compile_uncached(command, source, settings)
    if code == 0 and (depfile := full_depfile(command)):
        sys.stderr.buffer.write(lookups.record(command, depfiles.read(depfile), folders, settings["tree"]))
    return code


def compile_uncached(command: list[str], source: str, settings: Settings) -> int:
    from . import openmp, passes

    code = None
    if settings["accelerate"]:
        # Clang chases pointers through a large heap, and is about a tenth faster on huge pages.
        os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
        code = openmp.compile_without_pass(command, source, settings["tree"])
    if code is None:
        code = passes.run_passes(command) if archs_of(command) else subprocess.call(command)
    if code in KILLED_CODES:
        print(KILLED, file=sys.stderr)
    return abs(code)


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
        return compile_hip([*command, "-MD", "-MF", output, "-MT", "object"], settings)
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
