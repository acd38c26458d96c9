"""Edits to a YAML file that leave every other byte alone, so that comments and layout survive.

Each edit is made on the text, where PyYAML reports the node, and checked against the same edit on the data.
"""

import codecs
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import yaml
from yaml import CollectionNode, MappingNode, Node, ScalarNode

from pipeline.project.yamlstyle import Value, block, inline, is_nested
from pipeline.support.errors import BadInput

Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Item:
    """An item of a list: a new `value`, or the one that `was` at an index, with `changes` to its keys."""

    value: Value
    was: int | None = None
    changes: Mapping[str, Value | None] = field(default_factory=dict)


class YamlText:
    def __init__(self, content: bytes, origin: str) -> None:
        self._origin = origin
        self._encoding = _encoding_of(content)
        text = content.decode(self._encoding)
        self._newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
        self._text = text.replace(self._newline, "\n").removesuffix("\n") + "\n"

    def encode(self) -> bytes:
        return self._text.replace("\n", self._newline).encode(self._encoding)

    def get(self, place: Place) -> Any:
        return _walk(_load(self._text), place)

    def set(self, place: Place, key: str, value: Value | None) -> None:
        """Give `key` of the mapping at `place` a value; None takes the key away."""
        wanted = _load(self._text)
        if _walk(wanted, place).get(key) == (None if value is None else _load(inline(value))):
            return
        mapping = self._node(place)
        keys = [name.value for name, _ in mapping.value]
        if value is None:
            del _walk(wanted, place)[key]
            self._commit(self._without(mapping, keys.index(key)), wanted, place)
            return
        _walk(wanted, place)[key] = _load(inline(value))
        if key in keys:
            self._commit(self._replaced(mapping, keys.index(key), value), wanted, place)
        else:
            self._commit(self._with(mapping, key, value), wanted, place)

    def set_items(self, place: Place, key: str, items: Sequence[Item]) -> None:
        """Rewrite the list under `key`. An item that was there keeps its text and the comments above it."""
        wanted = _load(self._text)
        old = _walk(wanted, place).get(key)
        if not old or not items:
            self.set(place, key, [item.value for item in items])
            return
        sequence = self._node((*place, key))
        flow = sequence.flow_style
        spans = [(self._span if flow else self._lines)(sequence, index) for index in range(len(old))]
        dash = re.search(r"(?m)^ *(?=-)", self._text[spans[0][0] :])
        texts, values = [], []
        for item in items:
            if item.was is None:
                texts.append(inline(item.value) if flow else block([item.value], len(dash[0]) if dash else 0))
                values.append(_load(inline(item.value)))
            else:
                texts.append(self._edited(self._text[slice(*spans[item.was])], item.changes, bool(flow)))
                changed = {name: value and _load(inline(value)) for name, value in item.changes.items()}
                values.append(_merged(old[item.was], changed))
        gaps = [self._text[above[1] : below[0]] for above, below in pairwise(spans)]
        gaps += [", " if flow else ""] * (len(texts) - len(spans))
        joined = texts[0] + "".join(gap + text for gap, text in zip(gaps, texts[1:], strict=False))
        left_over = "" if flow else "".join(gap for gap in gaps[len(texts) - 1 :] if gap.strip())
        _walk(wanted, place)[key] = values
        self._commit(
            self._text[: spans[0][0]] + joined + left_over + self._text[spans[-1][1] :], wanted, place
        )

    def _edited(self, text: str, changes: Mapping[str, Value | None], flow: bool) -> str:
        """An item is edited as a document of its own, which keeps a long list from being parsed each time."""
        if not changes:
            return text
        item = YamlText(text.encode(), self._origin)
        try:
            for key, value in changes.items():
                item.set(() if flow else (0,), key, value)
        except yaml.YAMLError as error:
            raise self._unsafe(()) from error
        return item._text.removesuffix("\n") if flow else item._text

    def _node(self, place: Place) -> Any:
        node: Any = yaml.compose(self._text, Loader=yaml.BaseLoader)
        for step in place:
            node = node.value[step] if isinstance(step, int) else {k.value: v for k, v in node.value}[step]
        return node

    def _commit(self, text: str, wanted: object, place: Place) -> None:
        try:
            right = _load(text) == wanted
        except yaml.YAMLError:
            right = False
        if not right:
            raise self._unsafe(place)
        self._text = text

    def _unsafe(self, place: Place) -> BadInput:
        where = f" under {' > '.join(map(str, place))}" if place else ""
        return BadInput(
            f"{self._origin} cannot be edited safely{where}.",
            "Write it out in plain YAML, without anchors or aliases, and run the command again.",
        )

    def _end(self, node: Node) -> int:
        """A block's own mark lies beyond the comments that follow it."""
        if isinstance(node, CollectionNode) and not node.flow_style:
            return self._end(node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1])
        end: int = node.end_mark.index
        while end and self._text[end - 1].isspace():
            end -= 1
        return end

    def _span(self, parent: CollectionNode, index: int) -> tuple[int, int]:
        child = parent.value[index]
        first, last = child if isinstance(parent, MappingNode) else (child, child)
        return first.start_mark.index, self._end(last)

    def _lines(self, sequence: CollectionNode, index: int) -> tuple[int, int]:
        """The whole lines of a block list's item, with the comments right above."""
        start, end = self._span(sequence, index)
        start = self._line_start(start)
        while start and not self._text[start : self._text.index("\n", start)].lstrip().startswith("-"):
            start = self._line_start(start - 1)
        while start and self._text[self._line_start(start - 1) : start].lstrip().startswith("#"):
            start = self._line_start(start - 1)
        return start, self._line_end(end)

    def _line_start(self, at: int) -> int:
        return self._text.rfind("\n", 0, at) + 1

    def _line_end(self, at: int) -> int:
        return self._text.index("\n", at) + 1

    def _replaced(self, mapping: MappingNode, index: int, value: Value) -> str:
        key, old = mapping.value[index]
        colon = self._text.index(":", key.end_mark.index) + 1
        start, end = old.start_mark.index, max(self._end(old), colon)
        if is_nested(value) and not mapping.flow_style:
            line_end, below = self._line_end(end), block(value, key.start_mark.column + 2)
            return self._text[:colon] + self._text[end:line_end] + below + self._text[line_end:]
        if end == colon or (isinstance(old, CollectionNode) and not old.flow_style):
            return f"{self._text[:colon]} {inline(value)}{self._text[end:]}"
        quoted = isinstance(old, ScalarNode) and old.style == '"' and isinstance(value, str)
        return self._text[:start] + (json.dumps(value) if quoted else inline(value)) + self._text[end:]

    def _with(self, mapping: MappingNode, key: str, value: Value) -> str:
        if not mapping.value:
            at, new = mapping.start_mark.index + 1, inline({key: value})[1:-1]
        elif mapping.flow_style:
            at, new = self._span(mapping, -1)[1], ", " + inline({key: value})[1:-1]
        else:
            at = self._line_end(self._span(mapping, -1)[1])
            new = block({key: value}, mapping.value[0][0].start_mark.column)
        return self._text[:at] + new + self._text[at:]

    def _without(self, mapping: MappingNode, index: int) -> str:
        start, end = self._span(mapping, index)
        shares_line = mapping.flow_style or self._text[self._line_start(start) : start].strip()
        if shares_line and index + 1 < len(mapping.value):
            end = self._span(mapping, index + 1)[0]
        elif shares_line:
            start = self._span(mapping, index - 1)[1] if index else start
        else:
            start, end = self._line_start(start), self._line_end(end)
        return self._text[:start] + self._text[end:]


def _merged(old: Any, changes: Mapping[str, object]) -> Any:
    return {key: value for key, value in (old | changes).items() if value is not None} if changes else old


def _encoding_of(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"


def _load(text: str) -> Any:
    """Through JSON, so that an alias is a copy: an edit that would change two places then shows."""
    return json.loads(json.dumps(yaml.load(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))))


def _walk(data: Any, place: Place) -> Any:
    for step in place:
        data = data[step]
    return data
