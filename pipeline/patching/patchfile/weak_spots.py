"""Where a file's diff is taken, although it shows less of its target than usual."""

from codecs import BOM_UTF8
from collections.abc import Iterator

from pipeline.patching.changes import FileChange
from pipeline.patching.patchfile.levels import Tree
from pipeline.patching.patchfile.parsed import Oddity, Section


def weak_spots(section: Section, file: FileChange, tree: Tree) -> Iterator[Oddity]:
    path, hunks = file.old_path, file.hunks
    if path is None or file.new_path is None or not hunks:
        return
    if section.cut_short:
        yield Oddity(
            section.cut_short.index, "the last hunk lacks its blank context lines, which are put back"
        )
    if not file.old_blob and any(not hunk.before for hunk in hunks) and tree(path):
        yield Oddity(
            section.index, f"lines are added to {path} without context, so only their number places them"
        )
    first = hunks[0].before[:1] if hunks[0].old_start == 1 and not file.old_blob else []
    if first and (content := tree(path)) and content.startswith(BOM_UTF8) != first[0].startswith(BOM_UTF8):
        yield Oddity(section.index, f"only one of the patch and {path} has a byte order mark")
