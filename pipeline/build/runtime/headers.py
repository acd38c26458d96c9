"""The headers that MIOpen's kernels include. It compiles them on the user's machine, which may have none."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.build.target import BuildTarget

_INCLUDE = re.compile(rb"\n[ \t]*#[ \t]*include[ \t]*<([\w/.]+)>")


def headers_for(library: Path, target: BuildTarget, scratch: Path) -> Iterator[tuple[int, str, str]]:
    """For each: its folder's place in the compiler's search, its name in that folder, and its path."""
    names = sorted({name.decode() for name in _INCLUDE.findall(library.read_bytes())})
    if not names:
        return
    probe, output = scratch / "includes.hip", scratch / "includes.i"
    probe.write_text("".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in names))
    options = ["--cuda-device-only", f"--offload-arch={target.archs[0]}", "-std=c++17", "-v"]
    command = [target.toolchain.hipcc, *options, "-E", str(probe), "-o", str(output)]
    log = target.toolchain.run(command, env=target.settings, writable=[scratch]).output
    search = log.partition("#include <...> search starts here:")[2].partition("End of search list.")[0]
    folders = list(dict.fromkeys(posixpath.normpath(line.strip()) for line in search.strip().splitlines()))
    entered = re.findall(r'(?m)^# 1 "(/.*)" 1', output.read_text(errors="surrogateescape"))
    for path in sorted(set(map(posixpath.normpath, entered))):
        if around := [folder for folder in folders if path.startswith(f"{folder}/")]:
            folder = max(around, key=len)
            yield folders.index(folder), posixpath.relpath(path, folder), path
