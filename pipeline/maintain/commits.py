"""What commit messages say: earlier cherry-picks, reverts, and the pull request behind a commit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pipeline.support.git import Repository

_PICKED_FROM = re.compile(r"^\(cherry picked from commit ([0-9a-f]{40,64})\)", re.MULTILINE)
_REVERTS = re.compile(r"(?:This reverts commit|Original commit changeset:) ([0-9a-f]{7,64})\b")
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
    side: str = field(default="", compare=False)  # "<" or ">", in a list of A...B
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
    fields = ["-z", "--no-notes", "--format=%H%x00%P%x00%at%x00%cn%x00%s%x00%B%x00%m"]
    output = repo.run("log", *fields, *arguments, "--", *(f":(literal){path}" for path in paths))
    values = output.decode(errors="replace").split("\0")
    records = zip(*[iter(values)] * 7, strict=False)
    return [
        Commit(name, tuple(parents.split()), int(date or 0), committer, subject, message, side)
        for name, parents, date, committer, subject, message, side in records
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


def held_commits(repo: Repository, target: str, sources: Sequence[Commit]) -> dict[str, Commit]:
    """The `sources` that `target` has, and its newest copy of each commit that it has picked since."""
    *others, last = sources
    # The same walk shows `last`, unless the target has it. That spares a second one for a single commit.
    words = ["--fixed-strings", "--grep=(cherry picked from commit ", f"--grep={last.subject}"]
    listed = log(repo, *words, "--reverse", f"{target}...{last.id}", *(f"^{each.id}" for each in others))
    lacking = {each.id for each in listed if each.side == ">"}
    held = {each.id: each for each in sources if each.id not in lacking and repo.is_ancestor(each.id, target)}
    return held | {original: copy for copy in listed if copy.side == "<" for original in copy.picked_from}
