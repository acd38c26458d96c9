"""Stored results: in the home folder, or in a `--results` folder that travels between machines."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from pipeline.support.errors import BadInput
from pipeline.support.files import write_json
from pipeline.support.folders import home
from pipeline.support.privacy import cleaned, for_others


class WheelResult(msgspec.Struct, frozen=True):
    """Unknown keys are passed over, so that a later release may add some."""

    format: Literal[1]
    wheel: str
    sha256: str


T = TypeVar("T", bound=msgspec.Struct)


def results_folder(subject: str, root: Path | None = None) -> Path:
    """`subject` is a wheel's sha256, or `checks`."""
    return (root.absolute() if root else home("results")) / subject


def store(result: WheelResult, name: str, root: Path | None) -> None:
    write_result(results_folder(result.sha256, root) / name, result)


def write_result(file: Path, result: msgspec.Struct) -> None:
    write_json(file, cleaned(msgspec.to_builtins(result), for_others))


def load(model: type[T], pattern: str, subject: str, roots: Sequence[Path]) -> Iterator[T]:
    """The results in each of `roots`, then those in the home folder."""
    for folder in dict.fromkeys(results_folder(subject, root) for root in (*roots, None)):
        for file in sorted(folder.glob(pattern)):
            result = read_result(model, file)
            if isinstance(result, WheelResult) and result.sha256 != subject:
                raise BadInput(f"{file} is about another wheel, {result.wheel}.", "Delete it.")
            yield result


def read_result(model: type[T], file: Path) -> T:
    try:
        return msgspec.json.decode(file.read_bytes(), type=model)
    except msgspec.DecodeError as error:
        raise BadInput(
            f"{file} is not a result that this torchfork can read: {error}.",
            "Upgrade torchfork if a later release wrote it; otherwise delete it and run its command again.",
        ) from error
