"""The `devices` section of `fork.yaml`."""

import shlex
from typing import Annotated

from msgspec import Meta, field

from pipeline.project.document import Section
from pipeline.project.suites import Text


class Emulator(Section, frozen=True):
    model: Annotated[str, Meta(pattern=r"^[\w.-]+\Z")]  # one of rocjitsu's own files, without .json
    gpus: Annotated[int, Meta(ge=1, le=8)] = 1
    program: str = ""  # default: rocjitsu on the PATH, or in ROCm

    @property
    def processor(self) -> str:
        """Such as gfx942, with which the model's name starts."""
        return self.model.partition("_")[0]


class LeftOut(Section, frozen=True):
    tests: Annotated[tuple[str, ...], Meta(min_length=1)]  # patterns for test ids
    reason: Text
    but: tuple[str, ...] = ()  # patterns for those of them that run all the same


class DeviceSpec(Section, frozen=True):
    """Without `prefix` and `emulator`, this machine's GPUs."""

    prefix: tuple[str, ...] | str = ()  # a command that runs its arguments where the GPUs are
    emulator: Emulator | None = None
    env: dict[str, str] = field(default_factory=dict)
    slowness: Annotated[float, Meta(ge=1, le=1000)] = 1  # time limits are multiplied by it
    leave_out: tuple[LeftOut, ...] = ()

    def __post_init__(self) -> None:
        if self.prefix_words and self.emulator:
            raise ValueError("a device has a prefix or an emulator, not both")

    @property
    def prefix_words(self) -> tuple[str, ...]:
        if isinstance(self.prefix, str):  # a command that was copied from a web page has no-break spaces
            return tuple(shlex.split(self.prefix.replace("\N{NO-BREAK SPACE}", " ")))
        return self.prefix
