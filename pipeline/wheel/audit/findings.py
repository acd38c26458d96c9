"""An audit's result, and where results about a wheel are kept."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from pipeline.support.errors import BadInput
from pipeline.support.files import write_json
from pipeline.support.folders import home

_SHOWN = 5


class Stored(msgspec.Struct, frozen=True):
    """A result about one wheel. Unknown keys are passed over, so that a later version may add some."""

    format: Literal[1]
    wheel: str
    sha256: str


class Finding(msgspec.Struct, frozen=True):
    code: str
    message: str


class Audit(Stored, frozen=True):
    ok: bool
    archs: tuple[str, ...]  # those that every bundle has code for
    asked: tuple[str, ...]
    external: tuple[str, ...]  # the libraries that were taken to come from outside the wheel
    libraries: int
    bundles: int
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]  # worth knowing, but no fault

    def summary(self) -> str:
        verdict = "passed" if self.ok else f"failed with {len(self.findings)} finding(s)"
        archs = ", ".join(self.archs) or "no GPU"
        held = f"{self.libraries} ELF files, {self.bundles} bundles, code for {archs}"
        lines = [f"  {finding.code}: {finding.message}" for finding in self.findings]
        return "\n".join([f"audit {verdict}: {held}", *lines, *(f"  note: {note}" for note in self.notes)])


T = TypeVar("T", bound=Stored)


def some(names: Sequence[str]) -> str:
    """A list short enough for a message."""
    rest = len(names) - _SHOWN
    return ", ".join(names[:_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def results_folder(sha256: str, root: Path | None = None) -> Path:
    return (root.absolute() if root else home("results")) / sha256


def store(result: Stored, name: str, root: Path | None) -> None:
    write_json(results_folder(result.sha256, root) / name, msgspec.to_builtins(result))


def load(model: type[T], pattern: str, sha256: str, roots: Sequence[Path]) -> Iterator[T]:
    """The results about one wheel in each of `roots`, then in the home folder."""
    for folder in dict.fromkeys(results_folder(sha256, root) for root in (*roots, None)):
        for file in sorted(folder.glob(pattern)):
            try:
                result = msgspec.json.decode(file.read_bytes(), type=model)
            except msgspec.DecodeError as error:
                raise BadInput(
                    f"{file} is not a result that this torchfork can read: {error}.",
                    "Delete it and run the audit or suite again, or upgrade torchfork.",
                ) from error
            if result.sha256 != sha256:
                raise BadInput(f"{file} is about another wheel, {result.wheel}.", "Delete it.")
            yield result


def stored_audit(sha256: str, roots: Sequence[Path] = ()) -> Audit | None:
    return next(load(Audit, "audit.json", sha256, roots), None)
