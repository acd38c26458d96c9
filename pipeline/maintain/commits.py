"""What commit messages say: earlier cherry-picks, reverts, and the pull request behind a commit."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pipeline.patching.changes import Change
from pipeline.patching.land.results import UpstreamCommit
from pipeline.support.git import Repository

_PICKED_FROM = re.compile(r"^\(cherry picked from commit ([0-9a-f]{40,64})\)", re.MULTILINE)
_REVERTS = re.compile(r"(?:This reverts commit|Original commit changeset:) ([0-9a-f]{7,64})\b")
_PULL_ADDRESS = re.compile(r"https://[^/\s]+/([^/\s]+/[^/\s]+)/pull/(\d+)\b")
_MOST_COMMITS_COMPARED = 300
_RESOLVED = re.compile(
    r"^Pull[ -]Request(?:[ -]resolved)?: *https://[^/\s]+/([^/\s]+/[^/\s]+)/pull/(\d+)\b",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    authored: int  # seconds since 1970
    committer: str
    subject: str
    message: str
    stand_in: str = ""  # a commit that holds its change, where its own parents do not show that

    def __str__(self) -> str:
        return f"{self.id[:12]} {self.subject}"

    @property
    def picked_from(self) -> list[str]:
        return _PICKED_FROM.findall(self.message)

    @property
    def resolved_pull(self) -> tuple[str, int] | None:
        """The repository and number in the last `Pull Request resolved:` line; earlier ones are quotes."""
        found = _RESOLVED.findall(self.message)
        return (found[-1][0], int(found[-1][1])) if found else None

    @property
    def subject_number(self) -> int | None:
        found = re.search(r"\(#(\d+)\)$", self.subject)
        return int(found[1]) if found else None

    def reverts(self, other: "Commit") -> bool:
        if any(other.id.startswith(prefix) for prefix in _REVERTS.findall(self.message)):
            return True
        # Where the id is another branch's or another system's, the quoted subject still names it.
        quoted = re.fullmatch(r'(?:Revert|Back out) "(.*)"(?: \(#\d+\))?', self.subject)
        return quoted is not None and quoted[1] == other.subject


def log(repo: Repository, *arguments: str, paths: Sequence[str] = ()) -> list[Commit]:
    """`git log`, children before parents. Revisions must be ids, never a user's text."""
    fields = ["-z", "--no-notes", "--format=%H%x00%P%x00%at%x00%cn%x00%s%x00%B"]
    output = repo.run("log", *fields, *arguments, "--", *(f":(literal){path}" for path in paths))
    values = output.decode(errors="replace").split("\0")
    records = zip(*[iter(values)] * 6, strict=False)
    return [
        Commit(name, tuple(parents.split()), int(date or 0), committer, subject, message)
        for name, parents, date, committer, subject, message in records
    ]


def read_commit(repo: Repository, commit: str) -> Commit:
    return log(repo, "--no-walk", commit)[0]


def merge_has_edits(repo: Repository, merge: str) -> bool:
    """Whether a merge holds more than git would have made of its parents, such as a resolved conflict."""
    return bool(repo.run("show", "--remerge-diff", "--no-ext-diff", "--format=", merge).strip())


def find_revert(repo: Repository, commit: Commit, tip: str) -> Commit | None:
    """The commit before `tip` that undid `commit`, unless that was undone in its turn."""
    words = ["--grep=revert", "--grep=back out", "--regexp-ignore-case"]
    later = log(repo, *words, "--topo-order", "--reverse", tip, f"^{commit.id}")
    latest, undone = commit, False
    for candidate in later:
        if candidate.reverts(latest):
            latest, undone = candidate, not undone
    return latest if undone else None


def earlier_picks(repo: Repository, target: str, sources: Sequence[str]) -> dict[str, Commit]:
    """For each commit that `target` records having picked since it left `sources`, its newest copy."""
    words = ["--fixed-strings", "--grep=(cherry picked from commit "]
    copies = log(repo, *words, "--reverse", target, *(f"^{source}" for source in sources))
    return {original: copy for copy in copies for original in copy.picked_from}


def find_upstream_copy(
    repo: Repository, tip: str, since: str | None, change: Change, origins: Sequence[str], own: Repository
) -> UpstreamCommit | None:
    """The commit up to `tip` that is `change`, by its id, its pull request or its lines, unless reverted.

    `origins` are commits or addresses that it was taken from. `own` is the repository of its blobs.
    """
    message = change.message.decode(errors="replace")
    ours = Commit(change.commit or "", (), 0, "", message.partition("\n")[0], message)
    ids = {ours.id, *ours.picked_from, *origins, change.origin}
    pulls = {ours.resolved_pull, *((name, int(n)) for name, n in _PULL_ADDRESS.findall(" ".join(ids)))} - {
        None
    }
    paths = [file.path for file in change.files]
    revisions = [tip, *([f"^{since}"] if since and repo.find(since) else [])]
    # A commit without parents is an import or a shallow clone's edge, and seems to add every line.
    recent = log(
        repo, "--no-merges", "--min-parents=1", f"-{_MOST_COMMITS_COMPARED}", *revisions, paths=paths
    )

    def is_named(commit: Commit) -> bool:
        is_same_pull = commit.resolved_pull in pulls or (
            commit.subject_number and commit.subject == ours.subject
        )
        return bool(is_same_pull or ids & {commit.id, *commit.picked_from})

    found = next(filter(is_named, recent), None) or _with_the_same_lines(repo, recent, change, own)
    return UpstreamCommit(found.id, found.subject) if found and not find_revert(repo, found, tip) else None


def _with_the_same_lines(
    repo: Repository, commits: Sequence[Commit], change: Change, own: Repository
) -> Commit | None:
    """As `git patch-id` compares, but without the context, and only in the change's files."""

    def lines_of(diff: Iterable[bytes]) -> Counter[bytes]:
        changed = (line for line in diff if line[:1] in b"+-" and line[:4] not in (b"+++ ", b"--- "))
        return Counter(squeezed for line in changed if len(squeezed := b"".join(line.split())) > 1)

    paths = [f":(literal){file.path}" for file in change.files]
    wanted = lines_of(line for file in change.files for hunk in file.hunks for line in hunk.lines)
    if not wanted and change.commit and change.base:
        wanted = lines_of(own.run("diff-tree", "-p", "-U0", change.base, change.commit).split(b"\n"))
    ids = "".join(f"{commit.id}\n" for commit in commits).encode()
    diffs = repo.attempt(
        "diff-tree", "--stdin", "-p", "-U0", "--format=%x00%H", "--", *paths, stdin=ids
    ).stdout
    same = {
        each.split()[0].decode()
        for each in (b"\n" + diffs).split(b"\n\0")[1:]
        if lines_of(each.split(b"\n")) == wanted
    }
    return next((commit for commit in commits if wanted and commit.id in same), None)
