"""Where a line is, whether it runs, and whether two lines of different versions are in the same place."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from pipeline.patching.resolve.frames import PLATFORM, Frame, Kind, condition, frame_of
from pipeline.patching.resolve.language import NAME, STRING, Language
from pipeline.patching.resolve.source import BLANK, INDENTED, Opener, Source, Span, are_alike
from pipeline.patching.work import spend

Place = tuple[Frame, ...]  # the outermost first


EXIT = re.compile(rb"\s*\b(return|break|continue|raise|throw|goto|exit)\b")
_BRACELESS = re.compile(rb"[\s}]*((else\s+)?if|for|while)\s*(constexpr\s*)?\(.*\)|[\s}]*else", re.DOTALL)
_LABEL = re.compile(rb"\s*(case\b.*|default|public|private|protected)\s*:[\s{\x01]*")
_VISIBILITY = re.compile(rb"\b(?:PUBLIC|PRIVATE|INTERFACE)\b")
_PREFIX = re.compile(rb"\s*(template.*>|#\s*pragma\s+(unroll|nounroll|omp)\b.*|__launch_bounds__.*\))\s*")
LATER_BRANCH = re.compile(rb"\s*(elif|else|except|finally)\b")
_NEVER_ON_ROCM = re.compile(
    rb"(^|, )(0|False|false|FALSE|!(USE_ROCM|__HIP\w*|torch \. version \. hip))($|, )"
)
_SWITCHED_OFF = re.compile(rb"(?i)(&&|\band) (0|false|off)$|^(0|false|off) (&&|and\b)")
_NAMES_A_SYSTEM = re.compile(PLATFORM.pattern + rb"|WIN32|MSVC|_MSC_VER|APPLE")


# Wheels are built for Linux, so a line that upstream has put under one of these runs as it did.
_ALWAYS_TRUE = (b"UNIX", b"LINUX", b"__linux__")
_JUMP_TARGET = re.compile(rb"\s*(case\b.*|\w+)\s*:(?!:)")
_SCRIPTS = (Language.SHELL, Language.CMAKE)


class Finding(NamedTuple):
    """Harm that a result would do, so that it stops even where git is clean."""

    reason: str
    is_certain: bool = False  # otherwise the result is still suggested


def place_at(source: Source, position: int, indentation: int) -> Place:
    """The place that a new line with this indentation would have at `position`."""
    spend(100)
    frames = [frame_of(source, block) for block in source.outline.blocks_at(position, indentation)]
    if text := source.inside_text.get(position):
        return (*frames, Frame(Kind.TEXT, b"a string" if text == STRING else b"a comment"))
    if source.language is Language.C:
        frames += _label_at(source, position)
    if source.language is Language.CMAKE and (bracket := source.outline.brackets[position]):
        spend(position - bracket.line)
        keywords = _VISIBILITY.findall(b" ".join(source.code[bracket.line : position]))
        frames += [Frame(Kind.CONDITION, keyword) for keyword in keywords[-1:]]
    return (*frames, *_statement_before(source, position, indentation))


def place_of(source: Source, number: int) -> Place:
    """As `place_at`. A decorator is also part of its definition, and an `else` of its `if`."""
    if source.language is Language.C and _LABEL.fullmatch(source.code[number]):
        return place_at(source, number + 1, 0)
    place = place_at(source, number, source.indentation(number))
    statement = source.outline.statements[number + 1]
    if source.language is not Language.PYTHON or not statement:
        return place
    if statement.line == number and LATER_BRANCH.match(source.code[number]):
        return (*(frame for frame in place if frame.kind is not Kind.STATEMENT), frame_of(source, statement))
    owner = statement
    while is_decorator(source, owner.line) and (below := source.code_below(owner.end)) is not None:
        owner = source.outline.statements[below + 1] or owner
    return place if owner is statement else (*place, frame_of(source, owner))


def places_in(span: Span) -> list[Place]:
    """The place of the first line of code; and of each statement, where indentation decides it."""
    source, code = span.source, span.code
    others = [n for n in code[1:] if not source.outline.continues(n)] if source.language in INDENTED else []
    return [place_of(source, number) for number in code[:1] + others]


def lines_in_scope(source: Source, key: bytes, scope: Place) -> list[int]:
    found = filter(source.is_code, source.lines_by_key.get(key, ()))
    return [number for number in found if scope_of(place_of(source, number)) == scope]


def scope_of(place: Place) -> Place:
    """The definitions and lists of a place, whatever the conditions."""
    return tuple(frame for frame in place if frame.kind in (Kind.DEFINITION, Kind.LIST))


def is_decorator(source: Source, number: int) -> bool:
    return source.language is Language.PYTHON and source.code[number].lstrip().startswith(b"@")


def belongs_to_next_line(source: Source, number: int) -> bool:
    statement = source.outline.statements[number + 1]
    if source.language is Language.C:
        return bool(_LABEL.fullmatch(source.code[number]) or _PREFIX.fullmatch(source.code[number]))
    return statement is not None and is_decorator(source, statement.line)


@lru_cache(maxsize=1 << 10)
def definitions(source: Source, name: bytes) -> list[Frame]:
    """Only the first block after each mention of the name has its heading read."""
    word = [b"", *NAME.findall(name)][-1]
    is_c = source.language is Language.C
    blocks = [
        b
        for b in source.outline.blocks
        if (b.opener is Opener.BRACKET and b.mark == ord("{")) or not (is_c or b.opener is Opener.BRACKET)
    ]
    blocks.sort(key=lambda block: block.line)
    spend(len(source.lines))
    mentions = (
        n for n, line in enumerate(source.lines) if word in line and not source.code[n].endswith(b";")
    )
    after = sorted(
        {bisect_left(blocks, number, key=lambda block: block.line) for number in mentions} - {len(blocks)}
    )
    frames = (frame_of(source, blocks[index]) for index in after)
    return [frame for frame in frames if frame.kind is Kind.DEFINITION and frame.name == name]


def compare(old: Source, was: Place, new: Source, now: Place, lenient: bool) -> Finding | None:
    """Why `now` is not the place `was`.

    `lenient` is for lines that upstream left alone, with their neighbours: it lets upstream rename the
    definition, or reword or drop a condition.
    """
    left, entered = (
        [frame for frame in one if frame not in other and frame.kind not in (Kind.PLAIN, Kind.NAMESPACE)]
        for one, other in ((was, now), (now, was))
    )
    for frame in list(left):
        same = (each for each in entered if _is_reworded(old, frame, new, each, lenient))
        if partner := next(same, None):
            left.remove(frame)
            entered.remove(partner)
    entered = [frame for frame in entered if frame.name not in _ALWAYS_TRUE]
    if not entered and (not left or (lenient and all(each.kind is Kind.CONDITION for each in left))):
        return None
    is_dead = any(each.kind is Kind.CONDITION and _NEVER_ON_ROCM.search(each.name) for each in entered)
    is_elsewhere = any(
        each.kind is Kind.DEFINITION and each in definitions(there, each.name)
        for frames, there in ((left, new), (entered, old))
        for each in frames
    )
    kinds = {frame.kind for frame in left + entered}
    is_certain = is_dead or is_elsewhere or not kinds <= {Kind.CONDITION, Kind.LIST}
    return Finding(_described(left, entered), is_certain)


def _described(left: list[Frame], entered: list[Frame]) -> str:
    if left and entered:
        return f"it was written for {left[-1]}, but would be under {entered[-1]}"
    return f"it would be outside {left[-1]}" if left else f"it would be under {entered[-1]}"


def _is_reworded(old: Source, was: Frame, new: Source, now: Frame, lenient: bool) -> bool:
    if was.kind is not now.kind or was.kind in (Kind.TEXT, Kind.STATEMENT):
        return False
    if was.kind is Kind.DEFINITION:
        if was in definitions(new, was.name) or now in definitions(old, now.name):
            return False  # two definitions, not two names of one
        if was.name == now.name and not was.name.isupper():  # in capitals, it is a macro such as TEST
            return True
        return lenient and are_alike(old.lines[was.start : was.end], new.lines[now.start : now.end])
    if was.kind is Kind.LIST:
        heading = old.keys[was.start]
        if heading != new.keys[now.start] and new.count(heading) >= old.count(heading):
            return False  # two lists, not two headings of one
        return was.name.split()[:1] == now.name.split()[:1] or are_alike([was.name], [now.name])
    return lenient and _keeps_its_sense(was.name, now.name)


def _keeps_its_sense(was: bytes, now: bytes) -> bool:
    """Whether a reworded condition turns nothing round, and is still for the same platforms."""
    names = [set(NAME.findall(test)) - {b"case"} for test in (was, now)]
    denied = [set(re.findall(rb"(?:!(?!=)|\bnot |\bNOT )\W*(\w+)", test)) for test in (was, now)]
    signs = [Counter(re.findall(rb"[!=]=|[<>]=?|&&|\|\||\b(?i:and|or)\b", test)) for test in (was, now)]
    # The platforms that keep the lines from ROCm on Linux: that one denied, or another required.
    against = [
        {
            name
            for name in each
            if _NAMES_A_SYSTEM.search(name) and (name in no) == bool(PLATFORM.search(name))
        }
        for each, no in zip(names, denied, strict=True)
    ]
    is_negated = (denied[0] ^ denied[1]) & names[0] & names[1] and len(denied[0]) != len(denied[1])
    is_turned = is_negated or (signs[0] - signs[1] and signs[1] - signs[0])
    is_related = any(one in other or other in one for one, other in product(*names))
    is_switched_off = any(off.search(now) and not off.search(was) for off in (_SWITCHED_OFF, _NEVER_ON_ROCM))
    return is_related and not is_turned and not is_switched_off and (bool(against[0]) or not against[1])


def _label_at(source: Source, position: int) -> list[Frame]:
    """The `case` labels, or the `private:`, that the position is under."""
    brace = source.outline.brackets[position]
    labels = _labels(source).get(brace.line, []) if brace else []
    first = last = next((number for number in reversed(labels) if number < position), None)
    if first is None or last is None:
        return []
    while first - 1 in labels:
        first -= 1
    while last + 1 in labels:
        last += 1
    return [Frame(Kind.CONDITION, b" ".join(source.code_words(first, last + 1)).rstrip(b"{ "))]


@lru_cache(maxsize=16)
def _labels(source: Source) -> dict[int, list[int]]:
    """For the line of each opening brace, the lines of its labels."""
    found = defaultdict(list)
    for number, line in enumerate(source.code):
        if b":" in line and _LABEL.fullmatch(line) and (brace := source.outline.brackets[number]):
            found[brace.line].append(number)
    return found


def _joined_statement(source: Source, position: int) -> list[Frame]:
    """The macro, command or variable that a continued line is part of."""
    start = position - 1
    while source.outline.is_joined(start):
        start -= 1
    spend(position - start)
    words = source.code_words(start, start + 1)
    name = words[2:3] if words[:2] == [b"#", b"define"] else words[:1]
    return [] if source.language is Language.PYTHON else [Frame(Kind.LIST, b"".join(name), start=start)]


def _statement_before(source: Source, position: int, indentation: int) -> list[Frame]:
    """What the statement above makes of a line: its own rest, the body of an `if` without braces, or dead."""
    if source.outline.is_joined(position):
        return [*_joined_statement(source, position), Frame(Kind.STATEMENT, b"a continued line")]
    above = source.code_above(position)
    if above is None or source.outline.continues(position) or source.language is Language.OTHER:
        return []
    start = above
    while start and source.outline.continues(start):
        start -= 1
    text = b"\n".join(source.code[start : above + 1]).rstrip(BLANK)
    if source.language is Language.C and _BRACELESS.fullmatch(text):
        words = [word for word in source.code_words(start, above + 1) if word != b"}"]
        return [Frame(Kind.CONDITION, condition(words) or b"else")]
    if EXIT.match(text) and source.indentation(start) == indentation:
        return [Frame(Kind.STATEMENT, b"the code after " + text.split()[0].rstrip(b";("))]
    return []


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
