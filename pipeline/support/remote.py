"""A git remote. Every listing, fetch and push goes through here, with the user's credentials and proxies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.support.errors import BadInput, MachineLacks, TorchforkError, unknown_name
from pipeline.support.git import Repository, Runner
from pipeline.support.privacy import without_secrets
from pipeline.support.process import DISK_FULL, disk_full

SHALLOW = "shallow update not allowed"  # how a remote refuses commits whose history it lacks
_TRY_AGAIN = "Check the address, the network and your git credentials, then run the same command again."
_OBJECTS_ONLY = {"quiet": True, "no_tags": True, "no_write_fetch_head": True, "no_recurse_submodules": True}


def is_local(location: str) -> bool:
    """Git's own rule: a colon before the first slash makes it a URL."""
    return ":" not in location.split("/")[0]


def locate(location: str, relative_to: Path) -> str:
    return str((relative_to / Path(location).expanduser()).resolve()) if is_local(location) else location


def remote_urls(repo: Repository) -> dict[str, str]:
    return {remote.name: remote.url for remote in repo.api.remotes if remote.config_reader.has_option("url")}


@dataclass(frozen=True)
class Remote:
    repo: Repository
    name: str  # one of the repository's remotes, a URL or a path
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # may hold credentials
    next_step: str = _TRY_AGAIN
    refusal: type[TorchforkError] = MachineLacks  # for a push that the remote turns down

    @classmethod
    def named(cls, repo: Repository, name: str, env: Mapping[str, str] | None = None) -> "Remote":
        if name not in (known := remote_urls(repo)):
            raise unknown_name("remote", name, known, str(repo.git_dir))
        return cls(repo, name, env or {}, refusal=BadInput)

    def __str__(self) -> str:
        return without_secrets(self.name)

    def refs(self, *patterns: str, **options: Any) -> dict[str, str]:
        """Each ref's full name and its commit."""
        listing = self._call("ls_remote", "Cannot fetch from", patterns, options)
        return {
            ref: commit for commit, _, ref in (line.partition("\t") for line in listing.split("\n") if line)
        }

    @cached_property
    def branches(self) -> dict[str, str]:
        """Each branch and its commit, as of the first call."""
        return {ref.removeprefix("refs/heads/"): commit for ref, commit in self.refs(heads=True).items()}

    def forget_branches(self) -> None:
        vars(self).pop("branches", None)

    def fetch_refs(self, *refspecs: str, **options: Any) -> None:
        """No ref moves but those that `refspecs` name."""
        self._call("fetch", "Cannot fetch from", refspecs, {**_OBJECTS_ONLY, "refmap": "", **options})

    def fetch_branch(self, branch: str) -> str:
        if branch not in self.branches:
            raise BadInput(f"{self} has no branch {branch!r}.", "Check its name.")
        return self.fetch(self.branches[branch], f"refs/heads/{branch}")

    def fetch(self, commit: str, ref: str = "") -> str:
        """Make sure that `commit` is here. Older servers only serve it through a `ref` that holds it."""
        if not self.repo.find(commit):
            self.fetch_refs(ref or commit)
        return self.repo.resolve(commit)

    def deepen(self, branch: str) -> None:
        """Give a shallow clone its history."""
        if self.repo.text("rev-parse", "--is-shallow-repository") == "true":
            self.fetch_refs(f"refs/heads/{branch}", unshallow=True)

    def push(self, commit: str, ref: str, replacing: str | None) -> None:
        """Set `ref` to `commit`, provided that it is still at `replacing`, or absent for None."""
        options = {"porcelain": True, "no_follow_tags": True, "no_signed": True, "recurse_submodules": "no"}
        lease = {"force_with_lease": f"{ref}:{replacing or ''}"}
        self._call("push", "Cannot push to", (f"{commit}:{ref}",), options | lease)
        self.forget_branches()

    def _call(self, command: str, failure: str, words: tuple[str, ...], options: Mapping[str, Any]) -> str:
        git_dir = self.repo.git_dir
        # A remote's address may be a path relative to the top of the clone.
        git = Runner(git_dir.parent if git_dir.name == ".git" else git_dir)
        git.user_settings = True
        code, output, errors = getattr(git(git_dir=str(git_dir)), command)(
            "--", self.name, *words, env=self.env, with_extended_output=True, with_exceptions=False, **options
        )
        if code:
            raise self._explain(failure, output, errors.strip())
        return str(output)

    def _explain(self, failure: str, output: str, errors: str) -> TorchforkError:
        if DISK_FULL in errors:
            return disk_full()
        rejected = re.search(r"^!\t.*:(?:refs/heads/)?(.*)\t(.*)$", output, re.MULTILINE)
        if not rejected:
            return MachineLacks(f"{failure} {self}: {errors}", self.next_step)
        return self.refusal(
            f"{self} refused {rejected[1]}: {rejected[2]}\n{errors}",
            "The base was fetched without its history; push upstream's history there first."
            if SHALLOW in rejected[2]
            else "If someone has just pushed to it, run the same command again; else check your permissions.",
        )
