"""Making one edit among lines that upstream has changed, or finding that upstream has made it."""

from collections.abc import Iterator

from pipeline.patching.land.diff import Edit, Lines, occurrences
from pipeline.patching.land.results import Step
from pipeline.patching.resolve.alignment import Alignment
from pipeline.patching.resolve.declarations import Sort, sorts_in
from pipeline.patching.resolve.merge import Sides, Splice, widened
from pipeline.patching.resolve.place import (
    LATER_BRANCH,
    belongs_to_next_line,
    compare,
    place_at,
    place_of,
    places_in,
)
from pipeline.patching.resolve.source import INDENTED, Source, Span, are_alike
from pipeline.patching.resolve.words import Style, merge_words, style_at


def already_made(sides: Sides, alignment: Alignment, edit: Edit) -> Splice | None:
    base, removed, added = sides.base, sides.removed(edit), sides.added(edit)
    gap = alignment.between_same(edit.start, edit.end)
    now = Span(sides.ours, gap.new_start, gap.new_end)
    if removed.words == added.words:  # the patch itself changes only style, so only its very bytes count
        found = [] if occurrences(removed.lines, now.lines) else occurrences(added.lines, now.lines)
        starts = [now.start + offset for offset in found]
        return Splice(starts[0], starts[0] + len(added.lines), (), Step.UPSTREAM, edit) if starts else None
    is_all = now.says(Span(base, gap.start, edit.start), added, Span(base, edit.end, gap.end))
    if not is_all and any(line in alignment.same for line in removed.named):
        return None
    if not added.words:
        span = Span(sides.ours, *alignment.surroundings(edit.start, edit.end)[2:])
        is_gone = is_all or not (span.code if removed.code else span.words)
        return Splice(span.start, span.start, (), Step.UPSTREAM, edit) if is_gone else None
    if is_all and not copies(added, now):  # upstream has wrapped them together with their neighbours
        return Splice(now.start, now.end, (), Step.UPSTREAM, widened([edit], gap.start, gap.end))
    if is_all:
        return Splice(*copies(added, now)[0][1:], (), Step.UPSTREAM, edit)
    return _among_other_lines(sides, edit, Span(base, gap.start, gap.end), now)


def copies(wanted: Span, within: Span) -> list[Span]:
    """The runs of whole lines that say what `wanted` says."""
    head = next(filter(None, wanted.keys), b"").rstrip(b",\\")
    source, words, found = within.source, wanted.words, []
    for first, key in enumerate(within.keys, within.start):
        if head and key and (key.startswith(head) or head.startswith(key.rstrip(b",\\"))):
            last, length = first, 0
            while last < within.end and length < len(words):
                last, length = last + 1, length + len(source.words(last, last + 1))
            # A comma before a closing bracket has counted, although it means nothing.
            runs = (Span(source, first, end) for end in (last, last + 1) if end <= within.end)
            found += [run for run in runs if run.says(wanted)][:1]
    return found


def _among_other_lines(sides: Sides, edit: Edit, old: Span, now: Span) -> Splice | None:
    ours, added = sides.ours, sides.added(edit)
    found = copies(added, now)
    if len(found) <= len(copies(added, old)) or (added.code and not added.named):
        return None
    copy = next((each for each in found if places_in(each) == places_in(added)), found[0])
    if occurrences(
        sides.removed(edit).words, ours.words(now.start, copy.start) + ours.words(copy.end, now.end)
    ):
        return None
    return Splice(copy.start, copy.end, (), Step.UPSTREAM, edit)


def place_replacement(sides: Sides, alignment: Alignment, edit: Edit) -> Splice | None:
    removed, added = sides.removed(edit), sides.added(edit)
    partners = {line: alignment.counterpart(line) for line in range(edit.start, edit.end)}
    found = [partner for partner in partners.values() if partner is not None]
    if not removed.words and not found:  # blank lines, which upstream does not have
        return None
    whole = Span(sides.ours, *alignment.surroundings(edit.start, edit.end)[2:])
    now = Span(sides.ours, found[0], found[-1] + 1) if found else whole
    if now.words != removed.words == whole.words:  # upstream has wrapped them anew
        now = whole
    if now.words != removed.words:
        if edit.deletes and {*range(whole.start, whole.end)} <= {*map(alignment.same.get, partners)}:
            return Splice(now.start, now.end, (), Step.ADJACENT, edit)  # upstream has deleted the others
        has_all = all(partner is not None or not sides.base.keys[line] for line, partner in partners.items())
        return replace_words(sides, alignment, edit, now) if has_all else None
    if not edit.deletes and [*filter(None, removed.keys)] != [*filter(None, now.keys)]:
        return replace_words(sides, alignment, edit, now)
    lines = _style(alignment, removed, now).lines(added)
    is_restyled = removed.lines != now.lines or lines != added.lines
    is_undisturbed = alignment.between_same(edit.start, edit.end) == (*edit[:2], now.start, now.end)
    return Splice(
        now.start, now.end, lines, Step.STYLE if is_restyled or is_undisturbed else Step.ADJACENT, edit
    )


def replace_words(sides: Sides, alignment: Alignment, edit: Edit, now: Span) -> Splice | None:
    if edit.inserts or not now.lines:
        return None
    return merge_words(sides, edit, now, _style(alignment, sides.removed(edit), now))


