"""One text file through the steps, in order."""

from collections.abc import Sequence

from pipeline.changes import Hunk
from pipeline.merge.context import by_context
from pipeline.merge.diff import split_lines
from pipeline.merge.result import Merge
from pipeline.merge.threeway import three_way


def merge_file(
    path: str, ours: bytes, versions: tuple[bytes, bytes] | None, hunks: Sequence[Hunk], strict: bool
) -> Merge:
    lines = split_lines(ours)
    if versions is None:
        return by_context(lines, hunks)
    return three_way(split_lines(versions[0]), lines, split_lines(versions[1]), path, strict)
