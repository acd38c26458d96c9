"""`touched_files.py LIST SCRIPT` runs a Python script, and lists the files that it reads or changes.

The list is JSON, with paths from the current folder. It is null where the script does what cannot be
followed: it starts a program, or moves, links or removes something, which may be a whole folder.
"""

import json
import os
import re
import runpy
import sys
from pathlib import Path

_ON_A_FILE = re.compile(r"open|os\.(chmod|truncate)")
_UNFOLLOWED = re.compile(r"os\.(exec|fork|link|posix_spawn|remove|rename|symlink|system)|subprocess\..*")


def main(listing: str, script: str) -> None:
    top, paths, unfollowed = os.getcwd(), set(), []

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if _ON_A_FILE.fullmatch(event) and isinstance(arguments[0], str | bytes | os.PathLike):
            paths.add(os.path.relpath(os.path.realpath(os.fsdecode(arguments[0])), top))
        elif _UNFOLLOWED.fullmatch(event):
            unfollowed.append(event)

    sys.argv = [script]
    sys.path.insert(0, os.path.dirname(os.path.abspath(script)))
    sys.addaudithook(note)
    try:
        runpy.run_path(os.path.abspath(script), run_name="__main__")
    finally:
        Path(listing).write_text(json.dumps(None if unfollowed else sorted(paths)))


if __name__ == "__main__":
    main(*sys.argv[1:])
