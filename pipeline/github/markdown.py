"""Bodies of pull requests and comments, in which users' text cannot become markup, a mention or a command."""

import re
from collections.abc import Callable

from pipeline.support import templating

LONGEST_BODY = 65_536
_LINES_IN_A_BLOCK = 80
_CUT = "\n\n*Cut short here. Run the command locally to see the rest.*\n"


def code(text: object) -> str:
    """One line as a code span."""
    line = " ".join(_printable(text).split())
    ticks = "`" * (_longest_ticks(line) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"{ticks}{line}{ticks}"


def first_lines(text: str, most: int) -> str:
    lines = text.split("\n")
    return "\n".join(lines[:most] + [f"... and {len(lines) - most} more lines"] * (len(lines) > most))


def block(text: object, language: str = "text") -> str:
    content = first_lines(_printable(text).replace("\r", "").rstrip("\n"), _LINES_IN_A_BLOCK)
    fence = "`" * max(3, _longest_ticks(content) + 1)
    return f"{fence}{language}\n{content}\n{fence}"


def prose(text: object) -> str:
    """One line of running text. GitHub finds a mention even behind a backslash, but not across a joiner."""
    line = re.sub(r"[\\`*_\[\]<>&|~#!]", r"\\\g<0>", " ".join(_printable(text).split()))
    return line.replace("@", "@&zwj;")


def link(address: str) -> str:
    return f"<{address}>" if re.fullmatch(r"https?://[^\s<>]+", address) else code(address)


FILTERS: dict[str, Callable[..., str]] = {"code": code, "block": block, "prose": prose, "link": link}


def render(name: str, /, **values: object) -> str:
    text = templating.render(f"github/{name}.md.j2", FILTERS, **values)
    return shortened(text.strip(), LONGEST_BODY)


def shortened(text: str, limit: int) -> str:
    """Whole lines that fit, without ending inside a block."""
    if len(text) <= limit:
        return text
    kept, safe, fence = text[: limit - len(_CUT)].split("\n")[:-1], 0, ""
    for number, line in enumerate(kept, 1):
        if fence:
            fence = "" if line == fence else fence
        elif opening := re.fullmatch(r"(```+)\w*", line):
            fence = opening[1]
        safe = safe if fence else number
    return "\n".join(kept[:safe]) + _CUT


def _printable(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()  # a path need not be UTF-8


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
