"""The guard reuses one version's tree for the next. A parse from nothing says what it must answer."""

from itertools import permutations

import pytest
import tree_sitter
import tree_sitter_cuda

from pipeline.merge.syntax import breaks_syntax

GOOD = b"""\
#include <ATen/Context.h>
// Gr\xc3\xb6\xc3\x9fe
__global__ void scale(float* values, int count) {
  for (int index = 0; index < count; index++) {
    values[index] *= 2;
  }
}
"""
VERSIONS = [
    GOOD,
    GOOD.rstrip(),
    GOOD + b"int added;\n",
    GOOD + b"int = ;",
    b"int = ;\n" + GOOD,
    GOOD.replace(b"*= 2", b"*= "),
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
