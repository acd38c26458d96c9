"""Which versions of Debian's packages a toolchain takes."""

import re
from collections.abc import Callable, Iterable, Sequence
from email import message_from_string

from packaging.version import Version

from pipeline.project.fork_yaml import Package
from pipeline.support.console import warn
from pipeline.support.errors import MachineLacks
from pipeline.support.versions import dotted_number, major_minor

HIP_RUNTIME = re.compile(r"libamdhip64-\d+")
ROCM_SUITES = ("testing", "sid", "experimental")  # a new ROCm moves through these, from last to first


def rocm_version_of(packages: Iterable[tuple[str, str]]) -> str:
    """Of names and versions. MPI's packages may pull in an older HIP runtime beside the one we ask for."""
    runtimes = (dotted_number(version) for name, version in packages if HIP_RUNTIME.fullmatch(name))
    return max(filter(None, runtimes), key=Version, default="")


def simulated_packages(simulation: str) -> list[tuple[str, str]]:
    """The names and versions that `apt-get --simulate install` would install."""
    return re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", simulation, re.MULTILINE)


def require_rocm_version(packages: Iterable[tuple[str, str]], wanted: str) -> None:
    """Refuse, before the download, an installation that would bring another ROCm."""
    coming = rocm_version_of(packages)
    if coming and wanted and major_minor(coming) != wanted:
        raise MachineLacks(
            f"This toolchain needs ROCm {wanted}, but the Debian mirror now has {coming}.",
            f"Set TORCHFORK_DEBIAN_MIRROR to a snapshot of Debian from when it had {wanted}, "
            "or add a toolchain for the new version to fork.yaml.",
        )


def offered_packages(listing: str) -> list[Package]:
    """From what `apt-cache show` prints, which has each package's newest version first."""
    records = map(message_from_string, re.findall(r"(?ms)^Package: .*?(?:\n\n|\Z)", listing))
    return [Package(each["Package"], each["Version"], each["SHA256"]) for each in records if each["SHA256"]]


def match_lock(locked: Package, offered: Sequence[Package], is_later: Callable[[str, str], bool]) -> Package:
    """The locked file, else a later rebuild of the same upstream version."""
    candidates = [each for each in offered if each.name == locked.name]
    if locked in candidates:
        return locked
    if any(each.version == locked.version for each in candidates):
        raise MachineLacks(
            f"The mirror's {locked.name} {locked.version} does not have the sha256 that the lock states.",
            "Set TORCHFORK_DEBIAN_MIRROR to a mirror that you trust, or correct the lock.",
        )
    for each in candidates:
        same_upstream = dotted_number(each.version) == dotted_number(locked.version)
        if same_upstream and is_later(each.version, locked.version):
            warn(f"the mirror no longer has {locked.name} {locked.version}; using its rebuild {each.version}")
            return each
    versions = ", ".join(dict.fromkeys(each.version for each in candidates)) or "no version"
    raise MachineLacks(
        f"The lock has {locked.name} {locked.version}, but the Debian mirror has {versions} of it, "
        "and the snapshot archive did not give it.",
        "Check the network, or update the lock with `torchfork lock`.",
    )
