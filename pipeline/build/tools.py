"""The CMake hook and the compiler launcher, as they are laid into a build folder."""

import json
import os
import re
import shlex
from pathlib import Path

from pipeline.build.launcher.settings import Settings
from pipeline.build.target import BuildTarget
from pipeline.support.console import say
from pipeline.support.errors import MachineLacks
from pipeline.support.files import code_key, key_of, sha256_of, write_atomically
from pipeline.support.folders import home
from pipeline.toolchain import Toolchain

HOOK = Path(__file__).with_name("hook.cmake")
LAUNCHER = Path(__file__).with_name("launcher")
SETUPTOOLS_OPTIONS = "setuptools.cfg"
REMOTE_CACHE = "CCACHE_REMOTE_STORAGE"

# Only build scripts read these, and what they make of them shows in the commands and the headers.
_NOT_FOR_COMPILERS = re.compile(r"(USE|BUILD|CMAKE|PYTORCH|TORCHFORK)_")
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


def tools_key() -> str:
    """These decide how each file is compiled, so other ones must not reuse the objects."""
    return key_of(code_key(LAUNCHER / "__main__.py"), HOOK.read_text(), sha256_of(Path(__file__)))


def install_tools(target: BuildTarget, folder: Path, accelerate: bool) -> None:
    """Into `folder`/tools. Only what differs is written: CMake configures again when the hook is touched."""
    tools, toolchain = folder / "tools", target.toolchain
    files = {f"launcher/{file.name}": file.read_text() for file in LAUNCHER.glob("*.py")}
    files[HOOK.name] = HOOK.read_text()
    # The package stage compresses, and the workspace knows when the gathered files are out of date.
    files[SETUPTOOLS_OPTIONS] = "[bdist_wheel]\ncompression = stored\nkeep_temp = 1\n"
    files["launcher/settings.json"] = json.dumps(
        Settings(
            optimise=target.profile.optimise,
            accelerate=accelerate,
            ccache=_ccache_settings(target, folder) if accelerate else {},
            archs=list(target.archs),
            hipcc=toolchain.hipcc,
            hipcc_is_clang="clang" in _version_text(toolchain, toolchain.hipcc),
            tree=str(folder / "tree"),
            system_headers=list(target.survey.header_folders),
        )
    )
    start = f"import gc, sys; gc.disable(); sys.path.insert(0, {str(tools)!r}); import launcher.__main__ as m"
    python = shlex.join([toolchain.python, "-IS", "-c", f"{start}; sys.exit(m.main(*sys.argv[1:]))"])
    # The last two stand in for CC and CXX, where a build does not go through the hook.
    scripts = {"cxx": "cxx", "hipcc": "hipcc", "on-path/torchfork-uncached": "uncached"}
    scripts |= {name: f"cxx {target.settings.get(key, name)}" for key, name in (("CC", "cc"), ("CXX", "c++"))}
    files |= {name: f'#!/bin/sh\nexec {python} {words} "$@"\n' for name, words in scripts.items()}
    for name, content in files.items():
        if not (tools / name).exists() or (tools / name).read_text() != content:
            write_atomically(tools / name, content)
    for name in scripts:
        (tools / name).chmod(0o755)


def has_ccache(toolchain: Toolchain) -> bool:
    found = re.search(r"version (\d+)\.(\d+)", _version_text(toolchain, "ccache"))
    return found is not None and (int(found[1]), int(found[2])) >= _OLDEST_CCACHE


def _ccache_settings(target: BuildTarget, folder: Path) -> dict[str, str]:
    """Empty where there is no ccache."""
    if not has_ccache(target.toolchain):
        say("There is no ccache {}.{} or newer, so nothing is cached".format(*_OLDEST_CCACHE))
        return {}
    env = {name: value for name, value in target.environment.items() if not _NOT_FOR_COMPILERS.match(name)}
    key = key_of(target.survey.compilers, env, code_key(LAUNCHER / "__main__.py"))
    return {
        "CCACHE_DIR": str(cache_folder()),
        "CCACHE_BASEDIR": str(folder),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_PREFIX": "torchfork-uncached",
        "CCACHE_COMPILERCHECK": f"string:{key}",
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",  # nothing else writes to the tree
    }


def _version_text(toolchain: Toolchain, program: str) -> str:
    try:
        return toolchain.inspect(program, "--version").output
    except MachineLacks:
        return ""
