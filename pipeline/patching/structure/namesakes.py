"""The declarations of a file that bring in the same name in the same place."""

import re

from pipeline.patching.structure.declarations import Declaration, Sort, declared_at
from pipeline.patching.structure.frames import Kind
from pipeline.patching.structure.language import Language
from pipeline.patching.structure.place import Place, definitions, place_of
from pipeline.patching.structure.source import Source
from pipeline.patching.work import spend


def namesakes(source: Source, own: Declaration, place: Place) -> list[Declaration]:
    """`own` may be from another version of the file, where it is at `place`."""
    found = {each for number in mentions(source, own.name) for each in declared_at(source, number)}
    if own.sort is Sort.DEFINITION:  # its name need not be on the line that opens its block
        frames = definitions(source, own.name)
        found.update(Declaration(own.sort, each.name, each.detail, each.start, each.end) for each in frames)
    same = (each for each in found if _is_same_name(own, each, source.language))
    return sorted((each for each in same if place_around(source, each) == place), key=lambda each: each.start)


def mentions(source: Source, name: bytes) -> list[int]:
    spend(len(source.lines) // 2)
    word = re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(name))
    found = [number for number, line in enumerate(source.lines) if name in line and word.search(line)]
    spend(10 * len(found))
    return [number for number in found if source.is_code(number)]


def place_around(source: Source, own: Declaration) -> Place:
    """Its place, without what the line itself adds to that, as a decorator or a `case` label does."""
    place = place_of(source, own.start)
    is_label = own.sort is Sort.ENTRY and place and place[-1].name.startswith(b"case ")
    frames = place[:-1] if is_label else place
    return tuple(f for f in frames if f.name not in (own.name, b"@") and f.kind is not Kind.STATEMENT)


def block_starts(place: Place) -> list[int]:
    """Two blocks may have one heading. Only a namespace or an #if goes on where the last one ended."""
    return [frame.start for frame in place if frame.kind is not Kind.NAMESPACE and not frame.is_directive]


def _is_same_name(one: Declaration, other: Declaration, language: Language) -> bool:
    sorts = {one.sort, other.sort}
    # In Python an import, a definition and a variable all hide each other.
    hide_each_other = language is Language.PYTHON and not sorts & {Sort.ENTRY, Sort.ASSIGNMENT}
    return (one.name, one.detail) == (other.name, other.detail) and (len(sorts) == 1 or hide_each_other)
