"""The scheduled run: each line onto its newest upstream, with a pull request a line."""

import shlex
import tempfile
from dataclasses import asdict
from pathlib import Path

from pipeline.github.markdown import code, render
from pipeline.maintain.bot.board import Answer, failure
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.bot.newest import NothingToFollow, newest_upstream
from pipeline.maintain.bot.watch import watch
from pipeline.maintain.pick.publish import Proposal, marked
from pipeline.maintain.rebase import run as rebase
from pipeline.maintain.rebase.target import Request
from pipeline.maintain.stop.choosing import Wishes
from pipeline.patching.land.render import landing_json
from pipeline.project.loading import Project
from pipeline.support.errors import BadInput, Conflict, TorchforkError, unknown_name
from pipeline.support.trees import Index, sync_folder

LINE_BRANCH = "rebase/line-"


def rebase_lines(bot: Bot) -> list[Answer]:
    project = Project.load(bot.root)
    for name in project.config.bot.follow:
        if name not in project.config.lines:
            raise unknown_name("line", name, project.config.lines, "fork.yaml, under bot > follow")
    branch = bot.repo.attempt("symbolic-ref", "--quiet", "HEAD").stdout.decode().strip()
    if not branch:
        raise BadInput(
            "The checkout is on no branch.", "Run it on the branch that the pull requests are for."
        )
    answers = [rebase_line(bot, name, branch.removeprefix("refs/heads/")) for name in project.config.lines]
    return answers + watch(bot, project)


def rebase_line(bot: Bot, name: str, branch: str, take: tuple[str, ...] = ()) -> Answer:
    """Each line starts from a fresh copy of the project, so that its pull request stands alone."""
    topic = f"line {name}"
    bot.remote.deepen(branch)
    base, wishes = bot.remote.fetch_branch(branch), bot.wishes_for(LINE_BRANCH + name, branch, take)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "project")
            index = sync_folder(bot.repo, base, root, Path(scratch, "index"))
            project = Project.load(root)
            onto = project.config.bot.follow.get(name) or newest_upstream(project.line(name).source, root)
            answer = onto and _move(bot, project, index, Request(name, onto), branch, base, wishes)
    except NothingToFollow as reason:
        return Answer(topic, f"Line {code(name)} was left alone: {reason}.")
    except TorchforkError as error:
        return failure(topic, f"Line {name} was not rebased", error)
    return answer or Answer(topic, f"Line {code(name)} is up to date.")


def _move(
    bot: Bot, project: Project, index: Index, request: Request, branch: str, base: str, wishes: Wishes
) -> Answer | None:
    rebased = rebase.start(project, request, True, wishes)  # which goes on to show every conflict
    name = rebased.move.line
    command = shlex.join(["torchfork", "rebase", "--line", name, "--onto", str(request.onto)])
    body = render("line", rebased=rebased, onto=request.onto, command=command)
    data = landing_json(rebased.fork.landing, name, rebased.fork.repo)
    if rebased.saved is None:
        return Answer(f"line {name}", body, Conflict.exit_code, data)
    if not (changed := (*rebased.saved.written, *rebased.saved.deleted)):
        return None
    rebase.start(project, request, False, wishes)
    index.git("update-index", "--add", "--remove", "--", *changed)
    title = f"Rebase line {name} onto {request.onto}"
    author = bot.committer
    commit = bot.repo.commit_tree(index.tree(), [base], title, author, marked(author))
    published = bot.publisher.publish(
        Proposal(LINE_BRANCH + name, commit, branch, base, title, body, draft=rebased.fork.landing.is_guessed)
    )
    text = f"{body}\n\nBranch {code(published.branch)}: {published.state}. {published.pull_request or ''}"
    return Answer(f"line {name}", text, 0, data | {"published": asdict(published)})
