"""A damaged or ambiguous file is refused with its name, line and cause."""

import gzip
import random
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from pipeline.patching.patchfile import read_patches
from pipeline.support.errors import BadInput
from tests.helpers import commit, write_files
from tests.patching.patchfile.samples import HUNK, OLD, SIGNATURE, git_diff, letter, plain_diff, read

NEW = b"@@ -0,0 +1 @@\n+x\n"
STAT = b"---\n 2 files changed, 2 insertions(+), 2 deletions(-)\n\n"

REFUSED = {
    "empty": (b"", 1, "is empty"),
    "prose": (b"Nothing here.\n", 1, "holds no diff"),
    "web page": (b"\n<!DOCTYPE html>\n", 2, "web page"),
    "indented": (b"x\n" + git_diff().replace(b"\n", b"\n  ").replace(b"diff", b"  diff"), 2, "indented"),
    "colour": (b"\x1b[1mdiff --git a/f b/f\x1b[m\n", 1, "colour"),
    "cut in a hunk": (git_diff()[:-12], 6, "ends inside the hunk of line 4"),
    "last context lost": (git_diff()[:-7], 7, "ends inside"),
    "cut after the names": (git_diff(b""), 3, "no hunk"),
    "cut after the header": (b"diff --git a/f b/f\nindex 1234567..89abcde 100644\n", 1, "not followed"),
    "cut before a new file's text": (
        b"diff --git a/f b/f\nnew file mode 100644\nindex 0000000..89abcde\n",
        1,
        "not followed",
    ),
    "cut between files": (letter(STAT + git_diff()), 7, "may be cut off"),
    "cut in the next header": (git_diff() + b"diff --gi", 9, "not followed"),
    "mail without a diff": (letter() + letter(b"Text\n"), 18, "holds no diff"),
    "count too small": (git_diff(HUNK + b"+more\n"), 9, "follows the end"),
    "count too small, after a gap": (git_diff(HUNK + b"\n four\n-five\n"), 11, "follows the end"),
    "count too large": (letter(git_diff(HUNK.replace(b"-1,3", b"-1,4")) + SIGNATURE), 15, "follows the end"),
    "in the second mail": (
        letter() + letter(git_diff(HUNK.replace(b"+1,3", b"+1,2"))),
        30,
        "hunk of line 26",
    ),
    "wrapped": (git_diff(HUNK.replace(b"+TWO", b"+TW\nO")), 8, "lost or wrapped"),
    "wrapped last line": (git_diff(b"@@ -1 +1 @@\n-a\n+long\nline\n"), 7, "follows the end"),
    "flowed": (letter(extra=b"Content-Type: text/plain; format=flowed\n"), 2, "wrapped"),
    "conflict markers": (git_diff(HUNK.replace(b"-two", b"<<<<<<< HEAD\n-two")), 6, "no diff line"),
    "hunk header": (git_diff(b"@@ ... @@\n-a\n+b\n"), 4, "not a hunk header"),
    "hunk without a file": (HUNK + git_diff(), 1, "name its file"),
    "hunk without changes": (git_diff(b"@@ -1 +1 @@\n a\n"), 4, "adds and removes nothing"),
    "early end of file": (git_diff(HUNK.replace(b"+TWO\n", b"+TWO\n\\ No newline\n")), 8, "said to end"),
    "new file with old lines": (plain_diff(b"/dev/null", b"b/n"), 1, "said to be new"),
    "half a rename": (b"diff --git a/f b/g\nrename from f\n", 1, "only one"),
    "mode": (b"diff --git a/f b/f\nold mode 100644\nnew mode 040000\n", 3, "not the mode"),
    "binary, by git": (b"diff --git a/f b/f\nBinary files a/f and b/f differ\n", 2, "binary"),
    "binary, by diff": (git_diff() + b"Binary files a/f and b/f differ\n", 9, "binary"),
    "binary, by diff, first": (b"Binary files a/f and b/f differ\n" + git_diff(), 1, "binary"),
    "binary data": (b"diff --git a/f b/f\nGIT binary patch\nliteral 3\nKcmZQzWC8#H2LJ\n\n", 4, "broken"),
    "huge binary": (b"diff --git a/f b/f\nGIT binary patch\nliteral 99999999999\n", 3, "limit"),
    "file left out": (b"Only in b: new.cu\n" + git_diff(), 1, "left out"),
    "merge": (b"diff --cc f\n--- a/f\n+++ b/f\n@@@ -1 -1 +1 @@@\n", 1, "merge"),
    "context diff": (b"*** a/f\n--- b/f\n***************\n*** 1,3 ****\n", 4, "context diff"),
    "normal diff": (b"2c2\n< a\n---\n> b\n", 1, "no context"),
    "submodule summary": (b"Submodule third_party/x 1234567..89abcde:\n", 1, "summary"),
    "log": ((b"commit %s\n\n" % (b"a" * 40) + git_diff()) * 2, 11, "either order"),
    "level": (plain_diff(b"d/k.cu", b"d/k.cu"), 1, r"'d/k.cu' \(-p0\) or 'k.cu' \(-p1\)"),
    "level of a new file": (plain_diff(b"/dev/null", b"x/n", NEW), 1, "could be"),
    "two files": (plain_diff(b"k.cu", b"twin.cu"), 1, "could mean"),
    "half of UTF-16": (git_diff().decode().encode("utf-16")[:-1], 8, "UTF-16"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_refused(fault):
    content, line, cause = REFUSED[fault]
    with pytest.raises(BadInput, match=f"^fix.patch, line {line}: .*{cause}") as refusal:
        read(content, {"k.cu": OLD, "d/k.cu": OLD, "twin.cu": OLD})
    assert refusal.value.next_step


@pytest.mark.parametrize(
    "path",
    [
        b"../x",
        b"d/../../x",
        b"..\\x",
        b".git/config",
        b"d/.GIT/x",
        b".git",
        b"git~1/x",
        b".git ./x",
        ".g\u200cit/x".encode(),
    ],
)
def test_no_form_reaches_outside_the_tree_or_into_git(path):
    forms = [git_diff(NEW, path), plain_diff(b"/dev/null", b"b/" + path, NEW)]
    forms.append(b"diff --git a/k.cu b/%s\nrename from k.cu\nrename to %s\n" % (path, path))
    forms.append(b"diff --git a/%s b/n\ncopy from %s\ncopy to n\n" % (path, path))
    for form in forms:
        with pytest.raises(BadInput, match=r"outside the tree|inside \.git"):
            read(form)


@pytest.mark.parametrize(
    "form",
    [
        plain_diff(b"/k.cu", b"/k.cu"),
        plain_diff(b"../k.cu", b"../k.cu"),
        plain_diff(b".git/k.cu", b".git/k.cu"),
        plain_diff(b"/dev/null", b"/d/new", NEW),
        git_diff(NEW, b"/d/new"),
        plain_diff(b"/dev/null", b'"b/\\056\\056/x"', NEW),
    ],
)
def test_a_bad_path_is_not_mended_by_dropping_its_start(form):
    with pytest.raises(BadInput, match=r"outside the tree|inside \.git"):
        read(form, {"k.cu": OLD, "d/f": OLD})


@pytest.mark.parametrize(
    ("series", "cause"),
    [("a\nlost\n", "no file"), ("a\na\n", "twice"), ("#\na -F3\n", "-F3"), ("\n../a\n", "outside")],
)
def test_a_bad_series(series, cause):
    write_files(".", {"quilt/series": series, "quilt/a": git_diff(), "a": git_diff()})
    with pytest.raises(BadInput, match=f"series, line 2: .*{cause}"):
        read_patches(Path("quilt"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit(pack, monkeypatch):
    monkeypatch.setattr("pipeline.patching.patchfile.text.SIZE_LIMIT", 1000)
    with pytest.raises(BadInput, match="the limit"):
        read(pack(letter() + b"\n" * 1000))


@pytest.fixture
def mailbox():
    commit("repo", {"a": "1\n2\n3\n", "b": "x\n", "old": "same\n" * 9})
    commit(
        "repo", {"a": "1\nII\n3\n", "b": None, "c": b"\0\1" * 40, "old": None, "new é": "same\n" * 9}, "Föx"
    )
    return subprocess.check_output(["git", "-C", "repo", "format-patch", "-1", "--stdout"])


def test_a_mail_cut_at_any_line_is_refused_or_whole(mailbox):
    (whole,) = read(mailbox)
    lines = mailbox.splitlines(keepends=True)
    for count in range(len(lines)):
        with suppress(BadInput):
            assert read(b"".join(lines[:count])) == [whole]


def test_random_damage_never_crashes(mailbox):
    chance = random.Random(1)
    for _ in range(600):
        damaged = bytearray(mailbox)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.choice([0, 1, 30])] = chance.choice(
                [b"", b"\n", b'"', b"\0", b"\xff", b"/", b"9"]
            )
        with suppress(BadInput):
            assert read(bytes(damaged))[0].files


def test_the_same_text_in_another_file_gets_its_own_name_and_line():
    for name, above in (("a.patch", b""), ("b.mbox", letter(git_diff())), ("c.patch", b"")):
        Path(name).write_bytes(above + letter(b""))
        with pytest.raises(BadInput, match=rf"{name}, line {len(above.splitlines()) + 1}: .* no diff"):
            read_patches(Path(name))
