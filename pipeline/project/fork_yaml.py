"""`fork.yaml`."""

import re
from typing import Annotated, Literal

from msgspec import Meta, field
from packaging.version import InvalidVersion, Version

from pipeline.project.bot import BotConfig
from pipeline.project.devices import DeviceSpec
from pipeline.project.document import Section
from pipeline.project.release import Matrix, ReleaseConfig
from pipeline.project.sets import SourceKind, require_range
from pipeline.project.suites import Suite, require_requirements

# Names become folders and git refs.
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*\Z")]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}\Z")]
IMAGE_REFERENCE = re.compile(
    r"(docker://)?(?P<name>(\w[\w.-]*(:\d+)?/)?[a-z0-9][a-z0-9._/-]*)"
    r"(?P<tag>:\w[\w.-]*)?(@(?P<digest>sha256:[0-9a-f]{64}))?"
)
_DEBIAN_VERSION = r"[a-z0-9][a-z0-9+.-]+=\d[\w.+:~-]*"
# build/hook.cmake reads each from the build's configuration.
Feature = Literal[
    "rccl", "gloo", "mpi", "tensorpipe", "lapack", "openblas", "mkl", "magma", "openmp", "onednn", "fbgemm",
    "xnnpack", "kineto", "roctracer", "numpy", "flash-attention", "efficient-attention"
]  # fmt: skip


class Source(Section, frozen=True):
    git: str = ""  # a URL or a local checkout
    ref: str = ""
    tarball: str = ""  # a URL or a path
    sha256: Sha256 | None = None  # of the tarball, or of Debian's upstream tarball
    debian: str = ""  # package=version
    suite: Name | None = None
    packaging_sha256: Sha256 | None = None  # of Debian's own tarball
    upstream_only: bool = False  # leave out Debian's folder and its quilt series

    def __post_init__(self) -> None:
        if sum(map(bool, (self.git, self.tarball, self.debian))) != 1:
            raise ValueError("a source needs exactly one of git, tarball and debian")
        if bool(self.git) != bool(self.ref):
            raise ValueError("git and ref go together: ref is a tag, branch or commit")
        if self.debian and not (self.suite and re.fullmatch(_DEBIAN_VERSION, self.debian)):
            raise ValueError("a Debian source reads `debian: pytorch=VERSION`, with a suite")

    @property
    def kind(self) -> SourceKind:
        return "git" if self.git else "tarball" if self.tarball else "debian"


class Line(Section, frozen=True):
    torch: str  # the upstream version, which chooses the patches
    source: Source
    revision: Annotated[int, Meta(ge=1)] = 1  # raise it whenever the series changes
    toolchain: Name = "host"
    buildable: bool = True
    archs: tuple[str, ...] = ()  # what to build for on a machine that has no GPU
    features: tuple[Feature, ...] = ()  # a build that would lack one stops while it configures
    network: bool = False  # whether the build downloads
    disk_gb: float = 10  # checked before a build starts
    note: str = ""
    env: dict[str, str] = field(default_factory=dict)  # build settings
    prepare: tuple[tuple[str, ...], ...] = ()  # commands that regenerate sources, after hipify
    requirements: tuple[str, ...] = ()  # added to the wheel
    try_command: str = field(default="", name="try")  # what `rebase --try` runs unless it is given another

    def __post_init__(self) -> None:
        try:
            Version(self.torch)
        except InvalidVersion:
            raise ValueError(f"{self.version_key}: {self.torch!r} is not a version such as 2.6.0") from None
        require_requirements(self.requirements)

    @property
    def version_key(self) -> str:
        """What fork.yaml calls the upstream version."""
        return self.__struct_encode_fields__[0]


class CompanionLine(Line, frozen=True):
    """A companion's source for one line of torch. Its own version is what chooses its patches."""

    torch: str = field(name="version")
    packages: tuple[str, ...] = ()  # added to a Debian root, for this build alone
    build_requirements: tuple[str, ...] = ()  # besides those that its pyproject.toml names

    def __post_init__(self) -> None:
        Line.__post_init__(self)
        require_requirements(self.build_requirements)
        if self.toolchain != "host" or self.archs or self.features:
            raise ValueError("a companion takes its toolchain, archs and features from torch's line")


