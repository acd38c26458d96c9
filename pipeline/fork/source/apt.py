"""The tarballs of a Debian source package, through an apt that leaves the machine's own lists alone."""

import re
import tempfile
from pathlib import Path

from pipeline.fork.source.download import keep, kept_file
from pipeline.project.fork_yaml import Source
from pipeline.support import debian
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.folders import home
from pipeline.support.process import run


def debian_tarballs(source: Source) -> list[Path]:
    """Upstream's tarball, then Debian's own unless the source leaves it out."""
    wanted = {"--tar-only": source.sha256}
    if not source.upstream_only:
        wanted["--diff-only"] = source.packaging_sha256
    kept = [path for sha256 in wanted.values() if (path := kept_file(sha256))]
    if len(kept) == len(wanted):
        return kept
    say(f"Downloading Debian's {source.debian}")
    home("downloads").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home("downloads")) as folder:
        apt = _private_apt(Path(folder), str(source.suite), pinned=all(wanted.values()))
        return [_fetch(apt, Path(folder, part[2:]), source, part, sha256) for part, sha256 in wanted.items()]


def debian_versions(source: Source) -> list[str]:
    """The versions of the source's package that its suite has now."""
    with tempfile.TemporaryDirectory() as folder:
        # Only numbers are read here; a download is still checked against the keyring or a hash.
        _, *options = _private_apt(Path(folder), str(source.suite), pinned=True)
        package = source.debian.partition("=")[0]
        listing = run(["apt-cache", *options, "showsrc", "--only-source", package], check=False)
    return re.findall(r"^Version: (\S+)$", listing.output, re.MULTILINE)


def _private_apt(folder: Path, suite: str, pinned: bool) -> list[str]:
    debian.require_apt()
    # Hashes in fork.yaml vouch for the files, so a machine whose keyring predates the suite works too.
    trust = "trusted=yes" if pinned else f"signed-by={debian.KEYRING}"
    (folder / "sources.list").write_text(f"deb-src [{trust}] {debian.find_mirror()} {suite} main\n")
    (folder / "lists/partial").mkdir(parents=True)
    options = [
        *debian.APT_OPTIONS,
        f"Dir::Etc::SourceList={folder / 'sources.list'}",
        "Dir::Etc::SourceParts=/nonexistent",
        f"Dir::State::Lists={folder / 'lists'}",
        f"Dir::Cache={folder}",
        "APT::Sandbox::User=root",
    ]
    apt = ["apt-get", "--quiet", *(f"-o{option}" for option in options)]
    debian.require_fetched(
        run([*apt, "update", "--error-on=any"], check=False), f"the source list of {suite}"
    )
    return apt


def _fetch(apt: list[str], folder: Path, source: Source, part: str, sha256: str | None) -> Path:
    folder.mkdir()
    command = [*apt, "source", "--download-only", "--only-source", part, source.debian]
    if run([*command, "--print-uris"], cwd=folder, check=False).code:
        raise BadInput(
            f"Debian {source.suite} has no source package {source.debian}.",
            "Correct the version or the suite, or set TORCHFORK_DEBIAN_MIRROR to a snapshot that has it.",
        )
    debian.require_fetched(run(command, cwd=folder, check=False), source.debian)
    match [file for file in folder.iterdir() if ".tar." in file.name and file.suffix != ".asc"]:
        case [tarball]:
            return keep(tarball, sha256, tarball.name)
    raise BadInput(
        f"{source.debian} is not one upstream tarball with one of Debian's.",
        "Unpack it with dpkg-source, and give the result as a git or tarball source.",
    )
