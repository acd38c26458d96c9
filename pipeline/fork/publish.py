"""Handing a fork to people: as a branch, in a folder, or on a remote."""

import tempfile
from pathlib import Path

from pipeline.support.errors import BadInput, Conflict
from pipeline.support.files import key_of
from pipeline.support.git import Repository
from pipeline.support.remote import Remote, is_local, locate
from pipeline.support.trees import sync_folder


def check_out(repo: Repository, commit: str, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not empty.", "Give a new folder, or remove that one.")
    folder = folder.absolute()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".checkout-") as scratch:
        sync_folder(repo, commit, Path(scratch, "tree"), Path(scratch, "index"))
        Path(scratch, "tree").replace(folder)


def push(
    repo: Repository, commit: str, branch: str, remote: str, project_root: Path, expected: str | None = None
) -> str:
    """Replace the remote's branch only if it is absent, holds what we last pushed, or holds `expected`."""
    url, ref = _url_of(remote, project_root), f"refs/heads/{branch}"
    target, memory = Remote(repo, url), f"refs/pushed/{key_of(url, ref)}"
    there = target.refs(ref).get(ref)
    if there and there not in (commit, expected, repo.find(memory)):
        raise Conflict(
            f"{branch} on {target} is at {there}, which was not pushed from here.",
            f"Keep what it adds with `torchfork pick --into SET`, or drop it with `--lease {there}`.",
        )
    target.push(commit, ref, replacing=there)
    repo.set_ref(memory, commit)
    return str(target)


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
    return locate(named.stdout.decode().strip(), project_root)
