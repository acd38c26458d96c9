"""An author and a date, from the ways that patch headers spell them."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from pipeline.support.git import TOOL_IDENTITY, Identity

_NAME_FIRST = re.compile(r'\s*("(?:[^"\\]|\\.)*"|[^<]*?)\s*<([^<>]*)>')
_ADDRESS_FIRST = re.compile(r"\s*(\S+@\S+)(?:\s+\((.*)\))?\s*$")


def split_address(text: str) -> tuple[str, str]:
    """Name and address. `email.utils.parseaddr` would lose an unquoted `Doe, Jo` or `Jo (GPU team)`."""
    if found := _NAME_FIRST.match(text):
        name = found[1]
        if len(name) > 1 and name[0] == name[-1] == '"':
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
        return name, found[2]
    if found := _ADDRESS_FIRST.match(text):
        return found[2] or "", found[1]
    return text, ""


def identity(name: str, address: str, date: str) -> Identity | None:
    name, address = (re.sub(r"[<>\0\r\n]", "", part).strip() for part in (name, address))
    return Identity(name or address, address, _raw_date(date)) if name or address else None


def _raw_date(text: str) -> str:
    """A missing or unreadable date becomes a fixed one, so that the commit's id stays the same."""
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        try:
            moment = parse(text.strip())
        except (ValueError, OverflowError):
            continue
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        zone = moment.strftime("%z")[:5]
        if moment.timestamp() >= 0:
            return f"{int(moment.timestamp())} {zone if int(zone[1:]) <= 1400 else '+0000'}"
    return TOOL_IDENTITY.date
