"""An exact landing goes by the text alone, and agrees with git."""

import random
import subprocess
from pathlib import Path

import pytest

from pipeline.patching.changes import FileChange
from pipeline.patching.land.diff import hunks_between
from pipeline.patching.land.files import Job, land_file
from pipeline.patching.land.tree import REGULAR, File
from tests.patching.resolve.merging import hunks_by_git


def landed(path, hunks, ours, versions=None):
    result = land_file(Job(FileChange(path, path, hunks=hunks), path, File(REGULAR, ours.encode()), versions))
    return None if result.problem else result.file.content.decode()


@pytest.mark.parametrize("added", ['NAME = t"{later}"\n', "<" * 7 + " HEAD\n", "import os\n"])
def test_what_fits_lands_whatever_it_says(added):
    base = "import os\n" + "".join(f"v{number} = 1\n" for number in range(9))
    assert (
        landed("a.py", hunks_by_git("a.py", base, base + added), "# new\n" + base) == f"# new\n{base}{added}"
    )


def test_it_is_upstream_only_if_its_reverse_fits():
    base = "".join(f"#include <h{number}>\n" for number in range(12))
    early, late = (base.replace(f"<h{at}>\n", f"<h{at}>\n#include <cstdint>\n") for at in (1, 10))
    hunks = hunks_by_git("a.cpp", base, early)
    assert landed("a.cpp", hunks, early) == early
    assert landed("a.cpp", hunks, late).count("cstdint") == 2


@pytest.mark.parametrize("shift", [0, 1])
def test_each_of_many_hunks_finds_its_own_among_identical_blocks(shift):
    block = "{\n" + "".join(f"  step({number});\n" for number in range(9)) + "}\n"
    base, theirs = block * 300, block.replace("(4)", "(44)") * 300
    top = "// new\n" * shift
    assert landed("a.c", hunks_by_git("a.c", base, theirs), top + base) == top + theirs


def test_with_the_base_it_lands_what_gits_merge_gives_and_nothing_else():
    clean = 0
    for seed in range(60):
        chance = random.Random(seed)
        base = [f"line {number}\n" for number in range(14)]
        texts = {"base": "".join(base)}
        for side in ("ours", "theirs"):
            at = chance.randrange(14)
            texts[side] = "".join([*base[:at], f"{side}\n", *base[at + chance.randrange(3) :]])
        for name, text in texts.items():
            Path(name).write_text(text)
        by_git = subprocess.run(
            ["git", "merge-file", "-p", "ours", "base", "theirs"], capture_output=True, text=True
        )
        versions = texts["base"].encode(), texts["theirs"].encode()
        found = landed("f", (), texts["ours"], versions)
        assert found == (None if by_git.returncode else by_git.stdout), seed
        assert by_git.returncode or landed("f", hunks_between(*versions), texts["ours"], versions) == found, (
            seed
        )
        clean += not by_git.returncode
    assert 20 < clean < 60
