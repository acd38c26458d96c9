import pytest

from tests.patching.patchfile.samples import BODY, SIGNATURE, git_diff, letter, paths, read


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        (b"[PATCH] [ROCm][Windows] Fix", "[ROCm][Windows] Fix"),
        (b"[ROCm] Fix", "[ROCm] Fix"),
        (b"[RFC PATCH v2 07/12] Re: fix", "Re: fix"),
        (b"[ROCm][PATCH] Fix", "[ROCm] Fix"),
        (b"[PATCH] [DISPATCH] A long\n subject", "[DISPATCH] A long subject"),
        (b"[PATCH] =?UTF-8?q?caf=C3=A9_a?=\n =?UTF-8?b?dSBsYWl0?= now", "café au lait now"),
        (b"=?iso-8859-1?Q?=5BPATCH=5D_caf=E9?=", "café"),
        (b"[PATCH] caf\xe9", "café"),
    ],
)
def test_subject(header, subject):
    assert read(letter(subject=header))[0].message.decode() == subject + "\n"


@pytest.mark.parametrize(
    ("sender", "author"),
    [
        (b'"Team, GPU \\"x\\"" <t@x.invalid>', 'Team, GPU "x" <t@x.invalid>'),
        (b"bot[bot] (ci) <1+t@x.invalid>", "bot[bot] (ci) <1+t@x.invalid>"),
        (b"=?UTF-8?q?T=C3=A9st=2C=20A?=\n <t@x.invalid>", "Tést, A <t@x.invalid>"),
        (b"t@x.invalid (Test)", "Test <t@x.invalid>"),
    ],
)
def test_author(sender, author):
    assert str(read(letter(sender=sender))[0].author) == f"{author} 1704144845 +0530"


def test_the_author_in_the_body_wins_over_the_sender():
    (change,) = read(letter(b"From: Real <r@x.invalid>\n\nWhy.\n" + BODY))
    assert (change.author.name, change.message) == ("Real", b"Fix\n\nWhy.\n")


@pytest.mark.parametrize(
    "text",
    [
        b"Above\n---\nBelow\n",
        b"From here on it is fast.\n\n# Heading\n    indented\n",
        b"Index: by the way\ndiff -u shows it\n--- table ---\n",
        b"Not this:\n\n" + git_diff(path=b"other") + b"\nbut:\n",
        b"Not this:\n\n" + git_diff(path=b"other"),
        b"Not this:\n\n" + git_diff(b"@@ -1,9 +1,9 @@\n-x\n...\n", b"other"),
        b"Binary files a and b differ\n@@ -1 +1 @@\n",
    ],
)
def test_the_whole_message_survives_and_changes_no_file(text):
    (change,) = read(letter(text + BODY))
    assert change.message == b"Fix\n\n" + text
    assert paths(change) == [("k.cu", "k.cu")]


def test_a_declared_charset_is_for_the_message_and_not_the_diff():
    rest = b"\xcf\xf0\n---\n" + git_diff(b"@@ -1 +1 @@\n-a\n+\xcf\n")
    (change,) = read(letter(rest, extra=b"Content-Type: text/plain; charset=windows-1251\n"))
    assert change.message.decode() == "Fix\n\nПр\n"  # noqa: RUF001
    assert change.files[0].hunks[0].lines[1] == b"+\xcf\n"


@pytest.mark.parametrize("prefix", [b"", b"# "])
def test_dep3(prefix):
    header = (
        b"Description: Short\n More.\n .\n Again.\nAuthor: T <t@x.invalid>\nBug: 7\nLast-Update: 2024-01-02\n"
    )
    (change,) = read(b"".join(prefix + line for line in header.splitlines(True)) + git_diff())
    assert change.message == b"Short\n\nMore.\n\nAgain.\n\nBug: 7\nLast-Update: 2024-01-02\n"
    assert str(change.author) == "T <t@x.invalid> 1704153600 +0000"


def test_dep3_fields_among_mail_headers_are_kept():
    (change,) = read(letter(extra=b"Bug: 1\nBug: 2\nMessage-Id: <x>\nForwarded: no\n"))
    assert change.message == b"Fix\n\nBug: 1\nBug: 2\nForwarded: no\n"


def test_a_bare_diff_is_named_after_its_file():
    (change,) = read(git_diff())
    assert (change.name, change.message, change.author) == ("fix", b"fix\n", None)


def test_the_base_is_read():
    assert (
        read(letter(b"---\n" + git_diff() + b"\nbase-commit: %s\n" % (b"b" * 40) + SIGNATURE))[0].base
        == "b" * 40
    )
