"""Version numbers, as PyTorch, ROCm, Python and Debian write them."""

import re


def major_minor(version: str) -> str:
    """2.6 for 2.6.0+rocm7.2, and 2.15 for 2.15.0a0."""
    return ".".join(re.findall(r"\d+", version)[:2])


def dotted_number(text: str) -> str:
    """The first in `text`: 7.2.4 for Debian's 1:7.2.4+dfsg-1~exp1. Empty where there is none."""
    found = re.search(r"\d+(\.\d+)+", text)
    return found[0] if found else ""
