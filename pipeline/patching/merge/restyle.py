"""Writing the patch's lines as upstream would: its indentation and its quotes."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from pipeline.patching.merge.alignment import Alignment
from pipeline.patching.merge.diff import split_lines
from pipeline.patching.structure.language import Language, requoted
from pipeline.patching.structure.source import Source, Span

_NEARBY = 30  # lines


@dataclass(frozen=True)
class Style:
    """Upstream writes the margin `old` as `new`, `scale` columns for each further column, and `quote`."""

    old: bytes = b""
    new: bytes = b""
    scale: float = 1
    quote: bytes = b""

    def margin(self, margin: bytes) -> bytes:
        if self.old == self.new and self.scale == 1:
            return margin
        width = max(0, _width(self.new) + round((_width(margin) - _width(self.old)) * self.scale))
        return b"\t" * (width // 8) + b" " * (width % 8) if b"\t" in self.new else b" " * width

    def lines(self, span: Span) -> list[bytes]:
        """Those lines in this style. What is inside a string keeps its white space."""
        (source, start, end), lines = span, span.lines
        if self.quote and start not in source.inside_text and end not in source.inside_text:
            lines = split_lines(requoted(b"".join(lines), self.quote))
        return [
            self.margin(_margin(line)) + line.lstrip(b" \t") if _may_shift(source, number) else line
            for number, line in enumerate(lines, start)
        ]


def style_at(alignment: Alignment, line: int, partner: int) -> Style:
    """Upstream's style, going by the base's `line`, which is its `partner`, and by the lines near it."""
    base, ours = alignment.old, alignment.new
    old, new = _margin(base.lines[line]), _margin(ours.lines[partner])
    nearby = {line: partner} | {
        number: alignment.same[number]
        for number in range(line - _NEARBY, line + _NEARBY)
        if number in alignment.same and base.is_code(number) and _may_shift(base, number)
    }
    quotes = {
        quote
        for i, j in nearby.items()
        for quote, other in ((b'"', b"'"), (b"'", b'"'))
        if ours.lines[j].count(quote) > base.lines[i].count(quote) and other in base.lines[i]
    }
    quote = quotes.pop() if len(quotes) == 1 and base.language is Language.PYTHON else b""
    return Style(old, new, 1 if base.language is Language.YAML else _scale(base, ours, nearby), quote)


def _scale(base: Source, ours: Source, nearby: dict[int, int]) -> float:
    widths = [(i, j, base.indentation(i), ours.indentation(j)) for i, j in sorted(nearby.items())]
    # A base that was rebuilt from hunks is partly upstream's own text, which tells nothing.
    shifted = [each for each in widths if each[2] != each[3] or not each[2]]
    scales = Counter(
        (new - new_above) / (old - old_above)
        for (i_above, j_above, old_above, new_above), (i, j, old, new) in pairwise(shifted)
        if old != old_above and j - j_above == i - i_above
    )
    scale, votes = scales.most_common(1)[0] if scales else (1, 0)
    return scale if scale in (0.25, 0.5, 2, 4) and 2 * votes > scales.total() else 1


def _may_shift(source: Source, number: int) -> bool:
    at_the_edge = source.is_directive(number) and source.lines[number].startswith(b"#")
    return bool(source.keys[number]) and not at_the_edge and not source.starts_in_string(number)


def _margin(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def _width(margin: bytes) -> int:
    return len(margin.expandtabs())
