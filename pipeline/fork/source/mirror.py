"""Shallow fetches from git remotes and local checkouts into the shared repository."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput, MachineLacks, unknown_name
from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.folders import home
from pipeline.support.git import GitFailed, Repository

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


def is_local(location: str) -> bool:
    """Git's own rule: a colon before the first slash makes it a URL."""
    return ":" not in location.split("/")[0]


def locate(location: str, relative_to: Path) -> str:
    return str((relative_to / Path(location).expanduser()).resolve()) if is_local(location) else location


def without_credentials(location: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*@", "", location) if urlsplit(location).scheme != "ssh" else location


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
    remote = _Remote(repo, location, chosen_by_user)
    if is_local(location):
        return remote.fetch(Repository.open(Path(location)).resolve(ref))
    remembered = _memory(location, ref)
    if re.fullmatch("[0-9a-f]{40}", ref):
        return remote.fetch(ref)
    try:
        commit, moves = remote.look_up(ref)
    except MachineLacks:
        if commit := repo.find(f"{remembered}/last"):
            warn(f"{remote} cannot be reached; using {ref} as it was last fetched, {commit[:12]}")
            return commit
        raise
    commit = remote.fetch(commit)
    repo.set_ref(f"{remembered}/{'last' if moves else 'fixed'}", commit)
    return commit


class _Remote:
    def __init__(self, repo: Repository, location: str, chosen_by_user: bool) -> None:
        self._repo = repo
        self._location = location
        # As in `git submodule`: an address that came with fetched code may not name local files or programs.
        self._env = {} if chosen_by_user else {"GIT_PROTOCOL_FROM_USER": "0"}

    def __str__(self) -> str:
        return without_credentials(self._location)

    def look_up(self, ref: str) -> tuple[str, bool]:
        """The commit for `ref`, and whether it is a branch's."""
        names = [f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", f"{ref}^{{}}", ref]
        found = self._list([], names)
        for name in names:
            if name in found:
                return found[name], not name.startswith("refs/tags/")
        if _OBJECT_ID.fullmatch(ref):
            return ref, False
        from difflib import get_close_matches

        known = [name.split("/", 2)[2] for name in self._list(["--heads", "--tags", "--refs"], [])]
        raise unknown_name("tag or branch", ref, get_close_matches(ref, known, 8, 0), str(self))

    def fetch(self, commit: str) -> str:
        if has_fetched(self._repo, commit):
            return commit
        say(f"Fetching {commit[:12]} from {self}")
        options = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
        try:
            self._git(*options, "--depth=1", "--", self._location, commit)
        except MachineLacks:
            # An abbreviated id, or a server that hands out only what its refs point at.
            whole = f"refs/history/{key_of(self._location)}"
            refspecs = [f"+refs/{kind}/*:{whole}/{kind}/*" for kind in ("heads", "tags")]
            deepen = ["--unshallow"] if (self._repo.git_dir / "shallow").exists() else []
            self._git(*options, *deepen, "--", self._location, *refspecs)
        if not (found := self._repo.find(commit)):
            raise BadInput(f"{self} has no commit {commit}.", "Correct the id, or push that commit there.")
        self._repo.set_ref(f"refs/upstream/{found}", found)
        return found

    def _list(self, options: list[str], patterns: list[str]) -> dict[str, str]:
        listing = self._git("ls-remote", *options, "--", self._location, *patterns)
        return {name: commit for commit, name in map(str.split, listing.splitlines())}

    def _git(self, *arguments: str) -> str:
        try:
            return self._repo.run(*arguments, env=self._env, user_settings=True).decode(errors="replace")
        except GitFailed as error:
            raise MachineLacks(
                f"Cannot fetch from {self}: {error.stderr}",
                "Check the address, the network and your git credentials; --source takes a local checkout.",
            ) from error
