"""A review in words. The terminal, a comment, the report and the notes all show these sections."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pipeline.github.markdown import render
from pipeline.maintain.review.difference import Item, Review
from pipeline.support.console import printable, table
from pipeline.wheel.kernels import KernelChange, split_name

_COLUMNS = {
    "vgprs": "VGPRs",
    "agprs": "AGPRs",
    "sgprs": "SGPRs",
    "vgpr_spills": "V spills",
    "sgpr_spills": "S spills",
    "scratch": "scratch",
    "shared": "shared",
    "size": "size",
    "occupancy": "occupancy",
}
_LONGEST_NAME = 160


class Section(NamedTuple):
    title: str
    text: str = ""
    language: str = "text"


def sections(review: Review) -> list[Section]:
    found = [Section("base: {} -> {}".format(*review.base))] if review.base else []
    found += map(_section, review.patches)
    kinds = {"check": review.checks, "known failure": review.known_failures, "setting": review.settings}
    found += (_section(item, f"{kind} ") for kind, items in kinds.items() for item in items)
    found += kernel_sections(review)
    last = [Section("instructions", review.instructions), Section("landing and checks", review.verification)]
    return found + [each for each in last if each.text]


def review_markdown(reviews: Sequence[Review]) -> str:
    """Verdicts come first, since a comment's length is limited. What several lines share is shown once."""
    shown: dict[Section, list[str]] = {}
    for review in reviews:
        for section in sections(review):
            shown.setdefault(section, []).append(review.new)
    return render("review", reviews=reviews, sections=shown)


def review_text(review: Review) -> str:
    parts = [f"{each.title}\n{each.text}\n" if each.text else each.title for each in sections(review)]
    lines = [*(f"warning: {each}" for each in review.warnings), *parts, *review.notes]
    return printable("\n".join(lines).rstrip()) or f"{review.old} and {review.new} do not differ."


def _section(item: Item, kind: str = "") -> Section:
    return Section(
        f"{item.change} {kind}{item.name}" + f" ({item.reason})" * bool(item.reason), item.diff, "diff"
    )


def kernel_sections(review: Review) -> Iterator[Section]:
    if review.kernels_read == {}:
        yield Section(
            "no kernel differs, among the files that could be compared"
            if review.notes
            else "no kernel differs"
        )
    first = [each.arch for each in review.kernels if each.worse]
    for arch in dict.fromkeys([*first, *(review.kernels_read or ())]):
        kernels = [each for each in review.kernels if each.arch == arch]
        counts = ", ".join(
            f"{count} {change}" for change, count in Counter(k.change for k in kernels).items()
        )
        read = (review.kernels_read or {}).get(arch, 0)
        yield Section(
            f"kernels for {arch}: {counts or 'none differs'}, of {read:,} read", _kernel_table(kernels)
        )


def _kernel_table(kernels: Sequence[KernelChange]) -> str:
    parts = []
    for (worse, template), group in groupby(kernels, lambda each: (each.worse, each.template)):
        rows = [
            [each.id, each.change, *(_cell(each, key) for key in _COLUMNS), _instance(each)] for each in group
        ]
        parts += ["WORSE: " * worse + template, table([["id", "", *_COLUMNS.values(), ""], *rows], "  ")]
    return "\n".join(parts)


def _cell(kernel: KernelChange, key: str) -> str:
    values = (getattr(each, key) for each in (kernel.before, kernel.after) if each)
    return " -> ".join("?" if value is None else str(value) for value in dict.fromkeys(values))


def _instance(kernel: KernelChange) -> str:
    """Its template's arguments, without namespaces: whole names run to thousands of characters."""
    text, depth = split_name(kernel.name)[1].replace("::operator()() const", ""), 0
    for mark in re.finditer("[<>]", text) if text.startswith("<") else ():
        if not (depth := depth + (1 if mark[0] == "<" else -1)):
            text = text[: mark.end()]
            break
    text = re.sub(r"\b\w+::", "", text)
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 3]}..."
