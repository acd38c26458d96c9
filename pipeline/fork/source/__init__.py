"""From a line's source to its base commit, in the one repository that all lines share."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.fork.source.mirror import fetch_commit, fetched_for_good, shared_repository, writing_mirror
from pipeline.fork.source.saved import restore_sources
from pipeline.project.fork_yaml import Source
from pipeline.support.git import Repository
from pipeline.support.remote import is_local, locate

__all__ = ["Base", "fetch_base", "is_at_hand", "shared_repository"]


@dataclass(frozen=True)
class Base:
    repo: Repository
    commit: str
    source: Source  # as it was given, with the hashes of what was fetched filled in
    location: str = ""  # a git source's URL or absolute path, which its submodules' may be relative to


def fetch_base(source: Source, relative_to: Path) -> Base:
    """Fetch `source` unless it is there already. Paths in it start from `relative_to`."""
    repo = shared_repository()
    with writing_mirror(repo):
        restore_sources(repo)
        if source.git:
            location = locate(source.git, relative_to)
            return Base(repo, fetch_commit(repo, location, source.ref), source, location)
        # These import requests, which a git source does without.
        from pipeline.fork.source.archives import import_debian, import_tarball

        commit, pinned = (
            import_debian(repo, source) if source.debian else import_tarball(repo, source, relative_to)
        )
        return Base(repo, commit, pinned)


def is_at_hand(source: Source, relative_to: Path) -> bool:
    """Whether `fetch_base` would do without the network."""
    if not source.debian and is_local(source.git or source.tarball):
        return True
    if source.git:
        return fetched_for_good(shared_repository(), locate(source.git, relative_to), source.ref) is not None
    from pipeline.fork.source.archives import imported_commit

    return imported_commit(shared_repository(), source) is not None
