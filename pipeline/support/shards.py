"""One of several parts of a job, as `--shard I/N` names it."""

import re

from pipeline.support.errors import BadInput

Shard = tuple[int, int]  # number, from 1, and count

WHOLE: Shard = (1, 1)


def parse_shard(text: str) -> Shard:
    parts = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise BadInput(
            f"--shard {text} is not a shard.", "Give it as 2/4: the second of four, counted from 1."
        )
    return int(parts[1]), int(parts[2])
