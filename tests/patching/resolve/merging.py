"""One file of a change, landed from its base or from the hunks that git makes of it."""

import subprocess
import tempfile
from pathlib import Path

from pipeline.patching.changes import Change, FileChange
from pipeline.patching.land.files import Job, land_file
from pipeline.patching.land.originals import Originals
from pipeline.patching.land.tree import REGULAR, File
from pipeline.patching.patchfile import read_patches
from pipeline.patching.resolve.choices import choices_for
from pipeline.patching.resolve.moved import Follower
from pipeline.patching.resolve.review import review_files


class OneFile:
    """Stands in for a repository's tree, since hundreds of cases would each need several commits."""

    def __init__(self, path, content):
        self.entries, self.folders = {path: (REGULAR, content)}, {}

    def get(self, path):
        return File(*self.entries[path])

    def id_of(self, file):
        return file.content


def outcome(path, base, theirs, ours, with_base):
    """The text that lands, or None and the choices."""
    file = FileChange(path, path, hunks=() if with_base else hunks_by_git(path, base, theirs))
    change, originals = Change("patch", b"", None, (file,)), Originals(OneFile(path, ours.encode()))
    job = Job(
        file, path, File(REGULAR, ours.encode()), (base.encode(), theirs.encode()) if with_base else None
    )
    [review] = review_files(originals, change, [land_file(job)])
    if review.lands:
        return review.result.file.content.decode(), ()
    return None, choices_for(originals, change, [review], Follower(originals.tree, None, {}), None)


def merged(path, base, theirs, ours, with_base):
    """What lands by itself; None where it stops."""
    return outcome(path, base, theirs, ours, with_base)[0]


def suggested(path, base, theirs, ours, with_base):
    """What lands with --accept-suggestions."""
    text, choices = outcome(path, base, theirs, ours, with_base)
    for choice in (each for each in choices if each.is_suggestion):
        return choice.edits[0].content.decode() if choice.edits else ours
    return text


def hunks_by_git(path, base, theirs):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (("a", base), ("b", theirs)):
            Path(folder, name).mkdir()
            Path(folder, name, path).write_text(text)
        diff = ["git", "diff", "--no-index", "--no-prefix", "--output=change.patch", f"a/{path}", f"b/{path}"]
        assert subprocess.run(diff, cwd=folder).returncode == 1
        [change] = read_patches(Path(folder, "change.patch"))
    return change.files[0].hunks
