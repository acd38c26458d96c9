"""Where things are: the project, the one that ships with torchfork, and the home folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from pipeline.support.files import locked

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside an installed package; beside it in a checkout.
SHIPPED_PROJECT = _PACKAGE / "default_project" if (_PACKAGE / "default_project").is_dir() else _PACKAGE.parent


def project_folder() -> Path | None:
    """The nearest folder with a `fork.yaml`, from the current one upwards."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / "fork.yaml").exists()), None)


def home(*parts: str) -> Path:
    """Under `TORCHFORK_HOME`, which all of a user's projects share for downloads and builds."""
    root = Path(os.environ.get("TORCHFORK_HOME") or user_cache_path("torchfork"))
    return root.expanduser().resolve().joinpath(*parts)


@contextmanager
def using_home(alone: bool = False) -> Iterator[None]:
    """Every command shares the home folder, and `clean` needs it alone. That raises BlockingIOError."""
    lock = None
    with ExitStack() as stack:
        with suppress(OSError):  # a command that needs to write there will say so
            home("locks").mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(home("locks", "home").open("a+"))
        if lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        yield


@contextmanager
def scratch_folder(purpose: str) -> Iterator[Path]:
    """In the home folder, since /tmp may be memory. Those that killed runs have left are deleted first."""
    home("tmp").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(using_home())
        with locked(home("locks", "scratch"), ""):
            for lock in home("tmp").glob("*/.in-use"):
                with suppress(BlockingIOError, FileNotFoundError), lock.open() as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(lock.parent, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=home("tmp")))
            fcntl.flock(stack.enter_context((folder / ".in-use").open("w")), fcntl.LOCK_EX)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
