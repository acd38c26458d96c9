"""The tag of a release: the fork's commit, or its files where the remote cannot take that commit."""

from pathlib import Path

from pipeline.fork.source import shared_repository
from pipeline.github.client import git_credentials
from pipeline.project.loading import Project
from pipeline.release.recreate import request_from_wheel
from pipeline.support.console import say, warn
from pipeline.support.errors import BadInput, TorchforkError
from pipeline.support.files import locked
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.remote import SHALLOW, Remote, locate
from pipeline.support.trees import scratch_index
from pipeline.wheel.provenance import Provenance

_WORKFLOWS = ".github/workflows"
_NEXT_STEP = "Check your git credentials. The index is complete, and the same command goes on."


def push_tag(project: Project, url: str, tag: str, stated: Provenance, wheel: Path) -> None:
    repo, ref = shared_repository(), f"refs/tags/{tag}"
    remote = Remote(repo, url, git_credentials(), _NEXT_STEP)
    there = remote.refs(ref).get(ref)
    if there == stated.commit:
        return
    if not repo.find(stated.commit):
        request_from_wheel(project, wheel)
    if there and there != _snapshot(repo, stated.commit):
        raise BadInput(
            f"The tag {tag} of {remote} is {there[:12]}, but the wheel is of {stated.commit[:12]}.",
            "A tag is never moved; raise the line's revision.",
        )
    if there:
        return
    say(f"Pushing the tag {tag}")
    try:
        _push_commit(project, remote, ref, stated)
    except TorchforkError as refusal:
        # GitHub's own token for a workflow may not bring in workflows, and PyTorch has many.
        if SHALLOW not in refusal.problem and _WORKFLOWS not in refusal.problem:
            raise
        warn(f"{refusal.problem}\nThe tag gets the fork's files, without their history and {_WORKFLOWS}.")
        remote.push(_snapshot(repo, stated.commit), ref, replacing=None)


def _push_commit(project: Project, remote: Remote, ref: str, stated: Provenance) -> None:
    try:
        remote.push(stated.commit, ref, replacing=None)
    except TorchforkError as refusal:
        if SHALLOW not in refusal.problem or not stated.source or not stated.source.git:
            raise
        with locked(home("locks", "history"), "upstream's history"):
            whole = _with_history(remote.repo, locate(stated.source.git, project.root), stated)
            Remote(whole, remote.name, remote.env, _NEXT_STEP).push(stated.commit, ref, replacing=None)


def _with_history(shallow: Repository, location: str, stated: Provenance) -> Repository:
    """In a repository of its own, so that the bases stay as shallow as they are on other machines."""
    repo = Repository.create(home("repos", "releases.git"))
    upstream = Remote(repo, location)
    say(f"Fetching the history of {stated.base[:12]} from {upstream}, which the remote lacks")
    upstream.fetch_refs(f"+{stated.base}:refs/bases/{stated.base}")
    if not repo.find(f"refs/bases/{stated.base}"):  # the source is a shallow clone itself
        return shallow
    commits = shallow.run(
        "pack-objects", "--revs", "--stdout", stdin=f"{stated.commit}\n^{stated.base}\n".encode()
    )
    repo.run("unpack-objects", stdin=commits)
    return repo


def _snapshot(repo: Repository, commit: str) -> str:
    with scratch_index(repo, commit) as index:
        index.remove(_WORKFLOWS)
        return repo.commit_tree(index.tree(), [], f"The files of fork commit {commit}, without {_WORKFLOWS}")
