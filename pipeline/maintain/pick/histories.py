"""Upstream's history, and a place where it meets a line's fork so that neither is written to."""

import os
from pathlib import Path

from pipeline.project.fork_yaml import Line
from pipeline.support.console import say
from pipeline.support.errors import BadInput
from pipeline.support.files import key_of, locked, write_atomically
from pipeline.support.folders import home
from pipeline.support.git import Repository
from pipeline.support.remote import Remote, is_local, locate


def joint_repository(forks: Repository, history: Repository) -> Repository:
    """A repository that borrows the objects of both."""
    joint = Repository.create(home("repos", "picks", f"{key_of(history.git_dir)}.git"))
    folders = [os.fsencode(_git_path(repo, "objects")) + b"\n" for repo in (history, forks)]
    write_atomically(joint.git_dir / "objects/info/alternates", b"".join(folders))
    # Bases are fetched without their parents, which `history` may well have.
    cut_off = [*_shallow(history), *(commit for commit in _shallow(forks) if history.read(commit) is None)]
    write_atomically(joint.git_dir / "shallow", "".join(f"{commit}\n" for commit in cut_off))
    return joint


def upstream_history(line: Line, root: Path, branch: str | None) -> tuple[Repository, str]:
    """The line's git source with its history, and the newest commit of `branch` or of its default branch."""
    if not line.source.git:
        raise BadInput(
            f"A {line.source.kind} source has no history.", "Name a clone of upstream with --repo FOLDER."
        )
    location = locate(line.source.git, root)
    if is_local(location):
        repo = Repository.open(Path(location))
        return repo, repo.resolve(branch or "HEAD")
    shown, ref = location, f"refs/followed/{key_of(branch or 'HEAD')}"
    with locked(home("locks", f"history-{key_of(shown)}"), f"the history of {shown}"):
        repo = Repository.create(home("repos", "history", f"{key_of(shown)}.git"))
        say(f"Fetching the history of {shown}")
        wanted = [f"+{name}:refs/followed/{key_of(name)}" for name in {branch or "HEAD", line.source.ref}]
        next_step = "Check --from and the network, or name a clone of upstream with --repo FOLDER."
        Remote(repo, location, next_step=next_step).fetch_refs(*wanted)
    return repo, repo.resolve(ref)


def _git_path(repo: Repository, name: str) -> Path:
    return Path(repo.text("rev-parse", "--path-format=absolute", "--git-path", name))


def _shallow(repo: Repository) -> list[str]:
    file = _git_path(repo, "shallow")
    return file.read_text().split() if file.exists() else []
