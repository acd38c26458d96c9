"""Each way of saving a patch gives the same change."""

import base64
import bz2
import gzip
import lzma
import quopri
import subprocess
from pathlib import Path

import pytest

from pipeline.patching.patchfile import read_patches, read_series
from pipeline.support.errors import BadInput
from tests.helpers import commit, git, write_files
from tests.patching.patchfile.samples import (
    BODY,
    HUNK,
    LINES,
    OLD,
    SIGNATURE,
    git_diff,
    letter,
    paths,
    plain_diff,
    read,
)

WINDOWS = letter().replace(b"\n", b"\r\n")

SAME_CHANGE = {
    "mail": letter(),
    "no envelope": letter().partition(b"\n")[2],
    "no separator": letter(git_diff()),
    "no signature": letter(
        b"---\n k.cu | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n\n" + git_diff()
    ),
    "trimmed signature": letter().replace(b"-- \n", b"--\n"),
    "list footer": letter() + b"____________\nrocm-dev mailing list\n- unsubscribe here\n",
    "crlf": WINDOWS,
    "crlf twice": WINDOWS.replace(b"\n", b"\r\n"),
    "crlf, last ending lost": git_diff().replace(b"\n", b"\r\n")[:-2],
    "crlf below an lf header": b"Description: x\n" + git_diff().replace(b"\n", b"\r\n"),
    "cr": letter().replace(b"\n", b"\r"),
    "bom": b"\xef\xbb\xbf" + git_diff(),
    "utf-16": WINDOWS.decode().encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + WINDOWS.decode()).encode("utf-16-be"),
    "utf-32": WINDOWS.decode().encode("utf-32"),
    "gzip": gzip.compress(letter()),
    "xz": lzma.compress(letter()),
    "bzip2": bz2.compress(letter(), 1),
    "base64": letter(base64.encodebytes(BODY), extra=b"Content-Transfer-Encoding: base64\n"),
    "quoted-printable": letter(
        quopri.encodestring(BODY), extra=b"Content-Transfer-Encoding: Quoted-Printable\n"
    ),
    "attachment": letter(
        b"--cut\n\nSee the file.\n--cut\nContent-Type: text/html\n\n<p>See</p>\n"
        b"--cut\nContent-Type: text/x-patch\n"
        b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(git_diff()) + b"--cut--\n",
        extra=b'Content-Type: multipart/mixed;\n boundary="cut"\n',
    ),
    "cover letter": letter(b"Overview\n k.cu | 2 +-\n", b"[PATCH 0/1] All")
    + letter(subject=b"[PATCH 1/1] x"),
    "blank lines around": b"\n\n" + letter() + b"\n\n",
    "no final newline": git_diff()[:-1],
    "markdown fence": b"```diff\n" + git_diff() + b"```\n",
    "no prefix": git_diff().replace(b" a/", b" ").replace(b" b/", b" "),
    "mnemonic prefix": git_diff().replace(b" a/", b" i/").replace(b" b/", b" w/"),
    "diff -u": plain_diff(b"k.cu.orig\t2024-01-01 10:00:00.5 +0100", b"k.cu\t2024-01-02 10:00:00.5 +0100"),
    "times after spaces": plain_diff(b"a/k.cu   2024-01-01 10:00:00", b"b/k.cu   2024-01-02 10:00:00"),
    "new copy": plain_diff(b"k.cu", b"k.cu.new"),
    "old copy elsewhere": plain_diff(b"/tmp/saved/k.cu", b"k.cu"),
    "diff -r from inside": plain_diff(b"../clean/k.cu", b"./k.cu"),
    "two levels": plain_diff(b"src/old/k.cu", b"src/new/k.cu"),
    "the checkout's name": plain_diff(b"pytorch/k.cu", b"pytorch/k.cu"),
    "backslashes": plain_diff(b"old\\k.cu", b"new\\k.cu"),
    "subversion": b"Index: k.cu\n"
    + b"=" * 67
    + b"\n"
    + plain_diff(b"k.cu\t(revision 7)", b"k.cu\t(working copy)"),
    "litter left by patch": b"Only in b: k.cu.orig\ndiff -ru a/k.cu b/k.cu\n"
    + plain_diff(b"a/k.cu", b"b/k.cu"),
}


