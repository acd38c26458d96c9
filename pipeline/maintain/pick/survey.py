"""`pick --candidates`: gather a line's fork, upstream's history and its labels, and show the candidates."""

from dataclasses import dataclass
from datetime import UTC, datetime

from pipeline.fork.series import Fork, make_fork
from pipeline.github.client import Client
from pipeline.github.hosted import Hosted, name_in_url
from pipeline.maintain.commits import Commit, log
from pipeline.maintain.pick.candidates import LABELS, MissingCommit, find_candidates, pull_number
from pipeline.maintain.pick.histories import joint_repository, upstream_history
from pipeline.maintain.pick.pulls import trunk
from pipeline.project.loading import Project
from pipeline.support.console import table
from pipeline.support.errors import BadInput, TorchforkError
from pipeline.support.git import Repository
from pipeline.support.remote import remote_urls


@dataclass(frozen=True)
class Upstream:
    repo: Repository
    tip: str
    github: str  # OWNER/NAME; empty where labels cannot be asked for


@dataclass(frozen=True)
class Survey:
    line: str
    since: str
    upstream: Upstream
    examined: int
    candidates: list[MissingCommit]
    warnings: tuple[str, ...]

    def json(self) -> dict[str, object]:
        return {
            "line": self.line,
            "repo": str(self.upstream.repo.git_dir),
            "since": self.since,
            "until": self.upstream.tip,
            "examined": self.examined,
            "candidates": [_candidate_json(candidate) for candidate in self.candidates],
            "warnings": list(self.warnings),
        }

    def text(self) -> str:
        rows = [
            [
                each.commit.id[:12],
                each.status,
                ",".join(each.matched),
                each.commit.subject
                + (f"  [reverted by {each.reverted_by[:12]}]" if each.reverted_by else ""),
            ]
            for each in self.candidates
        ]
        total = (
            f"{len(rows)} of {self.examined} upstream commits concern ROCm and are not in line {self.line}."
        )
        return f"{table([['commit', 'would be', 'matched', 'subject'], *rows])}\n{total}" if rows else total


def find_upstream(
    project: Project,
    line_name: str,
    clone: Repository | None,
    remote: str,
    branch: str | None,
    github: str | None,
) -> Upstream:
    """The user's `clone` as it is, or without one the line's own source, fetched."""
    if clone:
        tip = clone.resolve(branch) if branch else trunk(clone, remote)
        return Upstream(clone, tip, github or name_in_url(remote_urls(clone).get(remote, "")) or "")
    line = project.line(line_name)
    repo, tip = upstream_history(line, project.root, branch)
    return Upstream(repo, tip, github or name_in_url(line.source.git) or "")


def survey(project: Project, line_name: str, upstream: Upstream, since: str | None) -> Survey:
    fork = make_fork(project, line_name)
    repo = joint_repository(fork.repo, upstream.repo)
    since = upstream.repo.resolve(since) if since else _start(fork, upstream)
    commits = log(repo, "--no-merges", "--topo-order", "--reverse", upstream.tip, f"^{since}")
    labelled, warnings = _labelled(upstream.github, commits)
    held = [choice for choice in fork.series if choice.verdict != "skipped"]
    origins = [choice.entry.origin for choice in held]
    origins += [pull for choice in held for pull in project.sets[choice.set_name].upstream]
    own = [*log(repo, since, f"^{upstream.tip}"), *log(repo, fork.require_commit(), f"^{fork.base.commit}")]
    candidates = find_candidates(repo, fork.require_commit(), commits, labelled, origins, own)
    return Survey(line_name, since, upstream, len(commits), candidates, warnings)


def _start(fork: Fork, upstream: Upstream) -> str:
    """A base that came from a tarball is not in upstream's history, but its release's tag is."""
    tag = f"v{fork.line.torch}"
    if found := upstream.repo.find(fork.base.commit) or upstream.repo.find(f"refs/tags/{tag}"):
        return found
    raise BadInput(
        f"{upstream.repo.git_dir} has neither the base of line {fork.line_name} nor the tag {tag}.",
        "Fetch that tag, or name the commit to start from with --since.",
    )


def _labelled(github: str, commits: list[Commit]) -> tuple[set[int], tuple[str, ...]]:
    if not (github and commits):
        return set(), ()
    hosted = Hosted(Client.from_environment(), github)
    oldest = datetime.fromtimestamp(min(commit.authored for commit in commits), UTC)
    try:
        numbers = [hosted.closed_with_label(label, f"{oldest:%Y-%m-%dT%H:%M:%SZ}") for label in LABELS]
    except TorchforkError as error:
        return set(), (f"Labels were not looked at. {error.problem}",)
    return set().union(*numbers), ()


def _candidate_json(candidate: MissingCommit) -> dict[str, object]:
    return {
        "commit": candidate.commit.id,
        "subject": candidate.commit.subject,
        "pr": pull_number(candidate.commit),
        "matched": candidate.matched,
        "status": candidate.status,
        "conflicts": candidate.conflicts,
        "reverted_by": candidate.reverted_by,
    }
