"""Patches with little or no context, and files with a byte order mark."""

import difflib
import json
import random
from pathlib import Path

import pytest

from pipeline.cli import main
from pipeline.patching.changes import Hunk
from pipeline.patching.land.diff import edits, hunks_of, split_lines
from pipeline.patching.land.fit import apply_fits, find_fits
from pipeline.patching.resolve.threeway import merge_hunks
from tests.helpers import commit, show

MARK = "\ufeff"
OLD = "".join(f"row {number}\n" for number in range(12))


def diff(old, new, context=3):
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), "a/f", "b/f", n=context))


@pytest.fixture
def apply(capsys):
    def run(content, patch):
        """The exit code, the file as it lands, and the warnings."""
        repo = Path("repo")
        commit(repo, {"f": content})
        Path("fix.patch").write_text(patch)
        code = main(["apply", "fix.patch", "--repo", str(repo), "--json"])
        output = capsys.readouterr()
        landed = None if code else show(repo, json.loads(output.out)["results"][0]["commit"], "f").decode()
        return code, landed, output.err

    return run


@pytest.mark.parametrize("new", ["top\n" + OLD, OLD.replace("row 5\n", "row 5\nmiddle\n"), OLD + "end\n"])
@pytest.mark.parametrize("is_done", [False, True])
def test_lines_without_context_go_by_their_number_with_a_warning(apply, new, is_done):
    code, landed, said = apply(new if is_done else OLD, diff(OLD, new, context=0))
    assert (code, landed) == (0, new) and "without context" in said


def test_they_shift_with_the_hunk_before_them(apply):
    new = OLD.replace("row 2\n", "second\n").replace("row 8\n", "row 8\nadded\n")
    assert apply("licence\n" + OLD, diff(OLD, new, context=0))[:2] == (0, "licence\n" + new)


def test_they_are_only_suggested_for_a_file_that_is_known_to_differ(apply):
    header = "diff --git a/f b/f\nindex 1234567..89abcde 100644\n"
    assert apply(OLD, header + diff(OLD, OLD.replace("row 5\n", "row 5\nadded\n"), context=0))[0] == 3


def test_a_new_file_is_not_put_on_top_of_upstreams_version_of_it(apply):
    assert apply(OLD.replace("row 5", "other"), diff("", OLD))[0] == 3


@pytest.mark.parametrize(
    "new", ["top\n" + OLD, OLD.replace("row 0", "first"), OLD[6:], OLD.replace("row 1\n", "")]
)
@pytest.mark.parametrize(("in_file", "in_patch"), [(MARK, ""), ("", MARK)], ids=["file", "patch"])
def test_the_file_keeps_its_own_byte_order_mark_or_none(apply, new, in_file, in_patch):
    code, landed, said = apply(in_file + OLD, diff(in_patch + OLD, in_patch + new))
    assert (code, landed) == (0, in_file + new) and "byte order mark" in said


@pytest.mark.parametrize(("old", "new"), [(MARK, ""), ("", MARK)])
def test_a_patch_may_add_or_remove_the_mark(apply, old, new):
    assert apply(old + OLD, diff(old + OLD, new + OLD)) == (0, new + OLD, "")


def test_a_hunk_that_lost_its_first_line_of_context_is_taken_but_one_that_is_cut_off_is_not(apply):
    new = OLD.replace("row 5", "fifth")
    code, landed, said = apply(OLD, diff(OLD, new).replace(" row 2\n", ""))
    assert (code, landed) == (0, new) and "less context" in said
    assert apply(OLD + "more\n", diff(OLD, new).removesuffix(" row 8\n"))[0] == 2


def trimmed(hunk, lead, trail):
    changed = [index for index, line in enumerate(hunk.lines) if line[:1] != b" "]
    cut = max(0, changed[0] - lead)
    lines = hunk.lines[cut : changed[-1] + 1 + trail]
    has_old_lines = any(line[:1] != b"+" for line in lines)
    return Hunk(hunk.old_start + cut - (not has_old_lines), hunk.new_start + cut, lines)


def test_any_amount_of_context_fits_the_file_that_it_was_made_from():
    old = split_lines(OLD.encode())
    for seed in range(150):
        chance, new = random.Random(seed), list(old)
        for at in sorted(chance.sample(range(0, 13, 2), 2), reverse=True):
            new[at : at + chance.randrange(2)] = [b"new %d\n" % at] * chance.randrange(2)
        hunks = [
            trimmed(each, chance.randrange(3), chance.randrange(4))
            for each in hunks_of(old, new, edits(old, new))
        ]
        merge = merge_hunks("f", b"".join(old), hunks)
        assert (merge.content(), merge.findings) == (b"".join(new), []), seed
        assert apply_fits(old, hunks, find_fits(old, hunks)) == b"".join(new), seed