@pytest.mark.parametrize("form", SAME_CHANGE)
def test_the_form_does_not_change_the_meaning(form):
    (change,) = read(SAME_CHANGE[form])
    assert paths(change) == [("k.cu", "k.cu")]
    assert [hunk.lines for hunk in change.files[0].hunks] == [LINES]


@pytest.mark.parametrize(
    ("hunk", "lines"),
    [
        (b"@@ -1 +1 @@\n-a\r\n+b\r\n", (b"-a\r\n", b"+b\r\n")),
        (b"@@ -1 +1 @@\n-\xe9\n+\xe8\x0c\rx\n", (b"-\xe9\n", b"+\xe8\x0c\rx\n")),
        (b"@@ -1,2 +1,2 @@\n\n-a\n+b\n", (b" \n", b"-a\n", b"+b\n")),
        (b"@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", (b"-a", b"+a\n")),
        (b"@@ -1 +1 @@\n-a\n+a\n\\ Kein Zeilenumbruch am Dateiende.\n", (b"-a\n", b"+a")),
        (b"@@ -1,3 +1 @@\n--- a/x\n+++ b/x\n-- \n---\n", (b"--- a/x\n", b"+++ b/x\n", b"-- \n", b"---\n")),
    ],
)
def test_a_hunk_keeps_its_bytes(hunk, lines):
    (change,) = read(letter(b"---\n" + git_diff(hunk) + git_diff(path=b"next") + SIGNATURE))
    assert change.files[0].hunks[0].lines == lines
    assert len(change.files) == 2


def test_blank_context_trimmed_from_the_end_comes_back_where_the_file_has_it():
    (change,) = read(git_diff(b"@@ -1,4 +1,4 @@\n one\n-two\n+TWO\n three"), {"k.cu": OLD + b"\nfour\n"})
    assert change.files[0].hunks[0].lines == (*LINES, b" \n")


@pytest.mark.parametrize("page", ["utf-8", "cp437"])
def test_utf_16_is_taken_as_it_is_with_a_warning_about_code_pages(page, capsys):
    shown = git_diff("@@ -1 +1 @@\n-a\n+é → ü\n".encode()).decode(page).replace("\n", "\r\n")
    added = read(shown.encode("utf-16"))[0].files[0].hunks[0].lines[1]
    assert added == "+é → ü\n".encode().decode(page).encode()
    assert "code page" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_refused_with_its_cause(encoding):
    with pytest.raises(BadInput, match="UTF-16 without a byte order mark"):
        read(WINDOWS.decode().encode(encoding))


