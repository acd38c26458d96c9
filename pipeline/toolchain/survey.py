"""What a build can read of a machine whose compilers, headers and libraries may be upgraded in place."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.support.files import key_of
from pipeline.support.process import run
from pipeline.toolchain.interface import Survey, Toolchain

_BUILD_TOOLS = ("ar", "cmake", "ld", "ld.lld", "mold", "ninja", "patchelf")
_NOT_INPUTS = ("PATH", "HOME", "TMPDIR")
_HASHED_BYTES = 4 << 20  # of a larger program, that much holds its build id
_PYTHON_HEADERS = "import sysconfig; print(sysconfig.get_path('include'))"


def survey(toolchain: Toolchain, settings: Mapping[str, str]) -> Survey:
    env = toolchain.environment(settings)

    def said(*command: str | Path) -> str:
        """Through env, so that a missing program is only an error message."""
        return toolchain.run(["env", *command], cwd=Path("/"), env=settings, check=False).output

    def located(names: Iterable[str]) -> list[str]:
        return list(filter(None, (shutil.which(name, path=env["PATH"]) for name in names)))

    c, cxx = (shlex.split(env.get(name) or usual) for name, usual in (("CC", "cc"), ("CXX", "c++")))
    hip = [toolchain.hipcc, "--offload-arch=gfx906", "-nogpuinc"]
    drivers = {"c": c, "c++": cxx, "hip": hip}
    # -v names the programs behind a driver or a wrapper, the device libraries, and the include folders.
    log = "".join(said(*words, "-v", "-E", "-x", kind, "/dev/null") for kind, words in drivers.items())
    headers = [line[1:] for line in log.splitlines() if line.startswith(" /") and os.path.isdir(line[1:])]
    named = ["".join(found) for found in re.findall(r'"(/[^"]+)"|(/[^\s"\']+)', log)]
    programs = _files([*located([*c, *cxx, toolchain.hipcc, "as"]), *named])
    programs |= _files(re.findall(r"=> (/.*) \(0x", said("ldd", *sorted(programs))))
    versions = [said(*words, "--version") for words in drivers.values()]

    values = [value for name, value in env.items() if name not in _NOT_INPUTS]
    stated = [part for value in values for part in re.findall(r"(?:^|[\s:;=,]|-[IL])(/[^\s:;,]*)", value)]
    stated += [value for value in values if value.startswith("/")]  # it may hold spaces
    libraries = re.findall(r"/[^:\n]+", said(*cxx, "-print-search-dirs").partition("libraries:")[2])
    whole = [*headers, toolchain.ask(toolchain.python, "-c", _PYTHON_HEADERS)]
    whole += [f"{prefix}/{part}" for prefix in stated for part in ("include", "lib/cmake")]
    shallow = [f"{prefix}{part}" for prefix in stated for part in ("", "/lib", "/lib64")]
    shallow += [*libraries, *map(str, programs), *located(_BUILD_TOOLS), toolchain.python]
    return Survey(
        compilers=key_of(sorted(map(_identity, programs)), versions),
        files=key_of(_listing(whole), _listing(shallow, "-maxdepth", "1")),
        header_folders=tuple(dict.fromkeys(headers)),
    )


def _files(paths: Iterable[str]) -> set[Path]:
    return {Path(path).resolve() for path in paths if os.path.isfile(path)}


def _identity(program: Path) -> str:
    """The same on every machine that has the same packages, so that they can share a cache."""
    facts = program.stat()
    with program.open("rb") as file:
        start = hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest()
    return f"{start} {facts.st_size} {int(facts.st_mtime) * (facts.st_size > _HASHED_BYTES)}"


def _listing(paths: Iterable[str], *limits: str) -> list[str]:
    """Each file with its size and times. A package manager keeps the first time, but not the second."""
    there = sorted({os.path.realpath(path) for path in paths if os.path.exists(path)})
    command = ["find", "-L", *there, *limits, "-type", "f", "-printf", r"%p %s %T@ %C@\n"]
    return sorted(run(command, check=False).output.splitlines()) if there else []
