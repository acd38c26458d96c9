"""Whether a cached object is still right, although a header has appeared or gone.

ccache compares the files that a compile read. It cannot know of those that the compile looked for in vain:
a header that would have come before another of its name, or one that `__has_include` asked for. So each
object is stored with every name that its files mention in a directive, and with where those were found.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable

_MARK = b"torchfork-lookups "
_RECORD = re.compile(rb"%s(.*)\n" % _MARK)
_FOLDER_OPTION = re.compile(r"(-I|-isystem|-iquote|-idirafter|--include-directory=?)(.*)")
_DIRECTIVE = re.compile(rb"#[ \t]*(?:include|import|embed|if|elif|define)(?:.*\\\r?\n)*.*")
# The third is for a macro that is made into a string later.
_NAME = re.compile(rb'"([^"\n\0]{1,255})"|<([\w./+-]+)>|(?<![\w./+-])([\w./+-]+\.(?:h|hh|hpp|cuh|inc))\b')


def include_folders(command: list[str]) -> list[str]:
    options = (
        (_FOLDER_OPTION.fullmatch(word), following) for word, following in zip(command, [*command[1:], ""])
    )
    return [os.getcwd(), *(os.path.abspath(found[2] or following) for found, following in options if found)]


def record(command: list[str], inputs: Iterable[str], folders: list[str], tree: str) -> bytes:
    """One line of text."""
    settings = [word for word in command if word.startswith("-D")] + [
        f'"{following}"' for word, following in zip(command, command[1:]) if word in ("-include", "-imacros")
    ]
    names = {b"".join(found) for found in _NAME.findall(os.fsencode("\n".join(settings)))}
    beside: set[str] = set()  # a name in quotes is first looked for beside the file that has it
    for path in inputs:
        with open(path, "rb") as file:
            found = _NAME.findall(b"\n".join(_DIRECTIVE.findall(file.read())))
        names.update(map(b"".join, found))
        folder = _portable(os.path.dirname(path), tree)
        beside.update(os.path.join(folder, os.fsdecode(quoted)) for quoted, _, _ in found if quoted)
    sought = sorted(map(os.fsdecode, names)), sorted(beside)
    return _MARK + json.dumps([*sought, _found(*sought, folders, tree)]).encode() + b"\n"


def split_record(errors: bytes) -> tuple[bytes, bytes]:
    """The compiler's own messages, and the record."""
    return _RECORD.sub(b"", errors), b"".join(_RECORD.findall(errors)[-1:])


def still_hold(recorded: bytes, folders: list[str], tree: str) -> bool:
    if not recorded:
        return False
    names, beside, found = json.loads(recorded)
    return bool(found == _found(names, beside, folders, tree))


def _found(names: list[str], beside: list[str], folders: list[str], tree: str) -> str:
    """A hash of the places where those names exist now."""
    paths = set(beside)
    by_start: dict[str, list[str]] = {}
    for name in names:
        by_start.setdefault(name.partition("/")[0], []).append(name)
    for folder in filter(os.path.isdir, dict.fromkeys(folders)):
        entries, shown = {*os.listdir(folder), ".", ".."}, _portable(folder, tree)
        paths.update(f"{shown}/{name}" for start in entries & by_start.keys() for name in by_start[start])
    existing = sorted(path for path in paths if os.path.isfile(path if path[0] == "/" else f"{tree}/{path}"))
    return hashlib.sha256(json.dumps(existing).encode()).hexdigest()


def _portable(folder: str, tree: str) -> str:
    """The same in every build folder."""
    folder = os.path.abspath(folder)
    return os.path.relpath(folder, tree) if f"{folder}/".startswith(f"{os.path.dirname(tree)}/") else folder
