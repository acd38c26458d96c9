"""The tarballs of a Debian source package, from the mirror or else from the snapshot archive."""

import re
import tempfile
from pathlib import Path

from pipeline.project.fork_yaml import Source
from pipeline.support import debian
from pipeline.support.console import say, warn
from pipeline.support.download import keep, kept_file
from pipeline.support.errors import BadInput, MachineLacks
from pipeline.support.folders import home
from pipeline.support.offline import require_online
from pipeline.support.process import run
from pipeline.support.snapshots import ASK_APT, Snapshots
from pipeline.toolchain.debian_root import bare_root

_UPSTREAM, _PACKAGING = "--tar-only", "--diff-only"
_NAMES_THE_SNAPSHOTS = "trixie"  # the first Debian whose apt does


def debian_tarballs(source: Source) -> list[Path]:
    """Upstream's tarball, then Debian's own unless the source leaves it out."""
    wanted = {_UPSTREAM: source.sha256}
    if not source.upstream_only:
        wanted[_PACKAGING] = source.packaging_sha256
    kept = [path for sha256 in wanted.values() if (path := kept_file(sha256))]
    if len(kept) == len(wanted):
        return kept
    require_online(source.debian)
    say(f"Downloading Debian's {source.debian}")
    home("downloads").mkdir(parents=True, exist_ok=True)
    debian.require_apt()
    mirror, pinned = debian.find_mirror(), all(wanted.values())
    try:
        with tempfile.TemporaryDirectory(dir=home("downloads")) as folder:
            # Hashes in fork.yaml vouch for the files, so a keyring that predates the suite will do.
            apt = ["apt-get", *debian.private_apt(Path(folder), "deb-src", mirror, str(source.suite), pinned)]
            return [_fetch(apt, Path(folder, part[2:]), source, part, each) for part, each in wanted.items()]
    except (BadInput, MachineLacks):
        if pinned and len(found := _from_snapshots(source, wanted)) == len(wanted):
            return found
        raise


def debian_versions(source: Source) -> list[str]:
    """The versions of the source's package that its suite has now."""
    with tempfile.TemporaryDirectory() as folder:
        # Only numbers are read here; a download is still checked against the keyring or a hash.
        options = debian.private_apt(Path(folder), "deb-src", debian.find_mirror(), str(source.suite), True)
        package = source.debian.partition("=")[0]
        listing = run(["apt-cache", *options, "showsrc", "--only-source", package], check=False)
    return re.findall(r"^Version: (\S+)$", listing.output, re.MULTILINE)


def _from_snapshots(source: Source, wanted: dict[str, str | None]) -> list[Path]:
    name, version = source.debian.split("=")
    try:
        snapshots = Snapshots.find(
            lambda: run(ASK_APT).output or bare_root(_NAMES_THE_SNAPSHOTS).ask(*ASK_APT)
        )
        found = [
            kept_file(sha256) or snapshots.source_tarball(name, version, part == _PACKAGING, str(sha256))
            for part, sha256 in wanted.items()
        ]
    except MachineLacks as error:
        warn(f"the snapshot archive could not be asked: {error.problem}")
        return []
    return list(filter(None, found))


def _fetch(apt: list[str], folder: Path, source: Source, part: str, sha256: str | None) -> Path:
    folder.mkdir()
    command = [*apt, "source", "--download-only", "--only-source", part, source.debian]
    if run([*command, "--print-uris"], cwd=folder, check=False).code:
        raise BadInput(
            f"Debian {source.suite} has no source package {source.debian}.",
            "Correct the version or the suite. With its hashes stated, it is looked for among the snapshots.",
        )
    debian.require_fetched(run(command, cwd=folder, check=False), source.debian)
    match [file for file in folder.iterdir() if ".tar." in file.name and file.suffix != ".asc"]:
        case [tarball]:
            return keep(tarball, sha256, tarball.name)
    raise BadInput(
        f"{source.debian} is not one upstream tarball with one of Debian's.",
        "Unpack it with dpkg-source, and give the result as a git or tarball source.",
    )
