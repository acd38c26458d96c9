"""Which paths and modes a change may name."""

import re

from pipeline.patching.changes import Change
from pipeline.support.errors import BadInput

# Every spelling that NTFS or HFS+ takes for .git.
_GIT_FOLDER = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE | re.DOTALL)
_IGNORED_BY_HFS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_MODES = {"100644", "100755", "120000", "160000"}


def check_paths(change: Change) -> None:
    for file in change.files:
        for path in (file.old_path, file.new_path):
            if path is not None:
                check_entry(change.name, path, file.new_mode)


def check_entry(source: str, path: str, mode: str | None) -> None:
    parts = re.split(r"[/\\]", _IGNORED_BY_HFS.sub("", path))
    malformed = "\0" in path or {"", "."}.intersection(path.split("/"))
    if malformed or any(part == ".." or _GIT_FOLDER.fullmatch(part) for part in parts):
        raise BadInput(
            f"{source}: the path {path!r} is outside the tree or inside .git.",
            "Correct the path, or leave that file out.",
        )
    if mode is not None and mode not in _MODES:
        raise BadInput(f"{source}: git has no file mode {mode!r}.", "Use 100644 or 100755.")
