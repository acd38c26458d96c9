from pathlib import Path

from pipeline.patching.patchfile import read_patches

HUNK = b"@@ -1,3 +1,3 @@\n one\n-two\n+TWO\n three\n"
LINES = (b" one\n", b"-two\n", b"+TWO\n", b" three\n")
OLD = b"one\ntwo\nthree\n"
SIGNATURE = b"-- \n2.43.0\n\n"


def git_diff(hunks=HUNK, path=b"k.cu"):
    return b"diff --git a/%s b/%s\n--- a/%s\n+++ b/%s\n%s" % (path, path, path, path, hunks)


def plain_diff(old, new, hunks=HUNK):
    return b"--- %s\n+++ %s\n%s" % (old, new, hunks)


BODY = b"---\n" + git_diff() + SIGNATURE


def letter(rest=BODY, subject=b"[PATCH] Fix", sender=b"T <t@x.invalid>", extra=b""):
    head = b"From %s Mon Sep 17 00:00:00 2001\nFrom: %s\nDate: Tue, 2 Jan 2024 03:04:05 +0530\nSubject: %s\n"
    return head % (b"c" * 40, sender, subject) + extra + b"\n" + rest


def read(content, files=None, strip=None):
    """The changes in `content`, meant for a tree that holds `files`."""
    files = {"k.cu": OLD} if files is None else files
    folders = {str(parent): b"" for path in files for parent in Path(path).parents}
    Path("fix.patch").write_bytes(content)
    return read_patches(Path("fix.patch"), (folders | files).get, strip)


def paths(change):
    return [(file.old_path, file.new_path) for file in change.files]
