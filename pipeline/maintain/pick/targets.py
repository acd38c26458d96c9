"""From what follows --onto to a commit. A target must exist, and a version matches only itself."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass

from pipeline.support.errors import BadInput
from pipeline.support.git import Repository
from pipeline.support.remote import Remote


@dataclass(frozen=True)
class PickBranch:
    name: str
    commit: str


def local_target(repo: Repository, text: str, remote: str) -> PickBranch:
    """Any revision; else a branch that so far only `remote` has; else a version's branch."""
    if commit := repo.find(text):
        return PickBranch(text, commit)
    branches = _branches(repo, f"refs/remotes/{remote}/") | _branches(repo, "refs/heads/")
    name = choose_branch(text, branches, "The repository")
    return PickBranch(name, branches[name])


def remote_target(remote: Remote, text: str) -> PickBranch:
    """The branch as the remote has it now, so that no unpushed local commit is published with the pick."""
    if text not in remote.branches:
        text = text.removeprefix("refs/heads/").removeprefix(f"{remote.name}/")
    name = choose_branch(text, remote.branches, f"The remote {remote.name}")
    return PickBranch(name, remote.fetch_branch(name))


def choose_branch(text: str, branches: Collection[str], where: str) -> str:
    if text in branches:
        return text
    wanted = _version(text)
    releases = {name: _version(re.sub(r"^(releases?|maintenance|stable)[/-]", "", name)) for name in branches}
    matches = sorted(name for name, version in releases.items() if wanted and version == wanted)
    if len(matches) > 1:
        raise BadInput(f"{text!r} could mean {' or '.join(matches)}.", "Give the branch's full name.")
    if not matches:
        nearest = difflib.get_close_matches(text, list(branches), n=3, cutoff=0.4)
        hint = f"The nearest names are: {', '.join(nearest)}." if nearest else "Check the name, or fetch it."
        raise BadInput(f"{where} has no branch {text!r}.", hint)
    return matches[0]


def _version(text: str) -> tuple[int, ...] | None:
    found = re.fullmatch(r"v?([0-9]+(?:\.[0-9]+)+)(?:\.x)?", text)
    return tuple(map(int, found[1].split("."))) if found else None


def _branches(repo: Repository, prefix: str) -> dict[str, str]:
    lines = repo.text("for-each-ref", "--format=%(objectname) %(refname)", "--", prefix).split("\n")
    entries = (line.split(" ", 1) for line in lines if line)
    return {ref.removeprefix(prefix): commit for commit, ref in entries if ref != f"{prefix}HEAD"}
