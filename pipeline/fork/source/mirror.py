"""Shallow fetches from git remotes and local checkouts into the shared repository."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput, MachineLacks, unknown_name
from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.offline import require_online
from pipeline.support.remote import Remote, is_local

_OBJECT_ID = re.compile(r"[0-9a-f]{7,40}")
# Outranks the tree's own .gitattributes, so that a checkout holds exactly the committed bytes.
_NO_CONVERSION = "* -text -eol -ident -filter -working-tree-encoding\n"


def shared_repository() -> Repository:
    path = home("repos", "forks.git")
    if not (path / "info/attributes").exists():
        with locked(home("locks", "create-repository"), str(path)):
            Repository.create(path)
            write_atomically(path / "info/attributes", _NO_CONVERSION)
    return Repository(path)


@contextmanager
def writing_mirror(repo: Repository) -> Iterator[None]:
    with locked(home("locks", "fetch"), "the source mirror"):
        (repo.git_dir / "shallow.lock").unlink(missing_ok=True)  # only a killed fetch can have left it
        yield


def has_fetched(repo: Repository, commit: str) -> bool:
    """A ref, unlike the object alone, shows that the fetch ran to its end."""
    return repo.find(f"refs/upstream/{commit}") is not None


def fetched_for_good(repo: Repository, location: str, ref: str) -> str | None:
    """The commit, where `ref` is a full id or a remote's tag that has been fetched."""
    return ref if len(ref) == 40 and has_fetched(repo, ref) else repo.find(f"{_memory(location, ref)}/fixed")


def _memory(location: str, ref: str) -> str:
    return f"refs/sources/{key_of(location, ref)}"


def fetch_commit(repo: Repository, location: str, ref: str, chosen_by_user: bool = True) -> str:
    """The commit that `ref` names at `location`. A tag or commit is fetched once; a branch is followed."""
    if commit := fetched_for_good(repo, location, ref):
        return commit
    # As in `git submodule`: an address that came with fetched code may not name local files or programs.
    env = {} if chosen_by_user else {"GIT_PROTOCOL_FROM_USER": "0"}
    remote = Remote(
        repo,
        location,
        env,
        "Check the address, the network and your git credentials; --source takes a local checkout.",
    )
    if is_local(location):
        return _fetch(remote, Repository.open(Path(location)).resolve(ref))
    remembered = _memory(location, ref)
    if re.fullmatch("[0-9a-f]{40}", ref):
        return _fetch(remote, ref)
    try:
        commit, moves = _look_up(remote, ref)
    except MachineLacks:
        if commit := repo.find(f"{remembered}/last"):
            warn(f"{remote} cannot be reached; using {ref} as it was last fetched, {commit[:12]}")
            return commit
        raise
    commit = _fetch(remote, commit)
    repo.set_ref(f"{remembered}/{'last' if moves else 'fixed'}", commit)
    return commit


def _look_up(remote: Remote, ref: str) -> tuple[str, bool]:
    """The commit for `ref`, and whether it is a branch's."""
    require_online(f"{ref} of {remote}")
    names = [f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", f"{ref}^{{}}", ref]
    found = remote.refs(*names)
    for name in names:
        if name in found:
            return found[name], not name.startswith("refs/tags/")
    if _OBJECT_ID.fullmatch(ref):
        return ref, False
    known = [name.split("/", 2)[2] for name in remote.refs(heads=True, tags=True, refs=True)]
    raise unknown_name("tag or branch", ref, get_close_matches(ref, known, 8, 0), str(remote))


def _fetch(remote: Remote, commit: str) -> str:
    repo = remote.repo
    if has_fetched(repo, commit):
        return commit
    if not is_local(remote.name):
        require_online(f"{commit[:12]} of {remote}")
    say(f"Fetching {commit[:12]} from {remote}")
    try:
        remote.fetch_refs(commit, depth=1)
    except MachineLacks:
        # An abbreviated id, or a server that hands out only what its refs point at.
        whole = f"refs/history/{key_of(remote.name)}"
        refspecs = [f"+refs/{kind}/*:{whole}/{kind}/*" for kind in ("heads", "tags")]
        remote.fetch_refs(*refspecs, unshallow=(repo.git_dir / "shallow").exists())
    if not (found := repo.find(commit)):
        raise BadInput(f"{remote} has no commit {commit}.", "Correct the id, or push that commit there.")
    repo.set_ref(f"refs/upstream/{found}", found)
    return found
