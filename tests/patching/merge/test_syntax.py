"""The guard parses as little as it can. A parse from nothing says what it must answer."""

from itertools import permutations

import pytest
import tree_sitter
import tree_sitter_cuda

from pipeline.patching.merge.syntax import breaks_syntax

GOOD = b"""\
#include <ATen/Context.h>
// Gr\xc3\xb6\xc3\x9fe
__global__ void scale(float* values, int count) {
  for (int index = 0; index < count; index++) {
    values[index] *= 2;
  }
}

struct Options {
  int count;
};

void launch(Options options) {
  check(options);
}
"""
VERSIONS = [
    GOOD,
    GOOD.rstrip(),
    GOOD + b"int added;\n",
    GOOD + b"int = ;",
    b"int = ;\n" + GOOD,
    GOOD.replace(b"*= 2", b"*= "),
    GOOD.replace(b"int count;", b"int count"),
    GOOD.replace(b"check(options)", b"check(options,,)"),
    GOOD.replace(b"*= 2", b"*= 3").replace(b"\n", b"\r\n"),
    b"",
]


@pytest.mark.parametrize("path", ["a.cu", "a.hip"])
def test_only_a_file_that_parsed_can_be_broken(path):
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_cuda.language()))
    parses = {version: not parser.parse(version).root_node.has_error for version in VERSIONS}
    assert sum(parses.values()) == 5
    for ours, result, theirs in permutations(VERSIONS, 3):
        wanted = parses[ours] and parses[theirs] and not parses[result]
        assert breaks_syntax(path, ours, result, (GOOD, theirs)) == wanted


def test_a_lost_endif_far_from_its_if():
    ours = b"#if defined(USE_ROCM)\n" + GOOD + b"#endif\n"
    assert breaks_syntax("a.cu", ours, ours.removesuffix(b"#endif\n"), None)
