"""`bytecode.py lay|keep FOLDER VENV` carries compiled modules from one test environment to the next.

We install without compiling, which pip would do for every module, so each new environment would
compile all that it imports. The kept files name their source by its hash, which Python checks (PEP 552).
"""

from __future__ import annotations

import importlib.util
import os
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ENDING = f"{sys.implementation.cache_tag}.pyc"
_BY_TIME, _BY_CHECKED_HASH = struct.pack("<I", 0), struct.pack("<I", 0b11)


def compiled_under(top: Path, venv: Path) -> Iterator[tuple[Path, Path]]:
    """From `top`: each file that this Python has compiled, and its source in the environment."""
    for folder, _, names in os.walk(top):
        if folder.endswith("/__pycache__"):
            below = Path(folder).relative_to(top)
            for name in names:
                module, _, ending = name.partition(".")
                if ending == _ENDING and (source := venv / below.parent / f"{module}.py").is_file():
                    yield below / name, source


def lay(kept: Path, venv: Path) -> None:
    for file, _ in compiled_under(kept, venv):
        (venv / file).parent.mkdir(exist_ok=True)
        with suppress(FileExistsError):  # a wheel's own is a part of what is tested
            os.link(kept / file, venv / file)  # Python replaces such a file, and never writes into it


def keep(kept: Path, venv: Path) -> None:
    for file, source in compiled_under(venv, venv):
        if (venv / file).stat().st_nlink > 1:  # it was laid, and served
            continue
        content, facts = (venv / file).read_bytes(), source.stat()
        by_time = _BY_TIME + struct.pack("<II", int(facts.st_mtime) & 0xFFFFFFFF, facts.st_size)
        by_hash = _BY_CHECKED_HASH + importlib.util.source_hash(source.read_bytes())
        if content[4:16] in (by_time, by_hash):
            (kept / file).parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=kept, delete=False) as draft:
                draft.write(content[:4] + by_hash + content[16:])
            os.replace(draft.name, kept / file)


if __name__ == "__main__":
    {"lay": lay, "keep": keep}[sys.argv[1]](*map(Path, sys.argv[2:]))
