"""The file format of a recorded resolution."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import yaml

from pipeline.patching.changes import Hunk
from pipeline.patching.landing.paths import check_entry
from pipeline.patching.merge.diff import split_lines
from pipeline.support.errors import BadInput
from pipeline.support.files import key_of, write_atomically

FORMAT = 1
_NO_NEWLINE = b"\\ No newline at end of file\n"


class _Stored(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Pin(_Stored, frozen=True):
    """What upstream must hold for the conflict to be the same: these lines, this object, or no such file."""

    path: str
    lines: str | None = None
    blob: str | None = None


class StoredHunk(_Stored, frozen=True):
    line: int
    diff: str


class Outcome(_Stored, frozen=True):
    """A file as the person left it. Without a mode it is deleted."""

    path: str
    mode: str | None = None
    hunks: tuple[StoredHunk, ...] = ()
    content: str | None = None  # in place of hunks: the whole file


class Record(_Stored, frozen=True):
    format: int
    patch: str  # for the reader; a renamed patch still finds its record
    replaces: tuple[str, ...]  # the patch's files whose changes this record stands in for
    upstream: tuple[Pin, ...]
    result: tuple[Outcome, ...]


def as_text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def stored_hunk(hunk: Hunk) -> StoredHunk:
    # A line that ends in a space would make YAML quote the whole block.
    lines = (b"\n" if line == b" \n" else line for line in hunk.lines)
    text = b"".join(line if line.endswith(b"\n") else line + b"\n" + _NO_NEWLINE for line in lines)
    return StoredHunk(hunk.old_start, as_text(text))


def loaded_hunk(stored: StoredHunk) -> Hunk:
    lines: list[bytes] = []
    for line in split_lines(as_bytes(stored.diff)):
        if line == _NO_NEWLINE and lines:
            lines[-1] = lines[-1][:-1]
        else:
            lines.append(b" \n" if line == b"\n" else line)
    return Hunk(stored.line, stored.line, tuple(lines))


def save(folder: Path, change_key: str, record: Record) -> Path:
    plain = msgspec.to_builtins(record)
    path = folder / f"{change_key}-{key_of(plain['upstream'])[:8]}.yaml"
    write_atomically(path, yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True))
    return path


def load_all(folder: Path, change_key: str) -> Sequence[Record]:
    return [_load(path) for path in sorted(folder.glob(f"{change_key}-*.yaml"))]


def _load(path: Path) -> Record:
    advice = "Restore the file from git, or delete it and resolve the conflict again."
    try:
        plain = yaml.safe_load(path.read_bytes())
        if isinstance(plain, dict) and plain.get("format", FORMAT) != FORMAT:
            raise BadInput(f"{path} has format {plain['format']}, not {FORMAT}.", "Upgrade torchfork.")
        record = msgspec.convert(plain, Record)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise BadInput(f"{path} is not a recorded resolution: {error}", advice) from error
    for outcome in record.result:
        check_entry(str(path), outcome.path, outcome.mode)
        for hunk in map(loaded_hunk, outcome.hunks):
            if not hunk.lines or any(line[:1] not in b" +-" for line in hunk.lines):
                raise BadInput(f"{path}: a hunk for {outcome.path} is damaged.", advice)
    return record


class _Dumper(yaml.SafeDumper):
    pass


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    style = '"' if not text.replace("\n", "").isprintable() else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