def test_a_new_files_id_tells_whether_it_has_crlf():
    commit("repo", {})
    commit("repo", {"run.bat": b"a\r\n", "run.sh": b"a\n"})
    patch = subprocess.check_output(["git", "-C", "repo", "format-patch", "-1", "--stdout"])
    (change,) = read(patch.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert [file.hunks[0].lines for file in change.files] == [(b"+a\r\n",), (b"+a\n",)]


@pytest.mark.parametrize("zone", ["UTC0", "PST8", "IST-5:30"])
def test_recursive_diff_creates_and_deletes(zone):
    write_files(
        ".", {"old/gone": "x\n", "old/d/with space": OLD, "new/d/with space": "y\n", "new/d/new": "z\n"}
    )
    made = subprocess.run(["diff", "-ruN", "old", "new"], capture_output=True, env={"TZ": zone})
    (change,) = read(made.stdout, {"gone": b"x\n", "d/with space": OLD})
    assert paths(change) == [(None, "d/new"), ("d/with space",) * 2, ("gone", None)]


@pytest.mark.parametrize(
    ("old", "new", "files", "strip", "meant"),
    [
        (b"d/f", b"d/f", {"d/f": OLD, "f": b"other\n"}, None, "d/f"),
        (b"d/f", b"d/f", {"d/f": OLD, "f": OLD}, 1, "f"),
        (b"d/f", b"d/f", {"d/g": OLD, "f": OLD}, None, "d/f"),
        (b"a/d/f", b"b/d/f", {"d/g": OLD, "f": OLD}, None, "d/f"),
        (b"a/f", b"b/f", {"a/f": OLD, "f": OLD}, None, "f"),
        (b"d.orig/f", b"d/f", {"d/f": OLD}, None, "d/f"),
        (b"f.orig", b"f", {"f.orig": OLD, "f": OLD}, None, "f"),
        (b"/home/u/torch/d/f", b"/home/u/torch/d/f", {"d/f": OLD}, 4, "d/f"),
    ],
)
def test_the_tree_settles_which_file_is_meant(old, new, files, strip, meant):
    assert paths(read(plain_diff(old, new), files, strip)[0]) == [(meant, meant)]


@pytest.mark.parametrize("name", [b"b/d/n", b"d/n", b"./d/n", b"pytorch/d/n"])
def test_a_new_file_goes_into_the_folder_that_exists(name):
    (change,) = read(plain_diff(b"/dev/null", name, b"@@ -0,0 +1 @@\n+x\n"), {"d/f": OLD})
    assert paths(change) == [(None, "d/n")]


def test_a_later_patch_finds_the_file_that_an_earlier_one_adds():
    write_files(
        ".", {"1": plain_diff(b"/dev/null", b"b/n", b"@@ -0,0 +1 @@\n+x\n"), "2": plain_diff(b"n", b"n.2")}
    )
    assert paths(read_series([Path("1"), Path("2")], {}.get)[1]) == [("n", "n")]


def test_quilt_series_with_comments_and_options():
    series = "\ufeff# order matters\r\n\r\nz.patch\r\n#off.patch\r\nsub/a.diff -p0  # why\r\nback -R -p 2\r\n"
    files = {"z.patch": git_diff(), "sub/a.diff": plain_diff(b"d/f", b"d/f"), "back": git_diff(path=b"x/g")}
    write_files("quilt", {"series": series, "off.patch": "damaged", **files})
    changes = read_patches(Path("quilt"), {"f": OLD, "d/f": OLD}.get)
    assert [(change.name, change.files[0].new_path) for change in changes] == [
        ("z", "k.cu"),
        ("a", "d/f"),
        ("back", "g"),
    ]
    assert changes[2].files[0].hunks[0].lines == (b" one\n", b"+two\n", b"-TWO\n", b" three\n")


def test_a_quilt_series_only_warns_of_what_quilt_accepts(capsys):
    write_files(
        "quilt", {"series": "a\nb\n", "a": "Description: nothing yet\n", "b": b"Only in b: x\n" + git_diff()}
    )
    assert [change.name for change in read_patches(Path("quilt"))] == ["b"]
    assert capsys.readouterr().err.count("warning") == 2


def test_a_folder_without_a_series_goes_by_number():
    write_files(
        "folder", {"10-b.patch": git_diff(), "2-a.diff": git_diff(), "README": "x", "._2-a.diff": "x"}
    )
    assert [change.name for change in read_patches(Path("folder"))] == ["2-a", "10-b"]


def test_a_mailbox_is_read_in_the_order_of_its_numbers_whatever_each_mail_went_through():
    second = b"\xef\xbb\xbf" + letter(subject=b"[PATCH v3 1/2] First").replace(b"\n", b"\r\n")
    changes = read(letter(subject=b"[PATCH v3 2/2] Second") + second)
    assert [change.name for change in changes] == ["fix/1-first", "fix/2-second"]
    assert changes[0].files[0].hunks[0].lines == LINES


@pytest.mark.parametrize(
    "options",
    [
        ["format-patch", "-1", "--stdout", o]
        for o in ("--attach", "--inline", "-p", "-D", "-B", "--no-prefix", "-U0")
    ]
    + [["show"], ["show", "--stat", "-p", "--format=fuller"]],
)
def test_what_git_prints(options):
    commit("repo", {"k.cu": OLD, "gone": "x\n", "from here": "a\nb\n"})
    commit(
        "repo", {"k.cu": OLD.upper(), "gone": None, "from here": None, "to é": "a\nb\n"}, "[ROCm] Fix\n\nWhy."
    )
    (change,) = read(subprocess.check_output(["git", "-C", "repo", *options]))
    assert set(paths(change)) == {("gone", None), ("k.cu", "k.cu"), ("from here", "to é")}
    assert change.message == b"[ROCm] Fix\n\nWhy.\n"
    assert str(change.author) == git("repo", "log", "-1", "--date=raw", "--format=%an <%ae> %ad")


def test_blank_lines_between_hunks_lose_none():
    assert len(read(git_diff(HUNK + b"\n" + HUNK.replace(b"1,3", b"9,3")))[0].files[0].hunks) == 2
