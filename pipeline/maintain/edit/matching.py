"""Which patch each commit of an edited branch is."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from pipeline.maintain.edit.branch import split_trailer
from pipeline.patching.changes import FileChange
from pipeline.patching.land.commits import change_from_commit
from pipeline.patching.land.diff import count_markers
from pipeline.patching.patchfile import read_commit
from pipeline.support.errors import BadInput, Conflict
from pipeline.support.git import Identity, Repository


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    author: Identity
    message: str  # without our trailer
    files: tuple[FileChange, ...]
    claims: tuple[str, ...]  # the patches that its trailers name

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    def __str__(self) -> str:
        return f"{self.id[:12]} ({self.subject!r})"


def describe(repo: Repository, commit: str) -> Commit:
    text = read_commit(repo, commit)
    if len(text.parents) != 1:
        raise BadInput(
            f"{commit[:12]} is a merge, and a series has none.", "Flatten it with `git rebase base`."
        )
    message, claims = split_trailer(text.message)
    files = change_from_commit(repo, commit).files
    return Commit(commit, text.parents[0], text.author, message, files, tuple(claims))


def require_exportable(repo: Repository, commit: Commit) -> None:
    if commit.subject.startswith(("fixup! ", "squash! ", "amend! ")):
        raise BadInput(
            f"{commit} is meant for another commit.", "Run `git rebase -i --autosquash base` first."
        )
    if not commit.files:
        raise BadInput(f"{commit} changes no file.", "Drop it with `git rebase -i base`.")
    if path := file_with_markers(repo, commit.files):
        raise Conflict(f"{commit} adds conflict markers to {path}.", "Resolve them and amend the commit.")


def file_with_markers(repo: Repository, files: Collection[FileChange]) -> str | None:
    for file in files:
        old, new = (repo.read(blob) if blob else None for blob in (file.old_blob, file.new_blob))
        if count_markers(new or b"") > count_markers(old or b""):
            return file.new_path
    return None


def match(commits: list[Commit], originals: Mapping[str, Commit], dropped: Collection[str]) -> dict[str, str]:
    """Names by commit id. A trailer decides; a commit without one is known by what it kept."""
    names: dict[str, str] = {}
    free = dict(originals)
    for commit in commits:
        if name := next((claim for claim in commit.claims if claim in free), None):
            names[commit.id] = name
            del free[name]
    for likeness in _LIKENESSES:
        for commit in commits:
            if commit.id not in names and not commit.claims:
                alike = [name for name, old in free.items() if name not in dropped and likeness(commit, old)]
                if len(alike) == 1:
                    names[commit.id] = alike[0]
                    del free[alike[0]]
    return names


def _share_a_file(one: Commit, other: Commit) -> bool:
    return bool(
        {f.new_path or f.old_path for f in one.files} & {f.new_path or f.old_path for f in other.files}
    )


_LIKENESSES: tuple[Callable[[Commit, Commit], bool], ...] = (
    lambda new, old: new.files == old.files,
    lambda new, old: new.subject == old.subject,
    lambda new, old: new.author == old.author and _share_a_file(new, old),  # amending keeps the author's date
)
