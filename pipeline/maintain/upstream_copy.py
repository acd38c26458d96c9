"""Finding a stopped change in the history of the commit that it was to land on."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipeline.maintain.commits import Commit, find_revert
from pipeline.patching.changes import Change
from pipeline.patching.land.history import History, PastCommit, changed_lines, diffs_in
from pipeline.patching.land.results import Landing, UpstreamCommit
from pipeline.patching.land.series import LandOptions
from pipeline.patching.resolve.series import SeriesContext, land_or_resolve
from pipeline.support.git import Repository

_PULL_ADDRESS = re.compile(r"https://[^/\s]+/([^/\s]+/[^/\s]+)/pull/(\d+)\b")


def land_with_history(
    repo: Repository, onto: str, changes: Sequence[Change], options: LandOptions
) -> Landing:
    """For a repository that holds upstream's history itself."""
    history = History(repo)
    context = SeriesContext(
        found_upstream=lambda each: find_upstream_copy(history, onto, each.base, each, (), repo)
    )
    return land_or_resolve(repo, onto, changes, replace(options, history=history), context)


def find_upstream_copy(
    history: History, tip: str, since: str | None, change: Change, origins: Sequence[str], own: Repository
) -> UpstreamCommit | None:
    """The commit up to `tip` that is `change`, by its id, its pull request or its lines, unless reverted.

    `origins` are commits or addresses that it was taken from. `own` is the repository of its blobs.
    """
    message = change.message.decode(errors="replace")
    ours = _commit(change.commit or "", message.partition("\n")[0], message)
    ids = {ours.id, *ours.picked_from, *origins, change.origin}
    pulls = {ours.resolved_pull, *((name, int(n)) for name, n in _PULL_ADDRESS.findall(" ".join(ids)))}
    pulls.discard(None)

    def is_named(past: PastCommit) -> bool:
        commit = _commit(past.id, past.subject, past.message)
        has_same_number = commit.subject_number and commit.subject == ours.subject
        return bool(
            commit.resolved_pull in pulls or has_same_number or ids & {commit.id, *commit.picked_from}
        )

    recent = history.recent(tip, since, [file.path for file in change.files])
    found = next(filter(is_named, recent), None) or _with_the_same_lines(recent, change, own)
    if not found or find_revert(history.repo, _commit(found.id, found.subject, found.message), tip):
        return None
    return UpstreamCommit(found.id, found.subject)


def _commit(name: str, subject: str, message: str) -> Commit:
    return Commit(name, (), 0, "", subject, message)


def _with_the_same_lines(commits: Sequence[PastCommit], change: Change, own: Repository) -> PastCommit | None:
    """As `git patch-id` compares, but without the context, and only in the change's files."""
    paths = {file.path for file in change.files}
    if not (candidates := [commit for commit in commits if len(commit.diffs) >= len(paths)]):
        return None
    wanted = _counted(line for file in change.files for hunk in file.hunks for line in hunk.lines)
    if not wanted and change.commit and change.base:
        wanted = _lines_of(diffs_in(own.run("diff-tree", "-p", "-U0", change.base, change.commit)))
    return next((commit for commit in candidates if wanted and _lines_of(commit.diffs) == wanted), None)


def _lines_of(diffs: Iterable[bytes]) -> Counter[bytes]:
    return _counted(line for diff in diffs for line in changed_lines(diff))


def _counted(lines: Iterable[bytes]) -> Counter[bytes]:
    squeezed = (b"".join(line.split()) for line in lines if line.startswith((b"+", b"-")))
    return Counter(line for line in squeezed if len(line) > 1)
