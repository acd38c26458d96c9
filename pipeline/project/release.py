"""The `matrix` and `release` sections of `fork.yaml`."""

from typing import Annotated

from msgspec import Meta, field

from pipeline.project.document import Section

Word = Annotated[str, Meta(pattern=r"^\S+\Z")]
Words = Annotated[tuple[Word, ...], Meta(min_length=1)]
PythonVersion = Annotated[str, Meta(pattern=r"^3\.\d+\Z")]

MOST_MATRIX_JOBS = 256  # GitHub's limit


class Exclusion(Section, frozen=True):
    """Leaves out the targets that have every value given."""

    line: str = ""
    toolchain: str = ""
    python: str = ""
    archs: tuple[Word, ...] = ()

    def __post_init__(self) -> None:
        if not (self.line or self.toolchain or self.python or self.archs):
            raise ValueError("an exclusion needs at least one of line, toolchain, python and archs")


class Matrix(Section, frozen=True):
    lines: tuple[str, ...] = ()  # empty means every line that can be built
    toolchains: tuple[str, ...] = ()  # empty means each line's own
    pythons: tuple[PythonVersion, ...] = ()  # empty means each toolchain's own
    archs: Annotated[tuple[Words, ...], Meta(min_length=1)] = (("gfx90a",),)  # one list a wheel
    profile: str = "release"
    exclude: tuple[Exclusion, ...] = ()
    companions: tuple[str, ...] = ()  # built beside each torch whose line they have; `all` names every one


class Libraries(Section, frozen=True):
    """Exceptions to what a wheel bundles. Each entry is a soname or a pattern."""

    external: tuple[Word, ...] = ()
    bundled: tuple[Word, ...] = ()
    notices: dict[Word, str] = field(default_factory=dict)  # licence files, for libraries of no package


class Actions(Section, frozen=True):
    """Where the generated workflow runs."""

    containers: dict[str, Word] = field(default_factory=dict)  # an image for each toolchain of the host kind
    shards: Annotated[int, Meta(ge=1, le=MOST_MATRIX_JOBS)] = 1  # the machines that compile each wheel
    build_runner: Words = ("self-hosted", "build")
    gpu_runner: Words = ("self-hosted", "gpu")  # the architecture is added as a further label
    publish_runner: Words = ("self-hosted", "publish")


class ReleaseConfig(Section, frozen=True):
    url: Annotated[str, Meta(pattern=r"^((https?|file)://\S+)?\Z")] = ""  # where the index folder is served
    suites: tuple[str, ...] = ()  # what `stable` needs; empty means all
    libraries: Libraries = field(default_factory=Libraries)
    actions: Actions = field(default_factory=Actions)
