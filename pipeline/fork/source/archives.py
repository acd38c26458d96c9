"""Base commits from tarballs and Debian source packages. Their ids depend on the files' bytes alone."""

from pathlib import Path

from msgspec.structs import replace

from pipeline.fork.source.apt import debian_tarballs
from pipeline.fork.source.tar import tree_of_tarball
from pipeline.project.fork_yaml import Source
from pipeline.support.console import say
from pipeline.support.download import download, require_sha256
from pipeline.support.errors import BadInput
from pipeline.support.git import GitFailed, Repository
from pipeline.support.remote import locate
from pipeline.support.trees import scratch_index


def import_tarball(repo: Repository, source: Source, relative_to: Path) -> tuple[str, Source]:
    origin = source.tarball
    if source.tarball.startswith(("http://", "https://")):
        if commit := imported_commit(repo, source):
            return commit, source
        tarball = download(source.tarball, source.sha256)
    else:
        tarball = Path(locate(source.tarball.removeprefix("file://"), relative_to))
        if not tarball.is_file():
            raise BadInput(f"There is no tarball {origin}.", "Give a path, or an http or https address.")
    sha256 = require_sha256(tarball, source.sha256, origin)
    return _upstream_commit(repo, tarball, sha256, origin), replace(source, sha256=sha256)


def import_debian(repo: Repository, source: Source) -> tuple[str, Source]:
    if commit := imported_commit(repo, source):
        return commit, source
    upstream, *packaging = debian_tarballs(source)  # each is named by its hash
    commit = _upstream_commit(repo, upstream, upstream.name, source.debian)
    source = replace(source, sha256=upstream.name)
    if packaging:
        commit = _add_packaging(repo, commit, packaging[0], source.debian)
        repo.set_ref(_ref(upstream.name, packaging[0].name), commit)
        source = replace(source, packaging_sha256=packaging[0].name)
    return commit, source


def imported_commit(repo: Repository, source: Source) -> str | None:
    """The base for the hashes that `source` states, if it has been imported."""
    with_packaging = source.debian and not source.upstream_only
    hashes = [source.sha256, source.packaging_sha256] if with_packaging else [source.sha256]
    return repo.find(_ref(*map(str, hashes))) if all(hashes) else None


def _ref(*hashes: str) -> str:
    return "refs/tarballs/" + "-".join(hashes).lower()


def _upstream_commit(repo: Repository, tarball: Path, sha256: str, origin: str) -> str:
    if commit := repo.find(_ref(sha256)):
        return commit
    say(f"Importing {origin}")
    commit = repo.commit_tree(
        tree_of_tarball(repo, tarball, origin), [], f"Upstream source\n\nsha256: {sha256}"
    )
    repo.set_ref(_ref(sha256), commit)
    return commit


def _add_packaging(repo: Repository, upstream: str, tarball: Path, origin: str) -> str:
    """Debian's folder and its quilt series. Plain `git apply` keeps the id free of our version."""
    packaging = tree_of_tarball(repo, tarball, origin)
    with scratch_index(repo, upstream) as index:
        index.remove("debian")
        index.graft("debian", packaging)
        series = (repo.read(f"{packaging}:patches/series") or b"").decode()
        for name, *options in filter(None, (line.partition("#")[0].split() for line in series.splitlines())):
            patch = repo.read(f"{packaging}:patches/{name}") or b""
            levels = [option for option in options if option.startswith("-p")]
            try:
                index.git("apply", "--cached", "--whitespace=nowarn", *levels, stdin=patch)
            except GitFailed as error:
                raise BadInput(
                    f"Debian's patch {name} does not apply to {origin}: {error.stderr}",
                    "Set `upstream_only: true` on that source to leave Debian's series out.",
                ) from error
        tree = index.tree()
    return repo.commit_tree(
        tree, [upstream], f"Debian's packaging and quilt series\n\nsha256: {tarball.name}"
    )
