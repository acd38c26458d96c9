"""The folder that `torchfork download` fills. Where TORCHFORK_OFFLINE names one, it replaces the network."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.support.console import say
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.files import read_input, sha256_of, write_atomically
from pipeline.support.folders import home, scratch_folder
from pipeline.support.process import run

SETTING = "TORCHFORK_OFFLINE"
SOURCES, TOOLCHAINS, WHEELS = "sources", "toolchains", "wheels"
SAVE_IT = "On a machine with a network, run `torchfork download FOLDER` with the options of this build."
ANSWERS = "torchfork-answers"  # beside a root: what its programs have said
# A mirror's or a proxy's address may hold a password, and an answer may name this machine's folders.
_NOT_SAVED = (
    ANSWERS,
    "provision.log",
    "etc/apt/sources.list",
    "etc/apt/apt.conf.d/50proxy",
    "var/lib/apt/lists/*",
)


def offline_folder() -> Path | None:
    if not (stated := os.environ.get(SETTING)):
        return None
    folder = Path(stated).expanduser().absolute()
    if not (folder / SOURCES).is_dir():
        raise BadInput(f"{SETTING} is {stated}, which holds no downloads.", f"Correct it. {SAVE_IT}")
    return folder


def require_online(what: str) -> None:
    if folder := offline_folder():
        raise MachineLacks(f"The offline folder {folder} lacks {what}.", SAVE_IT)


def pack(folder: Path, archive: Path) -> None:
    """One file survives any copy, where a root's links and modes would not."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    draft = archive.with_suffix(".draft")
    run(["tar", "-cf", draft, *(f"--exclude={name}" for name in _NOT_SAVED), "-C", folder, "."])
    write_atomically(archive.with_suffix(".sha256"), sha256_of(draft))
    draft.replace(archive)


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    say(f"Unpacking {archive}")
    # tar takes a copy that was cut off between two files for a whole one.
    if sha256_of(archive).encode() != read_input(archive.with_suffix(".sha256"), "Copy it too.").strip():
        raise BadInput(f"{archive} is not the file that was saved.", "Copy or save it again.")
    with scratch_folder("offline") as scratch:
        (folder := scratch / "content").mkdir()
        run(["tar", "-xpf", archive, "--no-same-owner", "-C", folder])
        yield folder


def restore_toolchain(manifest: Path) -> bool:
    """Fill the folder that this file marks as complete. False when online. The caller has its lock."""
    folder = manifest.parent
    if not (saved := offline_folder()):
        return False
    name, *part = folder.relative_to(home(TOOLCHAINS)).parts
    if not (archive := saved / TOOLCHAINS / f"{name}.tar").is_file():
        require_online(f"toolchain {name}")
    with unpacked(archive) as content:
        if not content.joinpath(*part, manifest.name).exists():
            require_online(f"a part of toolchain {name}")
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted provisioning left
        folder.parent.mkdir(parents=True, exist_ok=True)
        content.joinpath(*part).rename(folder)
    return True
