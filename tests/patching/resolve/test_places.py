"""Seeded programs that upstream nests, wraps, comments out and duplicates.

A program is a tree of statements. A statement's path in that tree says where it runs, so the oracle needs
nothing of the engine.
"""

import copy
import random
from dataclasses import dataclass, field

import pytest

from tests.patching.resolve.merging import merged

ROUNDS = 120
# A function, a condition, a statement and a comment; a block is its first and its last line.
SYNTAX = {
    "a.py": (("def {}(state):", None), ("if {}:", None), "{}(state)", "# "),
    "a.cu": (("void {}(State state) {{", "}"), ("if ({}) {{", "}"), "{}(state);", "// "),
    "a.h": (("void {}(State state) {{", "}"), ("#if defined({})", "#endif"), "{}(state);", "// "),
    "a.cmake": (("function({} state)", "endfunction()"), ("if({})", "endif()"), "{}(state)", "# "),
    "a.sh": (("{}() {{", "}"), ("if {}; then", "fi"), "{} --state", "# "),
    "a.yml": (("{}:", None), ("{}:", None), "{}: state", "# "),
    "Makefile": (("define {}", "endef"), ("ifdef {}", "endif"), "{} += state", "# "),
}


@dataclass
class Node:
    name: str
    children: list["Node"] = field(default_factory=list)
    is_comment: bool = False


def text_of(path, nodes, depth=0):
    *blocks, statement, comment = SYNTAX[path]
    lines = []
    for node in nodes:
        margin, (first, last) = "  " * depth, blocks[min(depth, 1)]
        if node.children:
            lines += [margin + first.format(node.name) + "\n", text_of(path, node.children, depth + 1)]
            lines += [margin + last + "\n"] if last else []
        else:
            lines.append(margin + comment * node.is_comment + statement.format(node.name) + "\n")
    return "".join(lines)


def running(path, text):
    """Each statement that is no comment, after the headings above it, read back by indentation."""
    found, headings = [], []
    for line in text.splitlines():
        headings[(len(line) - len(line.lstrip())) // 2 :] = [line.strip()]
        if not line.strip().startswith(SYNTAX[path][3]):
            found.append(tuple(headings))
    return found


def program(chance):
    words = ["load", "scale", "merge", "flush", "probe", "align", "split", "count"]
    return [
        Node(name, [Node(f"{word}_{name}_values") for word in chance.sample(words, chance.randint(5, 8))])
        for name in ("forward", "backward", "inverse")
    ]


def nest(chance, functions, body, at):
    end = at + chance.randint(1, 3)
    body[at:end] = [Node("on_windows", body[at:end])]


def comment_out(chance, functions, body, at):
    body[at].is_comment = True


def duplicate(chance, functions, body, at):
    functions.insert(chance.randint(0, len(functions)), Node("legacy", copy.deepcopy(body)))


def take_under_a_condition(chance, functions, body, at):
    body.insert(at, Node("on_windows", [Node("patched_statement")]))


def take_in_another_function(chance, functions, body, at):
    functions.insert(
        chance.randint(0, len(functions)), Node("legacy", [*copy.deepcopy(body), Node("patched_statement")])
    )


def take(chance, functions, body, at):
    body.insert(at, Node("patched_statement"))


@pytest.mark.parametrize("with_base", [True, False], ids=["base", "hunks"])
@pytest.mark.parametrize("path", SYNTAX)
def test_the_patchs_statement_runs_once_and_where_it_was_written_or_the_merge_stops(path, with_base):
    landed, drifts = 0, [nest, comment_out, take_under_a_condition, take]
    drifts += [duplicate, take_in_another_function] if with_base else []  # hunks without headings cannot tell
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        base = program(chance)
        patch, upstream = copy.deepcopy(base), copy.deepcopy(base)
        function, at, replaces = chance.randrange(3), chance.randrange(5), chance.random() < 0.5
        patch[function].children[at : at + replaces] = [Node("patched_statement")]
        chance.choice(drifts)(
            chance, upstream, upstream[function].children, max(0, at + chance.randint(-2, 0))
        )
        old, theirs, ours = (text_of(path, each) for each in (base, patch, upstream))
        if (text := merged(path, old, theirs, ours, with_base)) is None:
            continue
        landed += 1
        before, after, now, result = (running(path, each) for each in (old, theirs, ours, text))
        [added], removed = set(after) - set(before), set(before) - set(after)
        assert result.count(added) == 1, seed
        assert [each for each in result if each != added] == [
            each for each in now if each not in {added, *removed}
        ], seed
        assert removed <= set(now), seed
    assert landed > 5  # most of these drifts touch the patch's line, where git stops
