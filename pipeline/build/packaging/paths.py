"""Keeping the builder's folders out of a wheel."""

import mmap
import os
import posixpath
import re
from pathlib import Path

from pipeline.build.workspace import Workspace
from pipeline.support.errors import Failed


def without_builder(name: str, content: bytes, workspace: Workspace) -> bytes:
    """In text, the tree becomes the folder that the wheel is installed into."""
    if os.fsencode(os.path.dirname(workspace.folder)) not in content:
        return content
    tree, folder = os.fsencode(workspace.tree), os.fsencode(workspace.folder)
    if b"\0" not in content:
        way = posixpath.relpath(".", posixpath.dirname(name) or ".")
        start = f"${{CMAKE_CURRENT_LIST_DIR}}/{way}" if name.endswith(".cmake") else "."
        content = re.sub(re.escape(tree) + rb"(?![\w.-])", lambda _: start.encode(), content)
        content = content.replace(folder, b"..")
    _refuse(name, content, workspace)
    return content


def require_no_builder(name: str, library: Path, workspace: Workspace) -> None:
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        _refuse(name, content, workspace)


def _refuse(name: str, content: bytes | mmap.mmap, workspace: Workspace) -> None:
    if (at := content.find(os.fsencode(workspace.folder.parent) + b"/")) >= 0:
        shown = os.fsdecode(content[at : at + 400].partition(b"\0")[0])
        raise Failed(
            f"{name} would give away the build folder: it holds {shown!r}.",
            "Patch the build script that compiles this path in, such as through a -D option.",
        )
