"""Handing a fork to people: as a branch, in a folder, or on a remote."""

import tempfile
from pathlib import Path

from pipeline.fork.series import Fork
from pipeline.fork.source.mirror import is_local, without_credentials
from pipeline.support.errors import BadInput, Conflict, MachineLacks
from pipeline.support.files import key_of
from pipeline.support.git import GitFailed, Repository
from pipeline.support.trees import sync_folder


def branch_of(fork: Fork) -> str:
    return f"fork/{fork.line_name}"


def check_out(fork: Fork, folder: Path) -> None:
    """Write the patched files, submodules included, into a new folder."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not empty.", "Give a new folder, or remove that one.")
    folder = folder.absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".checkout-") as scratch:
        sync_folder(fork.repo, fork.whole_tree(), Path(scratch, "tree"), Path(scratch, "index"))
        Path(scratch, "tree").replace(folder)


def push(fork: Fork, remote: str, project_root: Path, expected: str | None = None) -> str:
    """Replace the remote's branch only if it is absent, holds what we last pushed, or holds `expected`."""
    url, ref, commit = _url_of(remote, project_root), f"refs/heads/{branch_of(fork)}", fork.require_commit()
    shown, memory = without_credentials(url), f"refs/pushed/{key_of(url, ref)}"
    try:
        listing = fork.repo.run("ls-remote", "--", url, ref, user_settings=True).decode()
        there = listing.partition("\t")[0]
        if there and there not in (commit, expected, fork.repo.find(memory)):
            raise Conflict(
                f"{branch_of(fork)} on {shown} is at {there}, which was not pushed from here.",
                f"Keep what it adds with `torchfork pick --into SET`, or drop it with `--lease {there}`.",
            )
        lease = f"--force-with-lease={ref}:{there}"
        fork.repo.run("push", "--quiet", lease, "--", url, f"{commit}:{ref}", user_settings=True)
    except GitFailed as error:
        shallow = "shallow update not allowed" in error.stderr
        raise MachineLacks(
            f"Cannot push to {shown}: {error.stderr}",
            "The base was fetched without its history; push upstream's history there first."
            if shallow
            else "Check the address and your git credentials, then run the same command again.",
        ) from error
    fork.repo.set_ref(memory, commit)
    return shown


def _url_of(remote: str, project_root: Path) -> str:
    """`remote` is a URL, a path, or a remote of the repository that holds the project."""
    if not is_local(remote):
        return remote
    if Path(remote).exists():
        return str(Path(remote).resolve())
    named = Repository.open(project_root).attempt(
        "remote", "get-url", "--push", "--", remote, user_settings=True
    )
    if named.returncode:
        raise BadInput(f"{remote!r} is no git remote, URL or path.", "See `git remote -v`.")
    url = named.stdout.decode().strip()
    return str((project_root / url).resolve()) if is_local(url) else url
