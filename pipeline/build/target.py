"""A target: everything that tells one wheel from another."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from pipeline.project.fork_yaml import Line, Profile
from pipeline.support import machine
from pipeline.support.errors import BadInput, unknown_name
from pipeline.support.files import key_of
from pipeline.toolchain import Toolchain
from pipeline.toolchain.interface import GPU_CHOICE, Survey
from pipeline.wheel.provenance import BuiltAgainst

DEFAULT_ARCH = "gfx90a"
_MOST_ARCHS_IN_A_VERSION = 4

# LLVM's AMDGPU processors from GCN 3 on. One that is newer than this list is left to the compiler.
_INTEGRATED = re.compile(r"gfx(801|810|90[29c]|1013|103[356]|1103|115\d)")  # "APU" in LLVM's table
_KNOWN_ARCHS = """
    gfx801 gfx802 gfx803 gfx805 gfx810 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx940 gfx941
    gfx942 gfx950 gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036
    gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201 gfx1250 gfx9-generic
    gfx9-4-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx12-generic
""".split()  # noqa: SIM905
_LATER_ARCH = re.compile(r"gfx(11[5-9]\d|1[2-9]\d[0-9a-f]|1[2-9](-\d)?-generic)")
_FEATURES = re.compile(r"(:sramecc[+-])?(:xnack[+-])?")

# Defaults that fork.yaml may change, and settings that it may not.
DEFAULT_SETTINGS = {"BUILD_TEST": "0", "USE_CCACHE": "0", "CMAKE_POLICY_VERSION_MINIMUM": "3.5"}
_FIXED = {"USE_ROCM": "1", "USE_CUDA": "0", "USE_XPU": "0", "PYTORCH_BUILD_NUMBER": "1"}
_HARMLESS = ("PATH", "HOME", "TMPDIR", *GPU_CHOICE)  # the survey has the programs that PATH leads to


@dataclass(frozen=True)
class TorchWheel:
    """The wheel that a companion is built against."""

    path: Path
    identity: BuiltAgainst
    toolchain: Toolchain  # without a companion's packages


@dataclass(frozen=True)
class BuildTarget:
    line_name: str
    line: Line
    toolchain: Toolchain
    python: str  # major.minor
    archs: tuple[str, ...]
    profile_name: str
    profile: Profile
    unpatched: bool = False
    required_features: tuple[str, ...] = ()
    partial: bool = False  # from --without or --until
    torch: TorchWheel | None = None  # for a companion
    ships_runtime: bool = False

    @property
    def workspace_name(self) -> str:
        """An unpatched wheel shares its folder with the patched one, so only what differs is compiled."""
        archs = "_".join(self.archs).replace(":", ".")
        return f"{self.line_name}-{self.toolchain.name}-py{self.python}-{archs}-{self.profile_name}"

    @property
    def name(self) -> str:
        return self.workspace_name + "-unpatched" * self.unpatched + "-partial" * self.partial

    @property
    def version(self) -> str:
        """Such as 2.6.0+rocm6.4.rev.3.gfx942. PEP 440 compares the number as one only when it stands alone,
        and "base", "part" and "quick" sort below "rev", so pip never prefers those wheels."""
        kinds = (
            ["base"] * self.unpatched
            + ["part"] * self.partial
            + ["rev" if self.profile.optimise else "quick"]
        )
        local = ".".join(
            [f"rocm{self.toolchain.rocm_line}", *kinds, str(self.line.revision), archs_label(self.archs)]
        )
        return f"{Version(self.line.torch).public}+{local}"

    @property
    def requirements(self) -> list[str]:
        """Added to the wheel's own."""
        return list(self.line.requirements)

    @property
    def build_requirements(self) -> tuple[str, ...]:
        """Added to those of pyproject.toml."""
        return ()

    @property
    def settings(self) -> dict[str, str]:
        """The environment that PyTorch's build reads."""
        return {
            **DEFAULT_SETTINGS,
            **self.toolchain.env,
            **self.line.env,
            **self.profile.env,
            **_FIXED,
            "PYTORCH_ROCM_ARCH": ";".join(self.archs),
            "PYTORCH_BUILD_VERSION": self.version,
            "TORCHFORK_UNOPTIMISED": str(int(not self.profile.optimise)),
            "TORCHFORK_REQUIRED_FEATURES": ";".join(self.required_features),
        }

    @property
    def environment(self) -> dict[str, str]:
        """Every variable that the build gets, but for those that cannot change what it makes."""
        everything = self.toolchain.environment(self.settings)
        return {name: value for name, value in everything.items() if name not in _HARMLESS}

    @cached_property
    def survey(self) -> Survey:
        return self.toolchain.survey(self.settings)


def archs_label(archs: Sequence[str]) -> str:
    """For a version: pip keeps an installed wheel that has the version which it is asked for."""
    if len(archs) > _MOST_ARCHS_IN_A_VERSION:
        return f"gfx{len(archs)}x{key_of(sorted(archs))[:8]}"
    signs = {"+": "on", "-": "off"}
    spelled = (re.sub(r"[+-](?=:|$)", lambda sign: signs[sign[0]], arch) for arch in sorted(archs))
    return ".".join(re.sub(r"\W", "", arch) for arch in spelled)


def _archs_of_this_machine() -> list[str]:
    """A processor's built-in GPU counts only where there is no other: it would cost a whole architecture."""
    found = machine.gpu_architectures()
    return [arch for arch in found if not _INTEGRATED.fullmatch(arch)] or found


def choose_archs(asked: Iterable[str], line: Line | None = None) -> tuple[str, ...]:
    """Those asked for (lists may use commas or semicolons), else this machine's GPUs, else the line's."""
    asked = list(asked) or _archs_of_this_machine() or (line and line.archs) or [DEFAULT_ARCH]
    archs = {arch for words in asked for arch in re.findall(r"[^,;\s]+", words.lower())}
    for arch in archs:
        processor = arch.partition(":")[0]
        if processor not in _KNOWN_ARCHS and not _LATER_ARCH.fullmatch(processor):
            raise unknown_name("architecture", processor, _KNOWN_ARCHS)
        if not _FEATURES.fullmatch(arch.removeprefix(processor)):
            raise BadInput(
                f"{arch!r} has an unknown feature.", "Write features as in gfx90a:sramecc+:xnack-."
            )
    return tuple(sorted(archs) or choose_archs([], line))
