"""Writing the patch's lines as upstream would: its indentation and its quotes."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from pipeline.patching.merge.alignment import Alignment
from pipeline.patching.merge.diff import Edit, Lines
from pipeline.patching.merge.language import Language
from pipeline.patching.merge.text import Text, margin_of, width_of

_NEARBY = 30  # lines


@dataclass(frozen=True)
class Indentation:
    """Upstream writes the margin `old` as `new`, and `scale` columns for each further column."""

    old: bytes = b""
    new: bytes = b""
    scale: float = 1
    tabs: bool = False
    directives_stay: bool = False

    def margin(self, margin: bytes) -> bytes:
        if self.old == self.new and self.scale == 1:
            return margin
        width = max(0, width_of(self.new) + round((width_of(margin) - width_of(self.old)) * self.scale))
        return b"\t" * (width // 8) + b" " * (width % 8) if self.tabs else b" " * width

    def line(self, line: bytes) -> bytes:
        if not line.strip() or (self.directives_stay and line.startswith(b"#")):
            return line
        return self.margin(margin_of(line)) + line.lstrip(b" \t")


def indentation_at(alignment: Alignment, line: int, partner: int) -> Indentation:
    """How upstream indents, going by the base's `line`, which is its `partner`."""
    base, ours = alignment.old, alignment.new
    old, new = margin_of(base.lines[line]), margin_of(ours.lines[partner])
    nearby = [
        (number, alignment.same[number])
        for number in range(line - _NEARBY, line + _NEARBY)
        if number in alignment.same and base.is_code(number)
    ]
    if old != new:  # a base that was rebuilt from context is partly upstream's own text, which tells nothing
        nearby = [(i, j) for i, j in nearby if not base.indent(i) or base.indent(i) != ours.indent(j)]
    scales = Counter(
        (ours.indent(j) - ours.indent(above_j)) / (base.indent(i) - base.indent(above_i))
        for (above_i, above_j), (i, j) in pairwise(nearby)
        if base.indent(i) != base.indent(above_i) and j - above_j == i - above_i
    )
    scale, votes = scales.most_common(1)[0] if scales else (1, 0)
    agreed = scale in (0.25, 0.5, 2, 4) and 2 * votes > scales.total()
    tabs = b"\t" in new or (not new and any(ours.lines[j].startswith(b"\t") for _, j in nearby))
    return Indentation(old, new, scale if agreed else 1, tabs, base.language is Language.C)


def indentation_for_insertion(alignment: Alignment, position: int, added: Text) -> Indentation | None:
    """None where the lines above and below have shifted apart, and the new lines could belong to either."""
    base = alignment.old
    depth = next((added.indent(n) for n in range(len(added.lines)) if added.is_code(n)), None)
    sides = (range(position - 1, max(-1, position - _NEARBY), -1), range(position, position + _NEARBY))
    neighbours = [next((n for n in side if n in alignment.same and base.is_code(n)), None) for side in sides]
    options = {n: indentation_at(alignment, n, alignment.same[n]) for n in neighbours if n is not None}
    if depth is None:
        return next(iter(options.values()), Indentation())
    related = [
        option
        for n, option in options.items()
        if base.indent(n) == depth or (n < position and base.indent(n) < depth)
    ]
    choices = related or list(options.values()) or [Indentation()]
    if len({width_of(choice.margin(b" " * depth)) for choice in choices}) == 1:
        return choices[0]
    return None


def quote_near(alignment: Alignment, edit: Edit, place: tuple[int, int]) -> bytes | None:
    """The quote that upstream changed Python's strings to, in and around an edit."""
    if alignment.old.language is not Language.PYTHON:
        return None
    for reach in (0, 3):
        old = b"".join(alignment.old.lines[max(0, edit.start - reach) : edit.end + reach])
        new = b"".join(alignment.new.lines[max(0, place[0] - reach) : place[1] + reach])
        for quote, other in ((b'"', b"'"), (b"'", b'"')):
            changed = [n for n in range(edit.start - reach, edit.end + reach) if n in alignment.same]
            swapped = any(
                alignment.old.lines[n].count(other) > alignment.new.lines[alignment.same[n]].count(other)
                for n in changed
            )
            gone = not reach and old.count(other) > new.count(other) and new.count(quote) > old.count(quote)
            if swapped or gone:
                return quote
    return None


def breaks_a_string(lines: Lines, restyled: Lines, language: Language) -> bool:
    """Indenting a string of several lines changes its value. A docstring does not mind."""
    if [margin_of(line) for line in lines] == [margin_of(line) for line in restyled]:
        return False
    openers = (b'"""', b"'''") if language is Language.PYTHON else (b'R"',)
    return any(
        line.count(opener) == 1
        and not line.strip().lstrip(b"r").startswith(opener)
        and not line.rstrip().endswith(b"." + opener)
        for line in lines[:-1]
        for opener in openers
    )
