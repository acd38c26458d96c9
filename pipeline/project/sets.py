"""`patches/<set>/set.yaml`."""

from pathlib import PurePosixPath
from typing import Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from pipeline.project.document import Section

SourceKind = Literal["git", "tarball", "debian"]

OR = " or "  # between the alternatives of a range; within one, a comma means "and"


def in_range(version: str, specifier: str) -> bool:
    """Whether a torch version is in a range. 2.15.0a0 counts as 2.15.0: it is that release's code."""
    return any(SpecifierSet(part).contains(Version(version).base_version) for part in specifier.split(OR))


def require_range(specifier: str) -> None:
    try:
        parts = [SpecifierSet(part) for part in specifier.split(OR)]
    except InvalidSpecifier:
        parts = []
    if not parts or (len(parts) > 1 and not all(parts)):
        raise ValueError(f"{specifier!r} is not a version range such as '>=2.4,<2.8'")


def is_reason(text: str) -> bool:
    """`disabled: false` must not switch a patch off."""
    return text.lower() not in ("true", "false", "yes", "no", "on", "off")


def require_inner_path(path: str) -> None:
    if not path or PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path!r} must be a relative path that stays inside its folder")


class PatchEntry(Section, frozen=True):
    file: str
    name: str = ""  # entries with one name are variants of one patch, for ranges that do not overlap
    torch: str = ""  # the versions it is for; empty means all
    sources: tuple[SourceKind, ...] = ()  # empty means all
    superseded: str = ""  # the versions in which upstream has the fix, in whatever words
    superseded_by: str = ""  # upstream's commit, where history showed it
    disabled: str = ""  # why it is switched off
    submodule: str = ""
    after_hipify: bool = False
    origin: str = ""  # the commit or pull request it was taken from
    fixes: tuple[str, ...] = ()  # advisories; each counts only with a check

    def __post_init__(self) -> None:
        require_inner_path(self.file)
        require_range(self.torch)
        require_range(self.superseded)
        if not is_reason(self.disabled):
            raise ValueError("disabled takes the reason; to switch the patch on, delete that key")
        if self.submodule:
            require_inner_path(self.submodule)
        if self.submodule and self.after_hipify:
            raise ValueError(
                "the hipified tree has no submodules: drop `submodule`, and use paths from its top"
            )

    @property
    def label(self) -> str:
        return self.name or PurePosixPath(self.file).stem


class PatchSet(Section, frozen=True):
    format: Literal[1]
    version: int
    purpose: str
    patches: tuple[PatchEntry, ...] = ()
    upstream: tuple[str, ...] = ()  # pull requests
    category: str = "other"  # its heading in release notes
    needed_to_build: bool = False
