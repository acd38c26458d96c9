"""The user's side of a repository: who they are, and the one branch they ask us to move."""

import os
import re
import time
from pathlib import Path

from pipeline.support.errors import BadInput
from pipeline.support.git import TOOL_IDENTITY, Identity, Repository


def user_identity(repo: Repository) -> Identity:
    """The committer that git would use now, or torchfork's name where the user has set none."""
    done = repo.attempt("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", user_settings=True)
    if found := re.fullmatch(r"(.+?) <(.*)> (\d+ [+-]\d+)\n", os.fsdecode(done.stdout)):
        return Identity(*found.groups())
    return Identity(TOOL_IDENTITY.name, TOOL_IDENTITY.email, f"{int(time.time())} +0000")


def check_branch(repo: Repository, branch: str) -> None:
    """Refuse a name that git would, and a branch that a work tree is using."""
    ref = f"refs/heads/{branch}"
    if (
        branch.startswith("-")
        or branch == "HEAD"
        or "\0" in branch
        or repo.attempt("check-ref-format", ref).returncode
    ):
        raise BadInput(f"{branch!r} cannot be the name of a branch.", "See `git help check-ref-format`.")
    if ref in _branches_in_use(repo):
        raise BadInput(
            f"The branch {branch} is checked out, and torchfork does not touch your work tree.",
            "Name another branch, then run `git merge --ff-only` with it.",
        )


def move_branch(repo: Repository, branch: str, commit: str, *, force: bool = False) -> None:
    """Point `branch` at `commit`. Without `force`, only if that loses none of the branch's work."""
    check_branch(repo, branch)
    ref = f"refs/heads/{branch}"
    old = repo.find(ref)
    if old and not force and repo.attempt("merge-base", "--is-ancestor", old, commit).returncode:
        if _history(repo, commit, old) == _history(repo, old, commit):
            return  # a repeated run, which differs only in when it was committed
        raise BadInput(
            f"The branch {branch} has commits that the result, {commit}, lacks.",
            f"Name another branch, or drop them with `git branch --force {branch} {commit[:12]}`.",
        )
    done = repo.attempt("update-ref", "--no-deref", "-m", "torchfork", ref, commit, old or "")
    if done.returncode:
        problem = done.stderr.decode(errors="replace").strip()
        raise BadInput(
            f"The branch {branch} could not be moved to {commit}: {problem}", "Name another branch."
        )


def _history(repo: Repository, excluded: str, tip: str) -> bytes:
    return repo.run("rev-list", "--no-commit-header", "--format=%T %an %ae %ad%n%B", f"{excluded}..{tip}")


def _branches_in_use(repo: Repository) -> set[str]:
    fields = os.fsdecode(repo.run("worktree", "list", "--porcelain", "-z")).split("\0")
    refs = {field.removeprefix("branch ") for field in fields if field.startswith("branch ")}
    # During a rebase HEAD is detached, but git will write the branch at the end.
    common = Path(repo.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
    for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
        refs.update(os.fsdecode(path.read_bytes()).strip() for path in common.glob(pattern))
    return refs
