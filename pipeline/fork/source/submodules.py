"""A commit's submodules: their pins, and where each can be fetched."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path

from pipeline.fork.source.mirror import fetch_commit, has_fetched, writing_mirror
from pipeline.support.errors import BadInput
from pipeline.support.git import Repository
from pipeline.support.remote import is_local


@dataclass(frozen=True)
class Module:
    """The top repository, or a submodule at any depth."""

    path: str  # from the top; empty for the top itself
    commit: str
    url: str
    checkout: Path | None = None  # a local checkout of it, which may save a download

    @classmethod
    def top(cls, commit: str, location: str) -> "Module":
        return cls("", commit, location, Path(location) if location and is_local(location) else None)


def submodules_of(repo: Repository, parent: Module) -> list[Module]:
    listing = repo.text("ls-tree", "-r", "-d", "-z", parent.commit)  # -d lists folders and pins, no files
    entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry.startswith("160000"))
    pins = {path: details.split()[2] for details, path in entries}
    if not pins:
        return []
    urls, parent_url = _declared_urls(repo, parent.commit), _address_of(parent)
    return [
        Module(
            posixpath.join(parent.path, path),
            commit,
            _absolute(urls.get(path, ""), parent_url),
            parent.checkout / path
            if parent.checkout and (parent.checkout / path / ".git").exists()
            else None,
        )
        for path, commit in pins.items()
    ]


def fetch_submodule(repo: Repository, module: Module, top_location: str) -> None:
    if has_fetched(repo, module.commit):
        return
    with writing_mirror(repo):
        if module.checkout and Repository.open(module.checkout).find(module.commit):
            fetch_commit(repo, str(module.checkout), module.commit)
        elif module.url:
            on_this_machine = top_location.startswith(("/", "file:"))
            fetch_commit(repo, module.url, module.commit, chosen_by_user=on_this_machine)
        else:
            raise BadInput(f".gitmodules gives no address for {module.path}.", "Add one with a patch.")


def _address_of(module: Module) -> str:
    """What its submodules' relative addresses start from. For a local source, that is its own origin."""
    if module.path or not module.checkout:
        return module.url
    origin = Repository.open(module.checkout).attempt("config", "remote.origin.url").stdout
    return os.fsdecode(origin).strip() or module.url


def _declared_urls(repo: Repository, commit: str) -> dict[str, str]:
    listing = repo.attempt("config", "-z", f"--blob={commit}:.gitmodules", "--list").stdout
    settings = dict(entry.partition("\n")[::2] for entry in os.fsdecode(listing).split("\0"))
    return {
        path.rstrip("/"): settings.get(key.removesuffix("path") + "url", "")
        for key, path in settings.items()
        if key.endswith(".path")
    }


def _absolute(url: str, parent_url: str) -> str:
    """Git reads `../x` as if the parent's address were a folder, also in `host:path` form."""
    if not url.startswith(("./", "../")):
        return url
    base, separator = parent_url.rstrip("/"), "/"
    while url.startswith(("./", "../")):
        step, url = url.split("/", 1)
        if step == "..":
            cut = max(base.rfind("/"), base.rfind(":"))
            base, separator = base[:cut], base[cut : cut + 1]
    return base + separator + url
