"""Seeded edits of both sides. An oracle that shares nothing with the engine says what the merge must be."""

import ast
import random
from dataclasses import replace

import pytest

from pipeline.patching.merge.diff import split_lines
from pipeline.patching.merge.file import merge_file, merge_hunks
from pipeline.patching.merge.guards import objection
from pipeline.patching.merge.hunks import hunks_between

ROUNDS = 150


def program(chance):
    """Statements by their place, so that two sides' edits can be combined without merging text."""
    return {
        (function, float(number)): (f"value_{function}_{number}", f"step_{chance.randrange(999)}", "'plain'")
        for function in range(chance.randint(1, 4))
        for number in range(chance.randint(3, 7))
    }


def edits_of(chance, statements, side):
    edits = {}
    for place in chance.sample(sorted(statements), chance.randint(1, 2)):
        name, call, _ = statements[place]
        match chance.randrange(3):
            case 0:
                edits[place] = (name, call, f"'{side}'")
            case 1:
                edits[place[0], place[1] + 0.5] = (f"{side}_{name}", f"added_by_{side}", "'new'")
            case _:
                edits[place] = None
    return edits


def text_of(statements, indent="    ", quote="'"):
    lines = []
    for function in sorted({place[0] for place in statements}):
        own = (statements[place] for place in sorted(statements) if place[0] == function)
        lines.append(f"def function_{function}(state):")
        lines += [f"{indent}{each[0]} = {each[1]}(state, {each[2]})" for each in own if each]
        lines += [f"{indent}return finish_{function}(state)", "", ""]
    return "\n".join(lines).replace("'", quote).encode()


@pytest.mark.parametrize("restyled", [False, True])
@pytest.mark.parametrize("with_base", [True, False])
def test_a_resolution_is_right_and_passes_the_guards_or_the_merge_stops(restyled, with_base):
    resolved, style = 0, ("  ", '"') if restyled else ()
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        statements = program(chance)
        patch, upstream = edits_of(chance, statements, "patch"), edits_of(chance, statements, "upstream")
        base, theirs = text_of(statements), text_of(statements | patch)
        ours = text_of(statements | upstream, *style)
        if with_base:
            merge = merge_file("a.py", base, ours, theirs)
        else:
            merge = merge_hunks("a.py", ours, hunks_between(base, theirs))
        if merge.clashes:
            continue
        resolved += 1
        assert not any(patch[place] != upstream[place] for place in patch.keys() & upstream.keys()), seed
        wanted = text_of(statements | upstream | patch, *style)
        assert ast.dump(ast.parse(merge.content())) == ast.dump(ast.parse(wanted)), seed
        assert objection("a.py", merge, (base, theirs)) is None, seed
    assert resolved > ROUNDS / 2


@pytest.mark.parametrize("damage", ["drop", "repeat", "revert"])
def test_the_guards_notice_a_damaged_result(damage):
    statements = program(random.Random(1))
    base, theirs = text_of(statements), text_of(statements | {(0, 0.0): ("first", "patched", "'x'")})
    merge = merge_file("a.py", base, b"import os\n" + base, theirs)
    [splice] = merge.splices
    damaged = {
        "drop": replace(splice, end=splice.end + 1),
        "repeat": replace(splice, lines=[*splice.lines] * 2),
        "revert": replace(splice, lines=[*split_lines(base)[1:2], b"    pass\n"]),
    }[damage]
    assert objection("a.py", merge, (base, theirs)) is None
    assert "the result would" in objection("a.py", replace(merge, splices=(damaged,)), (base, theirs))
