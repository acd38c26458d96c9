"""The tarballs of a Debian source package, through an apt that leaves the machine's own lists alone."""

import shutil
import tempfile
from pathlib import Path

from pipeline import debian
from pipeline.config.fork import Source
from pipeline.console import say
from pipeline.errors import BadInput, MachineLacks
from pipeline.home import home
from pipeline.process import run
from pipeline.source.download import keep, kept_file


def debian_tarballs(source: Source) -> list[Path]:
    """Upstream's tarball, then Debian's own unless the source leaves it out."""
    wanted = {"--tar-only": source.sha256}
    if not source.upstream_only:
        wanted["--diff-only"] = source.packaging_sha256
    kept = [path for sha256 in wanted.values() if (path := kept_file(sha256))]
    if len(kept) == len(wanted):
        return kept
    if not shutil.which("apt-get"):
        raise MachineLacks(
            "This line's source is a Debian package, and this machine has no apt-get.",
            "Run on Debian or Ubuntu (a container will do), or give a git or tarball source with --source.",
        )
    say(f"Downloading Debian's {source.debian}")
    home("downloads").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home("downloads")) as folder:
        apt = _private_apt(Path(folder), str(source.suite), pinned=all(wanted.values()))
        return [_fetch(apt, Path(folder, part[2:]), source, part, sha256) for part, sha256 in wanted.items()]


def _private_apt(folder: Path, suite: str, pinned: bool) -> list[str]:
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
