"""What Debian sources and Debian toolchains share: the mirror, and the host programs that reach it."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from pipeline.support.console import say
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.offline import offline_folder, require_online
from pipeline.support.process import Finished, run

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_PACKAGE_OF = {"bwrap": "bubblewrap"}

# Snapshots are old by design. Signatures are still checked.
APT_OPTIONS = ("Acquire::Check-Valid-Until=false", "Acquire::Retries=3", "Acquire::Languages=none")


def find_mirror(configured: str = "") -> str:
    """The setting, else the mirror this machine uses, else mmdebstrap's default."""
    mirror = os.environ.get("TORCHFORK_DEBIAN_MIRROR") or configured or _machine_mirror() or _default_mirror()
    if not re.fullmatch(r"(https?|file):\S+", mirror):
        raise BadInput(f"{mirror!r} is not a Debian mirror's address.", "Give an http, https or file URL.")
    return mirror


def require_apt() -> None:
    if not shutil.which("apt-get"):
        raise MachineLacks(
            "Debian's packages are fetched with apt-get, which this machine lacks.",
            "Run on Debian or Ubuntu (a container will do), or give a git or tarball source with --source.",
        )


def private_apt(folder: Path, kind: str, mirror: str, suite: str, trusted: bool) -> list[str]:
    """The options for an apt that has one suite's lists in `folder`, and leaves the machine's own alone."""
    require_online(f"Debian's list for {suite}")
    require_apt()
    trust = "trusted=yes" if trusted else f"signed-by={KEYRING}"
    (folder / "sources.list").write_text(f"{kind} [{trust}] {mirror} {suite} main\n")
    (folder / "lists/partial").mkdir(parents=True)
    settings = [
        *APT_OPTIONS,
        f"Dir::Etc::SourceList={folder / 'sources.list'}",
        "Dir::Etc::SourceParts=/nonexistent",
        f"Dir::State::Lists={folder / 'lists'}",
        "Dir::State::status=/dev/null",
        f"Dir::Cache={folder}",
        "APT::Sandbox::User=root",
    ]
    options = ["--quiet", *(f"-o{setting}" for setting in settings)]
    english = {**os.environ, "LC_ALL": "C"}
    updated = run(["apt-get", *options, "update", "--error-on=any"], env=english, check=False)
    require_fetched(updated, f"the list of {suite}")
    return options


def installable_packages(*programs: str) -> list[str]:
    """The packages that `programs` still need. Where we may not install them, says how to."""
    packages = [_PACKAGE_OF.get(program, program) for program in programs if not shutil.which(program)]
    if "mmdebstrap" in programs:
        if not KEYRING.exists():
            packages.append("debian-archive-keyring")
        if os.geteuid() and not shutil.which("newuidmap"):
            packages.append("uidmap")
    problem = f"This machine lacks {', '.join(packages)}."
    if packages and not shutil.which("apt-get"):
        raise MachineLacks(problem, "Install that with your package manager, or use `--toolchain host`.")
    if packages and os.geteuid():
        raise MachineLacks(problem, f"Run: sudo apt-get install {' '.join(packages)}")
    return packages


def require_programs(*programs: str) -> None:
    if not (packages := installable_packages(*programs)):
        return
    if offline_folder():
        raise MachineLacks(f"This machine lacks {', '.join(packages)}, and is offline.", "Install that.")
    say(f"Installing {', '.join(packages)}")
    quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    run(["apt-get", "update"], check=False)  # one dead third-party source must not stop us
    installed = run(
        ["apt-get", "install", "-y", "--no-install-recommends", *packages], env=quiet, check=False
    )
    require_fetched(installed, ", ".join(packages))


def require_fetched(finished: Finished, what: str) -> None:
    if finished.code:
        raise MachineLacks(
            f"apt could not get {what}:\n{finished.tail}",
            "Check the network, or set TORCHFORK_DEBIAN_MIRROR to another mirror or to a snapshot of one. "
            "What was downloaded is kept.",
        )


def _machine_mirror() -> str:
    if not shutil.which("apt-get"):
        return ""
    listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    addresses = run(listing, check=False).output.split()
    return next((address for address in addresses if re.match("(https?|file):", address)), "")


def _default_mirror() -> str:
    """mmdebstrap has no option that prints its default, but it writes it into every root it prepares."""
    require_programs("mmdebstrap")
    with tempfile.TemporaryDirectory() as root:
        show_and_stop = '--setup-hook=cat "$1"/etc/apt/sources.list; exit 1'
        options = ["--mode=chrootless", "--skip=check/chrootless", "--variant=custom", show_and_stop]
        printed = run(["mmdebstrap", *options, "unstable", root], check=False).output
    if found := re.search(r"^deb (?:\[.*?\] )?(\S+) unstable", printed, re.MULTILINE):
        return found[1]
    raise MachineLacks("No Debian mirror is known on this machine.", "Set TORCHFORK_DEBIAN_MIRROR to one.")