class Companion(Section, frozen=True):
    """A package that is built against torch. Its keys mean what they do at the top of the file."""

    lines: dict[Name, CompanionLine]  # by the name of torch's line
    suites: dict[Name, Suite]
    sets: tuple[Name, ...] = ()

    def __post_init__(self) -> None:
        if "smoke" not in self.suites:
            raise ValueError("a companion needs a suite named smoke")


class Package(Section, frozen=True):
    name: str
    version: str
    sha256: str


class PackageLock(Section, frozen=True):
    format: Literal[1]
    packages: tuple[Package, ...] = ()  # ROCm's, which are unpacked because they stand here
    suites: dict[Name, tuple[Package, ...]] = field(default_factory=dict)  # those that the steps unpack

    def __post_init__(self) -> None:
        for each in (each for some in (self.packages, *self.suites.values()) for each in some):
            if not re.fullmatch(_DEBIAN_VERSION, f"{each.name}={each.version}"):
                raise ValueError(f"{each.name} {each.version} is not a Debian package with its version")


NO_LOCK = PackageLock(1)


class PackageStep(Section, frozen=True):
    packages: tuple[str, ...]
    suite: Name | None = None  # another suite than the root's, used only for these and what they need


class DebianRoot(Section, frozen=True):
    suite: Name
    install: tuple[PackageStep, ...]
    headers: tuple[PackageStep, ...] = ()  # only their /usr/include is taken, and nothing that they need
    lock: str = ""  # a file with the version and hash of each package that is unpacked
    unpack: tuple[PackageStep, ...] = ()  # all their files are taken, and nothing that they need
    for_tests: tuple[PackageStep, ...] = ()  # their files replace the root's, only while tests run
    mirror: str = ""
    disk_gb: float = 2  # checked before anything is downloaded

    @property
    def unpacked_by_suite(self) -> dict[str, list[str]]:
        names: dict[str, set[str]] = {}
        for step in (*self.headers, *self.unpack, *self.for_tests):
            names.setdefault(step.suite or self.suite, set()).update(step.packages)
        return {suite: sorted(each) for suite, each in names.items()}


class ToolchainSpec(Section, frozen=True):
    debian: DebianRoot | None = None  # without it or an image, the ROCm installed on this machine
    rocm: str = ""  # the major.minor version that it must have
    lacks: tuple[Feature, ...] = ()  # features that a line may require, and that this one does without
    env: dict[str, str] = field(default_factory=dict)
    image: str = ""  # a container image
    torch: str = ""  # the releases that it can compile; for others, a check uses the line's toolchain
    runtime: bool | None = None  # whether its ROCm is shipped as a wheel; by default, for a Debian root

    def __post_init__(self) -> None:
        require_range(self.torch)
        if self.image and self.debian:
            raise ValueError("a toolchain has either debian or image")
        if self.image and not IMAGE_REFERENCE.fullmatch(self.image):
            raise ValueError(f"image: {self.image!r} does not read as NAME:TAG or NAME@sha256:DIGEST")


class Profile(Section, frozen=True):
    optimise: bool = True
    env: dict[str, str] = field(default_factory=dict)


class ForkConfig(Section, frozen=True):
    format: Literal[1]
    lines: dict[Name, Line]
    default_line: Name | None = None
    sets: tuple[Name, ...] = ()  # in the order they land
    toolchains: dict[Name, ToolchainSpec] = field(default_factory=lambda: {"host": ToolchainSpec()})
    profiles: dict[Name, Profile] = field(
        default_factory=lambda: {"release": Profile(), "quick": Profile(optimise=False)}
    )
    suites: dict[Name, Suite] = field(default_factory=dict)
    companions: dict[Name, Companion] = field(default_factory=dict)  # by the name of their wheels
    devices: dict[Name, DeviceSpec] = field(default_factory=dict)
    matrix: Matrix = field(default_factory=Matrix)
    release: ReleaseConfig = field(default_factory=ReleaseConfig)
    bot: BotConfig = field(default_factory=BotConfig)
