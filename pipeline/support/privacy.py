"""Keeping secrets out of all that is printed or stored, and the builder's folders out of what travels."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_URL = re.compile(
    r"(?P<scheme>[a-zA-Z][\w+]{1,15}://)(?P<user>[^/\s]*@)?(?P<path>[^\s?#'\"<>|]*)(?P<query>\?[^\s#'\"<>)`]*)?"
)
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|PASSWD|_KEY|CREDENTIALS?|_AUTH)$", re.IGNORECASE)
# A query goes unless each of its values is short, or says which file or page is meant.
_HARMLESS_PARAMETERS = {"at", "format", "h", "id", "path", "q", "ref", "ref_type", "rev", "sha", "version"}
_SHORTEST_SECRET = 8  # a shorter one might be any word
_HIDDEN = "***"

_known: set[str] = set()


def note_secrets(value: object, name: str = "") -> None:
    """From settings or arguments. They are then hidden wherever they turn up, also outside a URL."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            note_secrets(each, str(key))
    elif isinstance(value, list | tuple):
        for each in value:
            note_secrets(each)
    elif isinstance(value, str):
        found = [value] if _SECRET_NAME.search(name) and not os.path.isabs(value) else []
        for url in _URL.finditer(value):
            user, colon, password = _credentials(url).removesuffix("@").partition(":")
            found += [password if colon else user * bool(re.search(r"\d", user)), *_secrets_in(url["query"])]
        _known.update(
            text for each in found for text in (each, unquote(each)) if len(text) >= _SHORTEST_SECRET
        )


def without_secrets(text: str) -> str:
    if "://" in text:
        text = _URL.sub(_public_url, text)
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return text


def for_others(text: str) -> str:
    """For a result, a page or notes, which go to other machines."""
    from pipeline.support.folders import home, project_folder

    folders = {Path.home(): "~", project_folder(): "$PROJECT", home(): "$TORCHFORK_HOME"}
    for folder in sorted(filter(None, folders), key=lambda folder: -len(folder.parts)):
        if len(folder.parts) > 1 and str(folder) in text:
            text = re.sub(
                rf"(?:(?<![\w.-])|(?<=-[IL])){re.escape(str(folder))}(?![\w-]|\.\w)", folders[folder], text
            )
    return without_secrets(text)


def cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    """Every text in a value that is made of JSON's types."""
    if isinstance(value, Mapping):
        return {key: cleaned(each, clean) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [cleaned(each, clean) for each in value]
    return clean(value) if isinstance(value, str) else value


def portable_location(location: str, root: Path, or_name: bool = False) -> str:
    """A source as others may see it. A folder far from the project stays, or keeps only its name."""
    if not os.path.isabs(location.removeprefix("file://")):
        return without_secrets(location)
    path, root = Path(location.removeprefix("file://")), root.resolve()
    if path.is_relative_to(root.parent) and (len(root.parts) > 2 or path.is_relative_to(root)):
        return os.path.relpath(path, root)
    if path.is_relative_to(Path.home()) and len(Path.home().parts) > 1:
        return f"~/{path.relative_to(Path.home())}"
    return path.name if or_name else location


def _credentials(url: re.Match[str]) -> str:
    """The user name of an ssh URL is part of the address."""
    user = url["user"] or ""
    return "" if url["scheme"].endswith("ssh://") and ":" not in user else user


def _secrets_in(query: str | None) -> list[str]:
    parameters = (each.rpartition("=") for each in (query or "?")[1:].replace("&amp;", "&").split("&"))
    return [
        value
        for name, _, value in parameters
        if name not in _HARMLESS_PARAMETERS and len(value) >= _SHORTEST_SECRET
    ]


def _public_url(url: re.Match[str]) -> str:
    user = "" if _credentials(url) else url["user"] or ""
    return url["scheme"] + user + url["path"] + ("" if _secrets_in(url["query"]) else url["query"] or "")
