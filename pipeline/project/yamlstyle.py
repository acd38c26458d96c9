"""New YAML values, written as a person would write them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import yaml

from pipeline.project.document import Section

Value = str | int | bool | Sequence["Value"] | Mapping[str, "Value"]

_PLAIN = re.compile(r"[\w./][\w./+=~@-]*(?:[: ][\w./+=~@-]+)*")


def inline(value: Value) -> str:
    if isinstance(value, str):
        plain = _PLAIN.fullmatch(value) and value.isascii() and _is_text_for_any_reader(value)
        return value if plain else json.dumps(value, ensure_ascii=not value.isprintable())
    if isinstance(value, int):
        return json.dumps(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(inline, value)) + "]"


def _is_text_for_any_reader(value: str) -> bool:
    try:
        return bool(yaml.safe_load(value) == value)
    except (yaml.YAMLError, ValueError):
        return False


def block(value: Value, column: int) -> str:
    indent = " " * column
    if isinstance(value, Mapping):
        return "".join(
            f"{indent}{inline(key)}:"
            + (f"\n{block(item, column + 2)}" if is_nested(item) else f" {inline(item)}\n")
            for key, item in value.items()
        )
    if isinstance(value, str | int):
        return f"{indent}{inline(value)}\n"
    return "".join(f"{indent}- {block(item, column + 2).lstrip()}" for item in value)


def is_nested(value: Value) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, Mapping) for item in value)
    return isinstance(value, Mapping) and bool(value)


def stated_keys(section: Section) -> dict[str, Any]:
    """The keys that differ from their defaults."""
    stated = {}
    for field in msgspec.structs.fields(section):
        value = getattr(section, field.name)
        if value != field.default and value != {}:
            stated[field.encode_name] = (
                stated_keys(value) if isinstance(value, Section) else msgspec.to_builtins(value)
            )
    return stated


def changed_keys(old: Section, new: Section) -> dict[str, Any]:
    """New values by key; None for a key that goes back to its default."""
    before, after = stated_keys(old), stated_keys(new)
    return {key: after.get(key) for key in after | before if before.get(key) != after.get(key)}
