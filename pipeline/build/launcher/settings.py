"""What torchfork tells the launcher, in settings.json."""

from typing import TypedDict


class Settings(TypedDict):
    optimise: bool
    accelerate: bool
    ccache: dict[str, str]  # its environment; empty where there is none
    archs: list[str]
    hipcc: str
    hipcc_is_clang: bool
    tree: str
    system_headers: list[str]  # the compilers' own include folders, where those can change
