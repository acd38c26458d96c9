"""Installing in a sandbox with uv, which links files from a cache. The runtime and Triton have 1.5 GB."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from pipeline.support.files import key_of, locked
from pipeline.support.folders import home
from pipeline.support.process import Command, Finished
from pipeline.toolchain.interface import Toolchain

_CACHES_KEPT = 2


def install_by_links(
    toolchain: Toolchain, venv: Path, wheelhouse: Path, requirements: Sequence[str], wheels: Sequence[Path]
) -> Finished:
    """The first wheel is always unpacked anew, and does not stay in the cache."""
    from uv import find_uv_bin

    # uv knows a wheel by its path and time, and would take one behind a new link for another.
    program, lasting = Path(find_uv_bin()), [wheel.resolve() for wheel in wheels[1:]]
    cache = home("tmp", f"uv-{key_of(wheelhouse, [(each, each.stat().st_ctime_ns) for each in lasting])}")

    def uv(*words: str | Path) -> Finished:
        command: Command = [program, "--no-config", "--offline", "--cache-dir", cache, *words]
        # A link cannot leave its mount, so a test's environment shares one with the cache.
        writable = [cache.parent, *([] if venv.is_relative_to(cache.parent) else [venv])]
        readable = [program, wheelhouse, *wheels[:1], *lasting]
        return toolchain.run(command, readable=readable, writable=writable, check=False)

    with locked(home("locks", "uv"), ""):
        cache.mkdir(parents=True, exist_ok=True)
        cache.touch()
        for old in sorted(cache.parent.glob("uv-*"), key=lambda each: each.stat().st_mtime)[:-_CACHES_KEPT]:
            # Under another name first, so that a kill leaves no half of a package that looks whole.
            shutil.rmtree(discarded := old.with_name("discarded"), ignore_errors=True)
            shutil.rmtree(old.rename(discarded))
        places: Command = ["--python", venv / "bin/python", "--no-index", "--find-links", wheelhouse]
        finished = uv("pip", "install", *places, "--", *wheels[:1], *lasting, *requirements)
        for wheel in wheels[:1]:
            uv("cache", "clean", wheel.name.partition("-")[0])
    return finished
