"""A byte order mark belongs to the file, not to its first line. It is set aside while the lines merge."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import replace

from pipeline.patching.changes import Hunk
from pipeline.patching.landing.originals import Versions


def changes_mark(versions: Versions | None, hunks: Sequence[Hunk]) -> bool:
    """Whether the patch itself adds or removes the mark."""
    first = [b"".join(side) for hunk in hunks[:1] for side in (hunk.before, hunk.after)]
    return len({side.startswith(BOM_UTF8) for side in versions or first}) > 1


def mark_of(content: bytes) -> bytes:
    return BOM_UTF8 if content.startswith(BOM_UTF8) else b""


def without_mark(hunks: Sequence[Hunk]) -> tuple[Hunk, ...]:
    return tuple(
        replace(hunk, lines=tuple(line[:1] + line[1:].removeprefix(BOM_UTF8) for line in hunk.lines))
        if hunk.old_start <= 1
        else hunk
        for hunk in hunks
    )
