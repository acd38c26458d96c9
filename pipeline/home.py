"""The folder for downloads, toolchains, repositories and builds, shared by every project of a user."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def home(*parts: str) -> Path:
    """A path under `TORCHFORK_HOME`. Nothing is created."""
    root = Path(os.environ.get("TORCHFORK_HOME") or user_cache_path("torchfork"))
    return root.expanduser().resolve().joinpath(*parts)
