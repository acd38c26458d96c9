"""Files made of a few lines over and over: look-alikes lie everywhere, and are cut off at both ends."""

import random

from pipeline.patching.merge.file import merge_file, merge_hunks
from pipeline.patching.merge.hunks import hunks_between
from pipeline.patching.merge.language import language_of
from pipeline.patching.merge.moves import Candidate, find_homes
from pipeline.patching.merge.text import Text

ROUNDS = 300
BLOCK = [
    b"int create_stream(Stream *stream, unsigned flags) {\n",
    b"  check_device(current_device(), flags);\n",
    b"  *stream = allocate_stream(flags);\n",
    b"  return log_status(success);\n",
    b"}\n",
    b"\n",
    b"\n",
]


def edited(chance, lines, *added):
    start = chance.randint(0, len(lines))
    return [*lines[:start], *added, *lines[start + chance.choice([0, 1, 3, 6]) :]]


def test_a_merge_holds_the_patchs_line_once_or_stops():
    added, merged = b"  trace_call(patched_argument);\n", 0
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        base = (BLOCK * 3)[chance.randrange(7) : chance.randrange(9, 21)]
        sides = (base, edited(chance, edited(chance, base), b"  upstream();\n"), edited(chance, base, added))
        old, ours, theirs = (b"".join(lines) for lines in sides)
        hunks = hunks_between(old, theirs)
        before, now = (Text(lines, language_of("a.cpp")) for lines in sides[:2])
        homes = find_homes(hunks[0], [Candidate("b.cpp", now, chance.choice([before, None]))])
        merges = [merge_file("a.cpp", old, ours, theirs), merge_hunks("a.cpp", ours, hunks)]
        for merge in merges + [home.merge for home in homes if len(hunks) == 1]:
            if not merge.clashes:
                merged += 1
                assert merge.content().count(b"trace_call(patched_argument)") == 1, seed
    assert merged > ROUNDS / 2
