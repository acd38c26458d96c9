"""The commands in a comment."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from pipeline.support.errors import BadInput, unknown_name

VERBS = ("cherry-pick", "rebase", "merge", "take")

_CALL = re.compile(r" {0,3}[@/]torchfork(?:\s+(.*))?", re.IGNORECASE)
_FENCE = re.compile(r" {0,3}(```+|~~~+)")
_USAGE = "After /torchfork write one of: cherry-pick --onto BRANCH..., rebase, merge, take CHOICE."


@dataclass(frozen=True)
class Order:
    verb: str
    targets: tuple[str, ...] = ()
    with_prerequisites: bool = False
    take: tuple[str, ...] = ()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{self.prog}: {message}.", _USAGE)


def calls_in(comment: str) -> list[str]:
    """What follows our name on each line that starts with it. Quotes, code and hidden text do not count."""
    lines = _outside_fences(re.sub(r"<!--.*?(-->|\Z)", "<>", comment, flags=re.DOTALL))
    return [found[1] or "" for line in lines if (found := _CALL.fullmatch(line))]


def parse_order(call: str) -> Order:
    # Branch names hold no spaces, and phones turn two hyphens into a dash.
    typed = (re.sub("^[\u2013\u2014]", "--", word).strip("`,") for word in call.split())
    verb, *words = list(filter(None, typed)) or [""]
    if verb not in VERBS:
        raise unknown_name("command", verb, VERBS)
    parser = _Parser(prog=verb, add_help=False, allow_abbrev=False)
    if verb == "take":
        parser.add_argument("choice", nargs="+")
        return Order(verb, take=tuple(parser.parse_args(words).choice))
    if verb == "merge":
        parser.parse_args(words)
        return Order(verb)
    parser.add_argument("--take", action="append", default=[])
    if verb == "rebase":
        return Order(verb, take=tuple(parser.parse_args(words).take))
    parser.add_argument("--onto", nargs="+", action="extend", required=True)
    parser.add_argument("--with-prerequisites", action="store_true")
    parsed = parser.parse_args(words)
    return Order(verb, tuple(parsed.onto), parsed.with_prerequisites, tuple(parsed.take))


def _outside_fences(text: str) -> Iterator[str]:
    fence = ""
    for line in re.split(r"\r?\n", text):
        found = _FENCE.match(line)
        if fence:
            fence = "" if found and found[1].startswith(fence) and not line[found.end() :].strip() else fence
        elif found:
            fence = found[1]
        else:
            yield line
