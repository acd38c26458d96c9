"""What a wheel says about its own origin: `<dist-info>/torchfork.json`."""

from typing import Literal, TypeVar

import msgspec

from pipeline.fork.series import series_key
from pipeline.project.fork_yaml import Package, Source
from pipeline.support.errors import BadInput

FILE_NAME = "torchfork.json"
RUNTIME_FILE_NAME = "torchfork-runtime.json"

T = TypeVar("T")


class PatchFate(msgspec.Struct, frozen=True):
    name: str
    status: str
    reason: str = ""
    sha256: str = ""  # of the patch file

    @property
    def landed(self) -> bool:
        return self.status in ("applied", "resolved")


class BuiltAgainst(msgspec.Struct, frozen=True):
    """The torch wheel that a companion was compiled with."""

    file: str
    version: str
    sha256: str


class RuntimeFile(msgspec.Struct, frozen=True):
    """The wheel that holds a torch's ROCm."""

    file: str
    version: str
    sha256: str
    libraries: tuple[str, ...]  # those of torch's external ones that it has


class RuntimeProvenance(msgspec.Struct, frozen=True, kw_only=True):
    """What that wheel says about itself. It names no fork, since it serves every torch of its toolchain."""

    format: Literal[1] = 1
    rocm: str
    archs: tuple[str, ...]
    sources: dict[str, str]  # the source package of each library and program
    lacks: dict[str, tuple[str, ...]]  # by library, the GPUs for which the toolchain's has no code
    settings: dict[str, str]  # `import torch` sets those that the user has not
    external_libraries: tuple[str, ...] = ()


# Unknown keys are passed over, so that a later release may add some without a new format.
class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    line: str
    commit: str  # the fork's
    toolchain: str
    archs: tuple[str, ...]
    package: str = "torch"
    torch: str = ""  # the upstream version, of a companion too
    built_against: BuiltAgainst | None = None
    revision: int = 1
    source: Source | None = None
    base: str = ""
    submodules: dict[str, str] = msgspec.field(default_factory=dict)  # the patched ones
    after_hipify: str | None = None
    sets: dict[str, int] = msgspec.field(default_factory=dict)  # the version of each set in the wheel
    patches: tuple[PatchFate, ...] = ()
    unpatched: bool = False
    partial: bool = False  # built with --without or --until
    rocm: str = ""
    toolchain_packages: tuple[Package, ...] = ()
    python: str = ""
    profile: str = ""
    optimised: bool = True
    network: bool = False  # whether the line let its build download
    arch_subsets: tuple[tuple[str, ...], ...] = ()  # some kernels were meant for only these GPUs
    features: tuple[str, ...] | None = None  # as configured; None where the release that built it did not say
    features_off: tuple[str, ...] = ()
    external_libraries: tuple[str, ...] = ()  # sonames that the machine or the runtime must supply
    runtime: RuntimeFile | None = None

    @property
    def series(self) -> str:
        return series_key(self.commit, self.submodules, self.after_hipify)


def parse_provenance(model: type[T], content: bytes, origin: str) -> T:
    try:
        return msgspec.json.decode(content, type=model)
    except msgspec.DecodeError as error:
        raise BadInput(
            f"{origin} cannot be read: {error}.",
            "Upgrade torchfork if a later release built the wheel; otherwise build it again.",
        ) from error
