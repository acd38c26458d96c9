"""`hipify_runner.py LIST MEMORY SCRIPT` runs a tree's hipify, and lists the files that it reads or changes.

The list is JSON, with paths from the current folder. It is null where the script does what cannot be
followed: it starts a program, or moves, links or removes something, which may be a whole folder.
"""

import gc
import hashlib
import importlib
import json
import os
import re
import runpy
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

_ON_A_FILE = re.compile(r"open|os\.(chmod|truncate)")
_UNFOLLOWED = re.compile(r"os\.(exec|fork|link|posix_spawn|remove|rename|symlink|system)|subprocess\..*")
_CONVERTER = Path("torch/utils/hipify/hipify_python.py")
_SLOW_FUNCTIONS = ("processKernelLaunches", "hip_header_magic")


def remember_slow_functions(earlier: dict[str, str]) -> dict[str, str]:
    """Most of hipify's time goes to two functions from text to text.

    Gives this run's results as they come, by a hash of the code and the text. Empty stands for no change.
    """
    results: dict[str, str] = {}
    if not _CONVERTER.exists():
        return results
    sys.path.append(os.path.realpath(_CONVERTER.parents[1]))  # as the script does, which then gets our import
    module = vars(importlib.import_module("hipify.hipify_python"))
    code = hashlib.sha256(b"\0".join(map(Path.read_bytes, sorted(_CONVERTER.parent.glob("*.py"))))).digest()

    def remembered(convert: Callable[..., str], text: str, *statistics: object) -> str:
        key = hashlib.sha256(code + f"{convert.__name__} {text}".encode()).hexdigest()
        result = (earlier[key] or text) if key in earlier else convert(text, *statistics)
        results[key] = "" if result == text else result
        return result

    module |= {name: partial(remembered, module[name]) for name in _SLOW_FUNCTIONS if name in module}
    return results


def main(listing: str, memory: str, script: str) -> None:
    top, paths, unfollowed = os.getcwd(), set(), []
    earlier = json.loads(Path(memory).read_bytes()) if os.path.exists(memory) else {}

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if _ON_A_FILE.fullmatch(event) and isinstance(arguments[0], str | bytes | os.PathLike):
            paths.add(os.path.relpath(os.path.realpath(os.fsdecode(arguments[0])), top))
        elif _UNFOLLOWED.fullmatch(event):
            unfollowed.append(event)

    gc.disable()  # its tables are large, and it makes no cycles
    sys.argv = [script]
    sys.path.insert(0, os.path.dirname(os.path.abspath(script)))
    sys.addaudithook(note)
    results = remember_slow_functions(earlier)
    try:
        runpy.run_path(os.path.abspath(script), run_name="__main__")
    finally:
        Path(listing).write_text(json.dumps(None if unfollowed else sorted(paths)))
    Path(f"{memory}.new").write_text(json.dumps(results))
    os.replace(f"{memory}.new", memory)


if __name__ == "__main__":
    main(*sys.argv[1:])
