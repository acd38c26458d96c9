"""Where things are: the project, the one that ships with torchfork, and the home folder."""

import os
from pathlib import Path

from platformdirs import user_cache_path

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
