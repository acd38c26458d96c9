"""The `return`, `exit` and the like that keep a line from running, always or on ROCm."""

import re

from pipeline.patching.structure.frames import PLATFORM, Kind
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.outline import BLANK
from pipeline.patching.structure.place import EXIT, place_of
from pipeline.patching.structure.source import Source
from pipeline.patching.work import spend

_JUMP_TARGET = re.compile(rb"\s*(case\b.*|\w+)\s*:(?!:)")
_SCRIPTS = (Language.SHELL, Language.CMAKE)


def exits_above(source: Source, line: int) -> dict[bytes, int]:
    """For each condition under which the code leaves before `line`, where. "Always" is the empty one."""
    place = place_of(source, line)
    starts = [frame.start for frame in place if frame.kind is Kind.DEFINITION]
    runs = source.language in _SCRIPTS or (starts and source.language in (Language.C, Language.PYTHON))
    if not runs or _ends_a_block(source, line):
        return {}
    own = set(source.outline.blocks_at(line, source.indentation(line)))
    first, found = starts[-1] if starts else 0, dict[bytes, int]()
    spend(line - first)
    for number in range(first, line + 1):
        is_target = source.language is Language.C and _JUMP_TARGET.match(source.code[number])
        if not is_target and not _is_exit_before(source, number, line):
            continue
        blocks = set(source.outline.blocks_at(number, source.indentation(number))) - own
        if is_target:
            found = found if blocks else {}
        elif len(blocks) < 2:
            extra = [frame for frame in place_of(source, number) if frame not in place]
            if not extra and not blocks:
                found[b""] = number
            elif len(extra) == 1 and extra[0].kind is Kind.CONDITION and _holds_on_rocm(extra[0].name):
                found[extra[0].name] = number
    return found


def _ends_a_block(source: Source, line: int) -> bool:
    before, after = source.outline.keywords[line : line + 2]
    is_left = before is not None and before is not after and before is not (after and after.parent)
    return is_left or source.code[line].lstrip().startswith((b"}", b";;"))


def _is_exit_before(source: Source, number: int, line: int) -> bool:
    """Whether an exit starts at `number`, and `line` is not still part of it."""
    outline = source.outline
    if not EXIT.match(source.code[number]) or outline.continues(number):
        return False
    if source.language is not Language.C:
        return any(not outline.continues(each) for each in range(number + 1, line + 1))
    ends = (each for each in range(number, line) if source.code[each].rstrip(BLANK).endswith(b";"))
    return any(outline.brackets[each + 1] is outline.brackets[number] for each in ends)


def _holds_on_rocm(condition: bytes) -> bool:
    return bool(PLATFORM.search(condition)) and not re.search(rb"!|\bnot\b(?! None)|is None|NOT", condition)
