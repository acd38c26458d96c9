"""The early warning: how each line's series would fare on upstream branches that it does not move to."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from msgspec import structs

from pipeline.fork.selection import choose_series, patch_name
from pipeline.fork.source import Base, fetch_base
from pipeline.github.markdown import render
from pipeline.github.replies import Issue
from pipeline.maintain.bot.board import Answer, failure, is_ours
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.commits import log
from pipeline.maintain.rebase import run as rebase
from pipeline.maintain.rebase.target import Request
from pipeline.maintain.rebase.upstream import UpstreamHistory
from pipeline.patching.land.files import merge_with_git
from pipeline.patching.land.history import History
from pipeline.patching.land.results import FileConflict, PatchResult, Status, UpstreamCommit
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, MachineLacks, TorchforkError, unknown_name
from pipeline.support.git import Repository
from pipeline.support.remote import locate

_MARK = "<!-- torchfork watch -->"
_TITLE = "Upstream is moving under the patches"


@dataclass(frozen=True)
class Forecast:
    """It holds nothing that moves with the branch alone, so that the issue changes only with its news."""

    line: str
    branch: str
    conflicts: tuple[PatchResult, ...] = ()
    taken: tuple[PatchResult, ...] = ()
    command: str = ""
    error: str = ""


def watch(bot: Bot, project: Project) -> list[Answer]:
    if not project.config.bot.watch:
        return []
    try:
        forecasts = list(_forecasts(project))
        news = any(each.conflicts or each.taken or each.error for each in forecasts)
        body = f"{_MARK}\n{render('watch', forecasts=forecasts)}"
        written = not bot.dry_run and _keep_issue_current(bot, body, news)
    except TorchforkError as error:  # the issue then stays as it is
        return [failure("watch", "The watched branches were not tried", error)]
    code = BadInput.exit_code if any(each.error for each in forecasts) else 0
    return [Answer("watch", body.removeprefix(_MARK).strip(), code, {"written": written})]


def _forecasts(project: Project) -> Iterator[Forecast]:
    for name, branches in project.config.bot.watch.items():
        if name not in project.config.lines:
            raise unknown_name("line", name, project.config.lines, "fork.yaml, under bot > watch")
        if not (
            project.config.bot.upstream or any(line.source.git for line in project.config.lines.values())
        ):
            raise BadInput(
                "No line has a git source to watch.", "Name one in fork.yaml, under bot > upstream."
            )
        for branch in branches:
            try:
                yield _forecast(project, name, branch)
            except BadInput as error:  # a branch that is gone must not hide the others
                yield Forecast(name, branch, error=error.problem)


def _forecast(project: Project, name: str, branch: str) -> Forecast:
    line = project.line(name)
    # With a source, a branch that is named like a line still means the branch.
    gits = (each.source.git for each in (line, *project.config.lines.values()))
    source = project.config.bot.upstream or next(filter(None, gits))
    fork = rebase.start(project, Request(name, branch, locate(source, project.root)), dry_run=True).fork
    carried = {
        each.name for each in choose_series(project, line.torch, line.source.kind) if each.verdict == "land"
    }
    conflicts = fork.landing.conflicts
    taken = [p for p in fork.patches if p.status == Status.UPSTREAMED and patch_name(p.name) in carried]
    if (conflicts or taken) and (old := _old_base(project, name, fork.base)):
        repo = UpstreamHistory(old, fork.base, may_download=True).repo
        if not repo:
            raise MachineLacks(f"The history of {branch} could not be fetched.", "The next run tries again.")
        conflicts = tuple(_with_cause(repo, each, old.commit, fork.base.commit) for each in conflicts)
        taken = [_with_cause(repo, each, old.commit, fork.base.commit) for each in taken]
    command = shlex.join(
        ["torchfork", "status", "--line", name, "--source", source, "--onto", branch, "--details"]
    )
    return Forecast(name, branch, conflicts, tuple(taken), command)


def _old_base(project: Project, name: str, new: Base) -> Base | None:
    """Where upstream's history starts to matter. For a tarball or a package, that is its release's tag."""
    line = project.line(name)
    source = line.source if line.source.git else structs.replace(new.source, ref=f"v{line.torch}")
    try:
        return fetch_base(source, project.root)
    except BadInput:
        return None


def _with_cause(repo: Repository, patch: PatchResult, since: str, tip: str) -> PatchResult:
    causes = filter(None, (_conflicts_since(repo, each, since, tip) for each in patch.conflicts))
    found = tuple(dict.fromkeys(causes)) or patch.upstream_commits or History(repo).behind(patch, tip, since)
    return replace(patch, upstream_commits=found)


def _conflicts_since(repo: Repository, conflict: FileConflict, since: str, tip: str) -> UpstreamCommit | None:
    """The commit from which on git cannot merge that file's edit, if it could just before."""
    if not (versions := conflict.versions):
        return None

    def merges(commit: str) -> bool:
        content = repo.read(f"{commit}:{conflict.path}")
        return content is not None and merge_with_git(content, *versions)[1]

    revisions = [tip, *([f"^{since}"] if repo.find(since) else [])]
    commits = (
        []
        if merges(tip)
        else log(repo, "--first-parent", "--min-parents=1", *revisions, paths=[conflict.path])
    )
    return next((UpstreamCommit(each.id, each.subject) for each in commits if merges(each.parents[0])), None)


def _keep_issue_current(bot: Bot, body: str, news: bool) -> bool:
    """Whether it wrote. An issue that a person has closed stays so until there is something else to say."""
    hosted, login = bot.hosted, bot.hosted.own_login()

    def find() -> Issue | None:
        return next((each for each in hosted.issues() if is_ours(each, login, _MARK)), None)

    if not (issue := find()):
        return news and bool(hosted.client.create_once(find, lambda: hosted.open_issue(_TITLE, body)))
    if (issue.body or "").replace("\r\n", "\n").strip() == body:
        return False
    hosted.edit_issue(issue.number, body, "open" if news else "closed")
    return True
