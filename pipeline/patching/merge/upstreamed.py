"""Edits that upstream has made too, perhaps in another style. The guard then checks their place."""

from pipeline.patching.merge.alignment import Alignment
from pipeline.patching.merge.diff import Edit, occurrences
from pipeline.patching.merge.result import Splice, Step
from pipeline.patching.merge.sides import Sides, widened
from pipeline.patching.structure.declarations import sorts_in
from pipeline.patching.structure.place import EXIT, places_in
from pipeline.patching.structure.source import Source, Span, are_alike


def already_made(sides: Sides, alignment: Alignment, edit: Edit) -> Splice | None:
    base, removed, added = sides.base, sides.removed(edit), sides.added(edit)
    gap = alignment.between_same(edit.start, edit.end)
    now = Span(sides.ours, gap.new_start, gap.new_end)
    if removed.words == added.words:  # the patch itself changes only style, so only its very bytes count
        found = [] if occurrences(removed.lines, now.lines) else occurrences(added.lines, now.lines)
        starts = [now.start + offset for offset in found]
        return Splice(starts[0], starts[0] + len(added.lines), (), Step.UPSTREAM, edit) if starts else None
    is_all = now.words == base.words(gap.start, edit.start) + added.words + base.words(edit.end, gap.end)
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
            found += [run for run in runs if run.words == words][:1]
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
    # Upstream's further lines may return before the patch's, catch their errors, or set the same thing again.
    new = [number for number in now.code if ours.keys[number] not in old.keys]
    returns = any(EXIT.search(ours.code[number]) for number in new if number < copy.start)
    repeats = any(_is_like(ours, n, own) for n in new if n >= copy.end for own in copy.named)
    is_extended = None not in sorts_in(
        added
    )  # a whole definition, to which upstream adds a decorator or a key
    differs = returns or repeats or is_extended or places_in(copy) != places_in(added)
    interferes = differs and None in sorts_in(copy)
    doubt = "upstream has these lines, among others of its own that may undo them" if interferes else ""
    return Splice(copy.start, copy.end, (), Step.UPSTREAM, edit, doubt)


def _is_like(source: Source, one: int, other: int) -> bool:
    starts = [source.code_words(number, number + 1)[:2] for number in (one, other)]
    return starts[0] == starts[1] or are_alike([source.lines[one]], [source.lines[other]])
