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


def compiled_under(top: str, venv: str) -> Iterator[tuple[str, str]]:
    """From `top`: each file that this Python has compiled, and its source in the environment."""
    for folder, _, names in os.walk(top):
        if folder.endswith("/__pycache__"):
            below = folder[len(top) + 1 :]
            for name in names:
                module, _, ending = name.partition(".")
                source = f"{venv}/{os.path.dirname(below)}/{module}.py"
                if ending == _ENDING and os.path.isfile(source):
                    yield f"{below}/{name}", source


def lay(kept: str, venv: str) -> None:
    files = [file for file, _ in compiled_under(kept, venv)]
    for folder in set(map(os.path.dirname, files)):
        os.makedirs(f"{venv}/{folder}", exist_ok=True)
    for file in files:
        with suppress(FileExistsError):  # a wheel's own is a part of what is tested
            # Python replaces such a file, and never writes into it.
            os.link(f"{kept}/{file}", f"{venv}/{file}")


def keep(kept: str, venv: str) -> None:
    for file, source in compiled_under(venv, venv):
        if os.stat(f"{venv}/{file}").st_nlink > 1:  # it was laid, and served
            continue
        content, facts = Path(venv, file).read_bytes(), os.stat(source)
        by_time = _BY_TIME + struct.pack("<II", int(facts.st_mtime) & 0xFFFFFFFF, facts.st_size)
        by_hash = _BY_CHECKED_HASH + importlib.util.source_hash(Path(source).read_bytes())
        if content[4:16] in (by_time, by_hash):
            Path(kept, file).parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=kept, delete=False) as draft:
                draft.write(content[:4] + by_hash + content[16:])
            os.replace(draft.name, Path(kept, file))


if __name__ == "__main__":
    {"lay": lay, "keep": keep}[sys.argv[1]](*sys.argv[2:])
