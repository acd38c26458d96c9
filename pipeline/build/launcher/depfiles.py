"""The lists of dependencies that compilers write, in make's syntax."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable


def read(path: str) -> list[str]:
    words = re.findall(r"(?:[^\s\\]+|\\[^\n])+", _parts(path)[1])
    return [
        re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") if "\\" in word or "$" in word else word
        for word in words
    ]


def read_absolute(path: str) -> list[str]:
    here = os.getcwd()
    return [os.path.normpath(each if each[0] == "/" else f"{here}/{each}") for each in read(path)]


def rewrite(path: str, inputs: Iterable[str]) -> None:
    words = (
        each.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$") for each in dict.fromkeys(inputs)
    )
    text = " \\\n  ".join([f"{_parts(path)[0]}:", *words]) + "\n"
    with open(path, "w", errors="surrogateescape") as file:
        file.write(text)


def _parts(path: str) -> list[str]:
    with open(path, errors="surrogateescape") as file:
        return re.split(r":(?=\s)", file.read(), maxsplit=1)
