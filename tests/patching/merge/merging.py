"""One file merged from its base, or from the hunks that git makes of the change."""

import subprocess
from pathlib import Path

from pipeline.patching.merge.file import merge_file, merge_hunks
from pipeline.patching.patchfile import read_patches


def merged(path, base, theirs, ours, with_base):
    """The merged text, or None where the merge stops or only suggests."""
    merge = merge_of(path, base, theirs, ours, with_base)
    return None if merge.conflicts or merge.doubts else merge.content().decode()


def merge_of(path, base, theirs, ours, with_base):
    if with_base:
        return merge_file(path, base.encode(), ours.encode(), theirs.encode())
    for name, text in (("a", base), ("b", theirs)):
        Path(name).mkdir(exist_ok=True)
        Path(name, path).write_text(text)
    diff = ["git", "diff", "--no-index", "--no-prefix", "--output=change.patch", f"a/{path}", f"b/{path}"]
    assert subprocess.run(diff).returncode == 1
    [change] = read_patches(Path("change.patch"))
    return merge_hunks(path, ours.encode(), change.files[0].hunks)
