"""Sources in an offline folder. Each is a packed repository with the refs that a fetch would have left."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.fork.source.submodules import Module, submodules_of
from pipeline.support import offline
from pipeline.support.files import key_of
from pipeline.support.folders import scratch_folder
from pipeline.support.git import Repository
from pipeline.support.remote import Remote

_FETCHED = ("refs/tarballs", "refs/upstream", "refs/sources")


def save_source(repo: Repository, commits: Iterable[str], archive: Path) -> None:
    """What was fetched for those commits and their submodules, and nothing of the home's other sources."""
    wanted = [f"--points-at={each}" for commit in commits for each in _with_submodules(repo, commit)]
    refs = repo.text("for-each-ref", "--format=%(refname):%(refname)", *wanted, *_FETCHED).split()
    with scratch_folder("source") as scratch:
        copy = Repository.create(scratch / "source.git")
        if refs:
            Remote(copy, str(repo.git_dir)).fetch_refs(*refs, update_shallow=True)
        offline.pack(copy.git_dir, archive)


def restore_sources(repo: Repository) -> None:
    """The caller holds the mirror."""
    folder = offline.offline_folder()
    for archive in sorted(folder.glob(f"{offline.SOURCES}/*.tar")) if folder else ():
        facts = archive.stat()
        done = repo.git_dir / "restored" / key_of(archive.name, facts.st_size, facts.st_mtime_ns)
        if not done.exists():
            with offline.unpacked(archive) as copy:
                Remote(repo, str(copy)).fetch_refs("+refs/*:refs/*", update_shallow=True)
            done.mkdir(parents=True)


def _with_submodules(repo: Repository, commit: str) -> Iterator[str]:
    yield commit
    for module in submodules_of(repo, Module("", commit, "")):
        if repo.find(module.commit):
            yield from _with_submodules(repo, module.commit)
