"""The CMake hook and the compiler launcher, as they are laid into a build folder."""

import json
import os
import re
import shlex
from pathlib import Path

from pipeline.build.target import BuildTarget
from pipeline.support.console import say
from pipeline.support.errors import MachineLacks
from pipeline.support.files import code_key, key_of, write_atomically
from pipeline.support.folders import home
from pipeline.toolchain import Toolchain

HOOK = Path(__file__).with_name("hook.cmake")
LAUNCHER = Path(__file__).with_name("launcher")
SETUPTOOLS_OPTIONS = "setuptools.cfg"
REMOTE_CACHE = "CCACHE_REMOTE_STORAGE"

_SCRIPTS = {"cxx": "cxx", "hipcc": "hipcc", "torchfork-uncached": "uncached"}
_OLDEST_CCACHE = (4, 7)


def cache_folder() -> Path:
    folder = Path(os.environ.get("CCACHE_DIR") or home("ccache")).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class CacheCounters:
    """What ccache does for the commands that get `env`. Its own totals would count other builds too."""

    def __init__(self, folder: Path) -> None:
        self._log = folder / "ccache.log"
        self._log.write_bytes(b"")
        self.env = {"CCACHE_STATSLOG": str(self._log)}

    def count(self, name_ending: str) -> int:
        return self._log.read_bytes().count(f"{name_ending}\n".encode())


def launcher_key() -> str:
    """The launcher decides how each file is compiled, so another one must not reuse its objects."""
    return code_key(LAUNCHER / "__main__.py")


def install_tools(target: BuildTarget, folder: Path, accelerate: bool) -> None:
    """Into `folder`/tools. Only what differs is written: CMake configures again when the hook is touched."""
    tools = folder / "tools"
    files = {f"launcher/{file.name}": file.read_text() for file in LAUNCHER.glob("*.py")}
    files[HOOK.name] = HOOK.read_text()
    # The package stage compresses, and the workspace knows when the gathered files are out of date.
    files[SETUPTOOLS_OPTIONS] = "[bdist_wheel]\ncompression = stored\nkeep_temp = 1\n"
    files["launcher/settings.json"] = json.dumps(
        {
            "optimise": target.profile.optimise,
            "accelerate": accelerate,
            "ccache": _launcher_cache(target, folder) if accelerate else {},
            "archs": target.archs,
            "hipcc": target.toolchain.hipcc,
            "tree": str(folder / "tree"),
            "precompiled": str(folder / "precompiled"),
        }
    )
    start = f"import sys; sys.path.insert(0, {str(tools)!r}); from launcher.__main__ import main; "
    python = shlex.join([target.toolchain.python, "-IS", "-c", start + "sys.exit(main(*sys.argv[1:]))"])
    files |= {name: f'#!/bin/sh\nexec {python} {kind} "$@"\n' for name, kind in _SCRIPTS.items()}
    for name, content in files.items():
        if not (tools / name).exists() or (tools / name).read_text() != content:
            write_atomically(tools / name, content)
    for name in _SCRIPTS:
        (tools / name).chmod(0o755)


def has_ccache(toolchain: Toolchain) -> bool:
    found = re.search(r"version (\d+)\.(\d+)", _version_text(toolchain, "ccache"))
    return found is not None and (int(found[1]), int(found[2])) >= _OLDEST_CCACHE


def _launcher_cache(target: BuildTarget, folder: Path) -> dict[str, str]:
    compiler = target.settings.get("CXX", "c++")
    if "clang" not in _version_text(target.toolchain, compiler):
        say(f"{compiler} is not clang, so host code is compiled without precompiled headers")
    settings = ccache_settings(target, folder)
    return settings and settings | {"CCACHE_PREFIX": "torchfork-uncached"}


def ccache_settings(target: BuildTarget, folder: Path) -> dict[str, str]:
    """Empty where there is no ccache."""
    if not has_ccache(target.toolchain):
        say("There is no ccache {}.{} or newer, so nothing is cached".format(*_OLDEST_CCACHE))
        return {}
    programs = (target.settings.get("CXX", "c++"), target.settings.get("CC", "cc"), target.toolchain.hipcc)
    host_compiler, *others = (_version_text(target.toolchain, each) for each in programs)
    compilers = (target.toolchain.key, host_compiler, others)
    return {
        "CCACHE_DIR": str(cache_folder()),
        "CCACHE_BASEDIR": str(folder),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_DEPEND": "1",  # a preprocessor run would cost half of what precompiled headers save
        "CCACHE_COMPILERCHECK": f"string:{key_of(compilers, launcher_key())}",
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",  # nothing else writes to the tree
    }


def _version_text(toolchain: Toolchain, program: str) -> str:
    try:
        return toolchain.run([program, "--version"], check=False).output
    except MachineLacks:
        return ""
