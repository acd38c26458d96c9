"""Reading a YAML file into a frozen value, with errors that name the file and the place."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.files import read_input

T = TypeVar("T")

_NEWEST_FORMAT = 1
_LARGEST = 2_000_000  # bytes
_DEEPEST = 50
_UNQUOTED_RANGE = re.compile(rb"[:,\[-]\s*([>!]=?\s*\d[^#\]}\r]*)")


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every stored structure. A ValueError from `__post_init__` is shown to the user."""


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text, so that `2.10` is not the number 2.1 and `ON` is not a boolean."""

    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        if self._depth == _DEEPEST:
            raise yaml.MarkedYAMLError(
                problem=f"this is nested more than {_DEEPEST} deep, the limit", problem_mark=mark
            )
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        # Read as YAML has it, `!=2.4` is a tag and `>2` an empty block. Both would mean "every version".
        if node.tag.startswith("!") or (node.value == "" and node.style == ">"):
            raise yaml.MarkedYAMLError(
                problem="this value starts with a sign of YAML's own", problem_mark=mark
            )
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        # A key with nothing after it means "the default", as when its entries are commented out.
        blank = {key.value for key, value in node.value if value.value == "" and not value.style}
        return {key: value for key, value in mapping.items() if key not in blank}


def read_document(path: Path, model: type[T]) -> T:
    return parse_document(read_input(path, "Create it, or correct the path.", _LARGEST + 1), model, str(path))


def parse_document(content: bytes, model: type[T], origin: str) -> T:
    if len(content) > _LARGEST:
        raise BadInput(
            f"{origin} has more than {_LARGEST // 10**6} MB, the limit.", "Split it into several sets."
        )
    try:
        raw = yaml.load(content, Loader=_TextLoader)
    except yaml.MarkedYAMLError as error:
        at = error.problem_mark.line if error.problem_mark else 0
        if found := _UNQUOTED_RANGE.search(b"".join(content.splitlines()[at : at + 1])):
            value = found[1].decode(errors="replace").strip()
            problem = f"{origin}, line {at + 1}: to YAML, a value that starts with {value[0]} is no text."
            raise BadInput(problem, f'Put the range in quotes: "{value}".') from error
        raise BadInput(f"{origin}, line {at + 1}: {error.problem}.", "Correct the YAML there.") from error
    except yaml.YAMLError as error:
        raise BadInput(f"{origin} is not readable text: {error}", "Save it as UTF-8.") from error
    stated = str(raw.get("format", "")) if isinstance(raw, dict) else ""
    if stated.isdecimal() and int(stated) > _NEWEST_FORMAT:
        raise BadInput(
            f"{origin} has format {stated}; this torchfork reads up to {_NEWEST_FORMAT}.",
            "Upgrade torchfork.",
        )
    _refuse_unknown_keys(raw, inspect.type_info(model), origin, ())
    try:
        return msgspec.convert(raw, model, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(
            f"{origin}: {error}.", "Correct that entry; docs/configuration.md lists them."
        ) from error


def _refuse_unknown_keys(raw: object, kind: inspect.Type, origin: str, place: tuple[str, ...]) -> None:
    """msgspec refuses them too, but cannot name the nearest known key."""
    if isinstance(kind, inspect.UnionType):
        options = [option for option in kind.types if not isinstance(option, inspect.NoneType)]
        if len(options) == 1:
            _refuse_unknown_keys(raw, options[0], origin, place)
    elif isinstance(kind, inspect.StructType) and isinstance(raw, dict):
        fields = {field.encode_name: field.type for field in kind.fields}
        for key, value in raw.items():
            if key not in fields:
                raise unknown_name(
                    "key", key, fields, f"{origin}, under {' > '.join(place)}" if place else origin
                )
            _refuse_unknown_keys(value, fields[key], origin, (*place, key))
    elif isinstance(kind, inspect.DictType) and isinstance(raw, dict):
        for key, value in raw.items():
            _refuse_unknown_keys(value, kind.value_type, origin, (*place, key))
    elif isinstance(kind, inspect.CollectionType) and isinstance(raw, list):
        for number, value in enumerate(raw, 1):
            _refuse_unknown_keys(value, kind.item_type, origin, (*place, f"entry {number}"))
