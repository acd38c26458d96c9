"""What packagers do to a patch, and GNU patch still applies."""

import pytest

from pipeline.support.errors import BadInput
from tests.patching.patchfile.samples import (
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

FILES = {"k.cu": OLD, "z.cu": OLD, "python/k.cu": OLD}
SECOND = git_diff(path=b"z.cu")


def summary(*rows):
    lines = b"".join(b" %s | %d +-\n" % row for row in rows)
    total = sum(count for _, count in rows)
    return b"---\n%s %d files changed, %d insertions(+), 1 deletion(-)\n\n" % (lines, len(rows), total - 1)


@pytest.mark.parametrize(
    ("content", "changed", "said"),
    [
        (
            b"diff --git a/k.cu b/k.cu\n" + plain_diff(b"a/python/k.cu", b"b/python/k.cu"),
            ["python/k.cu"],
            "passed over",
        ),
        (b"diff --git a/x b/x\n" + plain_diff(b"python/k.cu.orig", b"python/k.cu"), None, "could mean"),
        (letter(summary((b"NEWS", 1), (b"k.cu", 2)) + git_diff()), ["k.cu"], "edited by hand"),
        (
            letter(summary((b"k.cu", 9), (b"z.cu", 2)) + git_diff() + SECOND),
            ["k.cu", "z.cu"],
            "edited by hand",
        ),
        (letter(summary((b"k.cu", 2), (b"z.cu", 2)) + git_diff() + SIGNATURE), ["k.cu"], "edited by hand"),
        (letter(summary((b"k.cu", 2), (b"z.cu", 2)) + git_diff()), None, "may be cut off"),
        (letter(summary((b"k.cu", 2), (b"z.cu", 4)) + git_diff() + SECOND), None, "may be cut off"),
        (
            git_diff() + b"The second fix:\n- it is small\n---\n" + SECOND,
            ["k.cu", "z.cu"],
            "between two diffs",
        ),
        (
            git_diff(b"@@ -3 +3 @@\n-three\n+3\n") + b"Description: more\n" + SECOND,
            ["k.cu", "z.cu"],
            "between two",
        ),
        (git_diff(HUNK + b" four\n") + SECOND, ["k.cu", "z.cu"], "between two diffs"),
        (git_diff(HUNK + b" four\n-five\n") + SECOND, None, "follows the end"),
    ],
    ids=range(11),
)
def test_it_is_taken_with_a_warning_unless_a_change_may_be_lost(content, changed, said, capsys):
    if changed is None:
        with pytest.raises(BadInput, match=said):
            read(content, FILES)
    else:
        assert [new for _, new in paths(read(content, FILES)[0])] == changed
        assert said in capsys.readouterr().err


def test_context_that_lost_the_space_before_its_tab():
    [change] = read(git_diff(HUNK.replace(b" one", b"\tone")))
    assert change.files[0].hunks[0].lines == (b" \tone\n", *LINES[1:])


def test_a_hook_took_trailing_spaces_and_the_last_blank_lines():
    [change] = read(
        git_diff(b"@@ -1,4 +1,4 @@\n one\n-two\n+TWO\n three\n"), {"k.cu": b"one \ntwo\nthree\t\n\nfive\n"}
    )
    assert change.files[0].hunks[0].lines == (*LINES, b" \n")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"A note.\n+++ b/k.cu\n" + HUNK + SECOND, "no `---` line"),
        (b"+++ b/k.cu\n--- a/k.cu.orig\n" + HUNK + SECOND, "no `---` line"),
        (git_diff().replace(b" b/k.cu\n-", b"\nb/k.cu\n-") + SECOND, "wrapped over two lines"),
        (git_diff() + b"---\nAnother fix.\n\n" + SECOND, "between two diffs"),
        (git_diff() + b"Only in b: .k.cu.swp\nBinary files a/m.pyc and b/m.pyc differ\n" + SECOND, ""),
    ],
    ids=["no old name", "names swapped", "wrapped header", "rule between patches", "litter"],
)
def test_damaged_headers_and_litter_lose_no_hunk(content, said, capsys):
    [change] = read(content, FILES)
    assert [(file.new_path, file.hunks[0].lines) for file in change.files] == [
        ("k.cu", LINES),
        ("z.cu", LINES),
    ]
    assert said in capsys.readouterr().err