def _style(alignment: Alignment, removed: Span, now: Span) -> Style:
    """By the first line of code, since a comment or a directive may stand at any depth."""
    base = removed.source
    line = min(removed.code or [removed.start], key=base.is_directive)
    partner = now.start if line == removed.start and now.lines else alignment.counterpart(line)
    return Style() if partner is None or not base.keys[line] else style_at(alignment, line, partner)


def place_insertion(sides: Sides, alignment: Alignment, edit: Edit) -> Splice | None:
    added, span = sides.added(edit), alignment.surroundings(edit.start, edit.end)
    gap = Span(sides.ours, span.new_start, span.new_end)
    # The base's lines on each side that upstream does not have.
    above, below = Span(sides.base, span.start, edit.start), Span(sides.base, edit.end, span.end)
    styles: list[Lines] = [style.lines(added) for style in _styles(sides, alignment, edit)]
    if added.code and belongs_to_next_line(sides.theirs, added.code[-1]) and not below.code:
        return Splice(gap.end, gap.end, styles[0], Step.ADJACENT, edit)
    are_statements = None in sorts_in(added)
    if are_statements and all(added.source.keys[number] in b"".join(gap.keys) for number in added.code):
        return None  # upstream has them here, but under a condition, in a comment or in another block
    lines, fitting = _fitting(added, styles, gap)
    rivals = Span(sides.ours, fitting[0], fitting[-1])
    if rivals.code and ((above.code and below.code) or _are_versions(added, rivals)):
        return None
    before_rivals = None
    if above.code:
        position = rivals.end
    elif not rivals.code:
        position = min(fitting, key=lambda at: abs(gap.start + len(above.lines) - at))
    elif below.code:
        position = rivals.start
    else:
        position = _among_imports(added, fitting, rivals) if sorts_in(added) == {Sort.IMPORT} else rivals.end
        before_rivals = rivals.start
    is_undisturbed = alignment.between_same(edit.start, edit.end) == (*edit[:2], position, position)
    step = Step.STYLE if is_undisturbed else Step.ADJACENT
    return Splice(position, position, lines, step, edit, before_rivals=before_rivals)


def _styles(sides: Sides, alignment: Alignment, edit: Edit) -> Iterator[Style]:
    """Upstream's style by the lines above and below, which may have shifted apart. A sibling's is first."""
    base, window, same = sides.base, alignment.window, alignment.same
    depth = next(map(sides.theirs.indentation, sides.added(edit).code), 0)
    ranked = []
    for side in (reversed(range(window.start, edit.start)), range(edit.end, window.end)):
        for line in (n for n in side if n in same and base.is_code(n) and base.indentation(n) <= depth):
            has_moved = place_of(base, line) != place_of(sides.ours, same[line])
            ranked.append((has_moved, base.indentation(line) != depth, line))
            break
    yield from (style_at(alignment, line, same[line]) for *_, line in sorted(ranked))
    yield Style()


def _fitting(added: Span, styles: list[Lines], gap: Span) -> tuple[Lines, list[int]]:
    """The first style with positions that give the lines their place. Failing that, the guard will object."""
    positions = list(range(gap.start, gap.end + 1))
    for exactly in (True, False):
        for lines in styles:
            if fitting := [at for at in positions if _fits(added, lines, gap.source, at, exactly)]:
                return lines, fitting
    return styles[0], positions


def _fits(added: Span, lines: Lines, ours: Source, position: int, exactly: bool) -> bool:
    """Whether the lines have their own place there, and part none of upstream's that belong together."""
    theirs = added.source
    if not added.code:
        return theirs.inside_text.get(added.start) == ours.inside_text.get(position)
    first = added.code[0]
    depth, new_depth = theirs.indentation(first), ours.outline.indentation(lines[first - added.start])
    if _cuts_a_block(ours, position, new_depth) and not _cuts_a_block(theirs, added.end, depth):
        return False
    if _parts_two_lines(ours, position) and not _parts_two_lines(theirs, added.start):
        return False
    was, now = place_at(theirs, added.start, depth), place_at(ours, position, new_depth)
    return was == now if exactly else not compare(theirs, was, ours, now, lenient=False)


def _cuts_a_block(source: Source, position: int, depth: int) -> bool:
    below = source.code_below(position)
    if below is None or source.language not in INDENTED or source.outline.continues(below):
        return False
    return source.indentation(below) + bool(LATER_BRANCH.match(source.code[below])) > depth


def _parts_two_lines(source: Source, position: int) -> bool:
    above = source.code_above(position)
    return above is not None and belongs_to_next_line(source, above)


def _are_versions(added: Span, rivals: Span) -> bool:
    """Whether both sides seem to add the same thing, each in its own way."""
    if None not in sorts_in(added):
        return False
    return any(are_alike(added.lines, lines) for lines in (rivals.lines, *([line] for line in rivals.lines)))


def _among_imports(added: Span, fitting: list[int], rivals: Span) -> int:
    """In the order of the alphabet, after `__future__`."""

    def rank(key: bytes) -> tuple[bool, bytes]:
        return b"__future__" not in key, key.lower()

    own = rank(added.source.keys[added.code[0]])
    return next((at for at in fitting[:-1] if rank(rivals.source.keys[at]) > own), rivals.end)
