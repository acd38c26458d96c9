"""A wheel's zip file, and what its name and metadata say."""

import ast
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from email.parser import BytesHeaderParser
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from pipeline.support.errors import BadInput
from pipeline.support.files import sha256_of
from pipeline.wheel.provenance import (
    FILE_NAME,
    RUNTIME_FILE_NAME,
    Provenance,
    RuntimeProvenance,
    T,
    parse_provenance,
)

# What zipfile raises for a member it cannot give back; RuntimeError stands for encryption or an odd method.
UNREADABLE_MEMBER = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def is_torch(name: str, files: Container[str]) -> bool:
    """By its name or its content. Any other wheel goes beside a torch, as Triton does."""
    return name == "torch" or "torch/version.py" in files


class Wheel:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path = path
        self.archive = archive
        self.members = [member for member in archive.infolist() if not member.is_dir()]
        self.sizes = {member.filename: member.file_size for member in self.members}
        try:
            self.name, self.version, _, self.tags = parse_wheel_filename(path.name)
        except (InvalidWheelFilename, InvalidVersion) as error:
            raise BadInput(
                f"{path.name} is not a wheel's name: {error}.",
                "Give it its own name back, as in torch-2.6.0+rocm6.4-cp313-cp313-linux_x86_64.whl "
                "(a download may have turned `+` into `%2B`).",
            ) from error

    def read(self, name: str) -> bytes:
        """Empty for a member that is missing or damaged; the audit reports both."""
        try:
            return self.archive.read(name)
        except (KeyError, *UNREADABLE_MEMBER):
            return b""

    @cached_property
    def sha256(self) -> str:
        return sha256_of(self.path)

    @property
    def is_torch(self) -> bool:
        return is_torch(self.name, self.sizes)

    @cached_property
    def dist_infos(self) -> list[str]:
        tops = {name.partition("/")[0] for name in self.sizes}
        return sorted(top for top in tops if top.endswith(".dist-info"))

    def info_path(self, name: str) -> str:
        return f"{self.dist_infos[0] if self.dist_infos else '*.dist-info'}/{name}"

    def headers(self, name: str) -> Message:
        return BytesHeaderParser().parsebytes(self.read(self.info_path(name)))

    @cached_property
    def requirements(self) -> list[Requirement]:
        """Those that can be read; the audit reports the others."""
        found = []
        for line in self.headers("METADATA").get_all("Requires-Dist", []):
            with suppress(InvalidRequirement):
                found.append(Requirement(str(line)))
        return found

    @cached_property
    def build(self) -> dict[str, str]:
        """The text constants of `torch/version.py`, which is parsed and never run."""
        try:
            statements = ast.parse(self.read("torch/version.py")).body
        except (SyntaxError, ValueError):
            return {}
        found = {}
        for statement in statements:
            match statement:
                case ast.Assign([ast.Name(name)], ast.Constant(str(value))):
                    found[name] = value
                case ast.AnnAssign(ast.Name(name), _, ast.Constant(str(value))):
                    found[name] = value
        return found

    @cached_property
    def provenance(self) -> Provenance | None:
        """None for a wheel that torchfork did not build."""
        return self._stated(Provenance, FILE_NAME)

    @cached_property
    def runtime_provenance(self) -> RuntimeProvenance | None:
        """None unless this wheel is a ROCm runtime that torchfork built."""
        return self._stated(RuntimeProvenance, RUNTIME_FILE_NAME)

    def runtimes(self) -> list[Path]:
        """The very runtime that it was built with, if it has one."""
        if not (stated := self.provenance and self.provenance.runtime):
            return []
        path = self.path.with_name(stated.file)
        if not path.is_file() or sha256_of(path) != stated.sha256:
            state = "another file" if path.is_file() else "not there"
            raise BadInput(
                f"{self.path.name} needs its runtime, and {path} is {state}.",
                "Keep both wheels in one folder, as `build` leaves them.",
            )
        return [path]

    def _stated(self, model: type[T], file_name: str) -> T | None:
        if (name := self.info_path(file_name)) not in self.sizes:
            return None
        return parse_provenance(model, self.read(name), f"{self.path.name}: {name}")


@contextmanager
def open_wheel(path: Path) -> Iterator[Wheel]:
    try:
        archive = zipfile.ZipFile(path)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Give the path of a .whl file.") from error
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise BadInput(
            f"{path} is not a whole zip file ({error}).", "Download, copy or build it again."
        ) from error
    with archive:
        yield Wheel(path.absolute(), archive)


def read_provenance(path: Path) -> Provenance | None:
    with open_wheel(path) as wheel:
        return wheel.provenance


def with_runtime(torch: Path) -> list[Path]:
    """That wheel, and its runtime if it has one."""
    with open_wheel(torch) as wheel:
        return [torch, *wheel.runtimes()]
