"""Writing files so that a kill leaves the old content or the new, and keys for what they hold."""

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from pipeline.support.console import say
from pipeline.support.errors import BadInput

_COARSEST_TICK = 2  # seconds, of a file system's clock
_hashes: dict[str, tuple[str, str]] = {}  # by path: what the file system said of that file, and its hash


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def delete_drafts(folder: Path, below: str = "**/") -> None:
    """Those of `replacing` that a killed run has left. The caller keeps other writers out."""
    for draft in folder.glob(f"{below}.????????????.tmp"):
        draft.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def read_input(path: Path, next_step: str = "Correct the path.", limit: int = -1) -> bytes:
    """A file that the user has named: at most `limit` bytes of it."""
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", next_step) from error


def write_json(path: Path, value: object) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def sha256_of(path: Path) -> str:
    """A file is read again only after a write. As in git, one of the last moments is not trusted."""
    with open(path, "rb", buffering=0) as file:
        facts = os.fstat(file.fileno())
        name = os.path.realpath(path) if os.path.islink(path) else os.path.abspath(path)
        state = f"{facts.st_dev} {facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        known, digest = _hashes.get(name, ("", ""))
        if known != state:
            is_settled = facts.st_ctime + _COARSEST_TICK < time.time()
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if is_settled and facts.st_size:  # the kernel's own files have no size, and change in silence
                _hashes[name] = state, digest
    return digest


@contextmanager
def remembering_hashes(memory: Path) -> Iterator[None]:
    """From one run to the next."""
    _hashes.update(json.loads(memory.read_bytes()) if memory.exists() else {})
    yield
    write_atomically(
        memory, json.dumps({name: _hashes[name] for name in list(_hashes) if os.path.exists(name)})
    )


def files_under(folder: Path, outer: tuple[Path, ...] = ()) -> Iterator[Path]:
    """All that a program can read there, through links too, but for Python's bytecode."""
    if folder.is_dir() and (real := folder.resolve()) not in outer:
        for entry in sorted(folder.iterdir()):
            if entry.is_file():
                yield entry
            elif entry.name != "__pycache__":
                yield from files_under(entry, (*outer, real))


def copy_files(files: Iterable[Path], source: Path, destination: Path) -> None:
    for file in files:
        (copy := destination / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)


def key_of(*inputs: object) -> str:
    """A short, stable name for JSON-like inputs."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()[:16]


def code_key(module_file: str | Path) -> str:
    """Changes with the modules beside this one, so that a newer torchfork does not reuse an older result."""
    return key_of([sha256_of(file) for file in sorted(Path(module_file).parent.glob("*.py"))])


@contextmanager
def locked(lock_file: Path, what: str) -> Iterator[None]:
    """Keep other runs out of `what`; if that is empty, wait in silence. A dead holder's lock is freed."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if what:
            say(f"Waiting for another torchfork run that is using {what}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
