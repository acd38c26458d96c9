"""A git remote. Fetching brings objects and moves no ref; pushing never overwrites what we have not seen."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pipeline.support.errors import BadInput, MachineLacks, unknown_name
from pipeline.support.git import Repository


def remote_urls(repo: Repository) -> dict[str, str]:
    listing = repo.attempt("config", "-z", "--get-regexp", r"^remote\..*\.url$").stdout.decode(
        errors="replace"
    )
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    return {key.removeprefix("remote.").removesuffix(".url"): url for key, _, url in entries}


@dataclass(frozen=True)
class Remote:
    repo: Repository
    name: str
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # may hold credentials

    @classmethod
    def named(cls, repo: Repository, name: str, env: Mapping[str, str] | None = None) -> "Remote":
        if name not in (known := remote_urls(repo)):
            raise unknown_name("remote", name, known, str(repo.git_dir))
        return cls(repo, name, env or {})

    @property
    def url(self) -> str:
        return remote_urls(self.repo)[self.name]

    @cached_property
    def branches(self) -> dict[str, str]:
        """Each branch and its commit, as of the first call."""
        listing = self._reach("ls-remote", "--heads", "--", self.name).decode(errors="replace")
        entries = (line.split("\t") for line in listing.split("\n") if line)
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in entries}

    def forget_branches(self) -> None:
        vars(self).pop("branches", None)

    def fetch_branch(self, branch: str) -> str:
        if branch not in self.branches:
            raise BadInput(f"{self.name} has no branch {branch!r}.", "Check its name.")
        return self.fetch(self.branches[branch], f"refs/heads/{branch}")

    def fetch(self, commit: str, ref: str = "") -> str:
        """Make sure that `commit` is here. Older servers only serve it through a `ref` that holds it."""
        if not self.repo.find(commit):
            self._fetch(ref or commit)
        return self.repo.resolve(commit)

    def deepen(self, branch: str) -> None:
        """Give a shallow clone its history."""
        if self.repo.text("rev-parse", "--is-shallow-repository") == "true":
            self._fetch(f"refs/heads/{branch}", "--unshallow")

    def push(self, commit: str, branch: str, replacing: str | None) -> None:
        """Set `branch` to `commit`, provided that it is still at `replacing`, or absent for None."""
        ref = f"refs/heads/{branch}"
        options = ["--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
        lease = f"--force-with-lease={ref}:{replacing or ''}"
        done = self._attempt("push", *options, lease, "--", self.name, f"{commit}:{ref}")
        if rejected := re.search(rb"^!\t.*\t(.*)$", done.stdout, re.MULTILINE):
            raise BadInput(
                f"{self.name} refused the branch {branch}: {_shown(rejected[1])}\n{_shown(done.stderr)}",
                "If someone has just pushed to it, run the same command again; else check your permissions.",
            )
        self._require_success("push", done)
        self.branches[branch] = commit

    def _fetch(self, what: str, *options: str) -> None:
        quiet = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="]
        self._reach("fetch", *quiet, *options, "--", self.name, what)

    def _reach(self, *arguments: str) -> bytes:
        done = self._attempt(*arguments)
        self._require_success(arguments[0], done)
        return done.stdout

    def _attempt(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        # A remote's address may be a path relative to the top of the clone.
        top = self.repo.git_dir.parent if self.repo.git_dir.name == ".git" else self.repo.git_dir
        return self.repo.attempt("-C", top, *arguments, env=self.env, user_settings=True)

    def _require_success(self, action: str, done: subprocess.CompletedProcess[bytes]) -> None:
        if done.returncode:
            raise MachineLacks(
                f"git {action} with {self.name} failed: {_shown(done.stderr)}",
                "Check the network and your git credentials, then run the same command again.",
            )


def _shown(output: bytes) -> str:
    return re.sub(r"://[^/@\s]+@", "://", output.decode(errors="replace").strip())
