"""`hipify_runner.py TRACE LEFT_OUT SCRIPT` runs a tree's hipify, and notes what it reads or changes.

Both files are JSON, with paths from the current folder. LEFT_OUT lists the sources not to convert. TRACE is
null where the script does what cannot be followed: it starts a program, or moves, links or removes something,
which may be a whole folder.
"""

import gc
import importlib
import json
import os
import re
import runpy
import sys
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

_ON_A_FILE = re.compile(r"open|os\.(chmod|truncate)")
_UNFOLLOWED = re.compile(r"os\.(exec|fork|link|posix_spawn|remove|rename|symlink|system)|subprocess\..*")
_CONVERTER = Path("torch/utils/hipify/hipify_python.py")
_CONVERTS_ONE_FILE = "preprocess_file_and_save_result"
_THE_SCRIPT = ""


class Tracer:
    def __init__(self, left_out: Collection[str]) -> None:
        self._top, self._left_out = os.getcwd(), left_out
        self._converting: list[str] = []  # one conversion may start that of a header
        self._users: dict[str, set[str]] = defaultdict(set)  # of each path
        self._has_lost_track = False

    def note(self, event: str, arguments: tuple[object, ...]) -> None:
        if _ON_A_FILE.fullmatch(event) and isinstance(arguments[0], str | bytes | os.PathLike):
            self._users[self._named(os.fsdecode(arguments[0]))].update(self._converting or [_THE_SCRIPT])
        elif _UNFOLLOWED.fullmatch(event):
            self._has_lost_track = True

    def convert(self, convert: Callable[..., object], *arguments: str, **options: object) -> object:
        """Its first two arguments are a folder and a file."""
        source = self._named(os.path.join(*arguments[:2])) if len(arguments) > 1 else _THE_SCRIPT
        if source in self._left_out:
            return None
        self._converting.append(source)
        try:
            return convert(*arguments, **options)
        finally:
            self._converting.pop()

    def trace(self) -> object:
        paths, entangled = defaultdict(list), {_THE_SCRIPT}
        for path, users in sorted(self._users.items()):
            paths[min(users)].append(path)
            entangled.update(users if len(users) > 1 else ())
        apart = {source: own for source, own in paths.items() if source in own and source not in entangled}
        return None if self._has_lost_track else {"touched": list(self._users), "apart": apart}

    def _named(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self._top)


def main(trace: str, left_out: str, script: str) -> None:
    tracer = Tracer(set(json.loads(Path(left_out).read_bytes())))
    gc.disable()  # its tables are large, and it makes no cycles
    sys.argv = [script]
    sys.path.insert(0, os.path.dirname(os.path.abspath(script)))
    sys.addaudithook(tracer.note)
    if _CONVERTER.exists():
        sys.path.append(os.path.realpath(_CONVERTER.parents[1]))  # as the script does, which gets our import
        module = vars(importlib.import_module("hipify.hipify_python"))
        if _CONVERTS_ONE_FILE in module:
            module[_CONVERTS_ONE_FILE] = partial(tracer.convert, module[_CONVERTS_ONE_FILE])
    try:
        runpy.run_path(os.path.abspath(script), run_name="__main__")
    finally:
        Path(trace).write_text(json.dumps(tracer.trace()))


if __name__ == "__main__":
    main(*sys.argv[1:])
