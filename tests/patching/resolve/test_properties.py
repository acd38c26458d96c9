"""Seeded edits of both sides. An oracle that shares nothing with the engine says what the merge must be."""

import ast
import random
from dataclasses import replace

import pytest

from pipeline.patching.land.diff import hunks_between
from pipeline.patching.resolve.guard import guarded
from pipeline.patching.resolve.threeway import merge_file, merge_hunks
from tests.patching.resolve.merging import suggested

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
def test_a_resolution_is_right_or_the_merge_stops(restyled, with_base):
    resolved, style = 0, ("  ", '"') if restyled else ()
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        statements = program(chance)
        patch, upstream = edits_of(chance, statements, "patch"), edits_of(chance, statements, "upstream")
        base, theirs = text_of(statements), text_of(statements | patch)
        ours = text_of(statements | upstream, *style)
        sides = (each.decode() for each in (base, theirs, ours))
        if (text := suggested("a.py", *sides, with_base)) is None:
            continue
        resolved += 1
        assert not any(patch[place] != upstream[place] for place in patch.keys() & upstream.keys()), seed
        wanted = text_of(statements | upstream | patch, *style)
        assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(wanted)), seed
    assert resolved > ROUNDS / 2


@pytest.mark.parametrize("damage", ["drop", "repeat", "revert"])
def test_the_guard_notices_a_damaged_result(damage):
    statements = program(random.Random(1))
    base, theirs = text_of(statements), text_of(statements | {(0, 0.0): ("first", "patched", "'x'")})
    merge = merge_file("a.py", base, b"import os\n" + base, theirs)
    [splice] = merge.splices
    damaged = {
        "drop": replace(splice, end=splice.end + 1),
        "repeat": replace(splice, lines=[*splice.lines] * 2),
        "revert": replace(splice, lines=merge.ours[splice.start : splice.end]),
    }[damage]
    assert not guarded(merge).findings
    assert guarded(replace(merge, splices=(damaged,))).findings


def test_in_a_file_of_look_alikes_the_patchs_line_lands_once_or_the_merge_stops():
    block = [
        b"int create(Stream *stream) {\n",
        b"  check_device(stream);\n",
        b"  return ok;\n",
        b"}\n",
        b"\n",
    ]
    added, merged = b"  trace_call(patched_argument);\n", 0

    def edited(lines, *new):
        start = chance.randint(0, len(lines))
        return [*lines[:start], *new, *lines[start + chance.choice([0, 1, 3, 6]) :]]

    for seed in range(ROUNDS):
        chance = random.Random(seed)
        base = (block * 4)[chance.randrange(5) : chance.randrange(9, 21)]
        sides = (base, edited(edited(base), b"  upstream();\n"), edited(base, added))
        old, ours, theirs = (b"".join(lines) for lines in sides)
        for merge in (
            merge_file("a.cpp", old, ours, theirs),
            merge_hunks("a.cpp", ours, hunks_between(old, theirs)),
        ):
            if not merge.clashes and not merge.findings:
                merged += 1
                assert merge.content().count(added.strip()) == 1, seed
    assert merged > ROUNDS / 4
