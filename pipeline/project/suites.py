"""The `suites` section of `fork.yaml`, and the file of known failures."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType, field
from packaging.requirements import InvalidRequirement, Requirement

from pipeline.project.document import Section
from pipeline.project.sets import require_inner_path, require_range

SMOKE = "smoke"

Count = Annotated[int, Meta(ge=0)]
Text = Annotated[str, Meta(pattern=r"\S")]
TestId = Annotated[str, Meta(pattern=r"^\S+::[^*]+\Z")]  # exact: a pattern would excuse new failures
Feature = Literal["distributed", "gloo", "nccl"]


def require_requirements(requirements: tuple[str, ...]) -> None:
    for requirement in requirements:
        try:
            Requirement(requirement)
        except InvalidRequirement:
            raise ValueError(f"{requirement!r} is not a requirement such as 'numpy<2.3'") from None


class Selection(Section, frozen=True):
    """Tests of one file."""

    file: str = ""  # under the project's suites/
    upstream: str = ""  # under test/ in the wheel's fork commit
    include: tuple[str, ...] = ()  # patterns for `Class::test`; empty means all
    exclude: tuple[str, ...] = ()
    torch: str = ""  # the versions it is for; empty means all
    own_process: bool | UnsetType = UNSET  # for each test; unset keeps the key of a suite's stored results

    def __post_init__(self) -> None:
        if bool(self.file) == bool(self.upstream):
            raise ValueError("an entry of tests needs exactly one of file and upstream")
        require_inner_path(self.path)
        require_range(self.torch)
        if not self.path.endswith(".py"):
            raise ValueError(f"{self.path!r} is not a Python file")

    @property
    def path(self) -> str:
        return self.file or self.upstream

    @property
    def module(self) -> str:
        """What the ids of its tests start with."""
        return self.path.removesuffix(".py").replace("/", ".")


class Suite(Section, frozen=True):
    tests: Annotated[tuple[Selection, ...], Meta(min_length=1)]
    gpus: Count = 0
    features: tuple[Feature, ...] = ()
    requirements: tuple[str, ...] = ()  # installed beside the wheel
    env: dict[str, str] = field(default_factory=dict)
    timeout: Annotated[float, Meta(gt=0, le=1e6)] = 300  # seconds for one test
    retries: Count = 0
    min_tests: Count = 1  # fewer that ran is a failure
    compiler: bool | UnsetType = UNSET  # a GPU suite that needs the toolchain's, and so sees its ROCm too
    families: bool | UnsetType = UNSET  # the report and the notes count its tests by their class

    def __post_init__(self) -> None:
        require_requirements(self.requirements)


class KnownFailure(Section, frozen=True):
    test: TestId | tuple[TestId, ...]
    reason: Text
    torch: str = ""  # empty means all versions
    archs: tuple[str, ...] = ()  # empty means all
    devices: tuple[str, ...] = ()  # empty means all
    error: str = ""  # text that the failure must hold, so that another failure is not excused

    def __post_init__(self) -> None:
        require_range(self.torch)

    @property
    def tests(self) -> tuple[str, ...]:
        return (self.test,) if isinstance(self.test, str) else self.test


class KnownFailures(Section, frozen=True):
    format: Literal[1]
    failures: tuple[KnownFailure, ...] = ()
