"""The `rebase` comment: replay a pull request's commits on the newest commit of its base."""

import shlex

from pipeline.github.markdown import render
from pipeline.github.replies import Pull
from pipeline.maintain.bot.board import Answer
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.commits import log
from pipeline.maintain.pick.publish import is_marked, marked
from pipeline.maintain.pick.selection import without_merges
from pipeline.maintain.stop.choosing import Chooser, Wishes
from pipeline.patching.land.commits import changes_from_commits
from pipeline.patching.land.render import landing_json
from pipeline.patching.land.series import LandOptions
from pipeline.patching.resolve.series import land_or_resolve
from pipeline.support.errors import BadInput, Conflict


def rebase_by_hand(pull: Pull) -> str:
    steps = [
        ["gh", "pr", "checkout", str(pull.number)],
        ["git", "pull", "--rebase", "origin", f"refs/heads/{pull.base.ref}"],
        ["git", "push", "--force-with-lease"],
    ]
    return "\n".join(map(shlex.join, steps))


def rebase(bot: Bot, pull: Pull, take: tuple[str, ...]) -> Answer:
    """The branch is a person's own, so no choice is taken but one that the comment names."""
    _require_rewritable(bot, pull)
    bot.remote.deepen(pull.base.ref)
    base = bot.remote.fetch_branch(pull.base.ref)
    head = bot.remote.fetch_branch(pull.head.ref)
    if bot.repo.is_ancestor(base, head):
        return Answer("rebase", render("rebase", pull=pull, landing=None), 0, {"commit": head})
    commits = without_merges(bot.repo, log(bot.repo, "--topo-order", "--reverse", head, f"^{base}"))
    # A branch that a person has worked on must not come to look like one that we may replace.
    committer = marked(bot.committer) if all(map(is_marked, commits)) else bot.committer
    landing = land_or_resolve(
        bot.repo,
        base,
        changes_from_commits(bot.repo, (commit.id for commit in commits)),
        LandOptions(committer=committer, choose=Chooser(bot.repo, Wishes(take=take))),
    )
    if landing.commit not in (None, base) and not bot.dry_run:
        bot.remote.push(str(landing.commit), f"refs/heads/{pull.head.ref}", replacing=head)
    text = render("rebase", pull=pull, landing=landing, old_head=head, by_hand=rebase_by_hand(pull))
    exit_code = 0 if landing.commit else Conflict.exit_code
    return Answer("rebase", text, exit_code, landing_json(landing, pull.base.ref, bot.repo))


def _require_rewritable(bot: Bot, pull: Pull) -> None:
    if pull.state != "open":
        raise BadInput("The pull request is closed.", "Reopen it first.")
    home = pull.head.repo
    if home is None or home.full_name.lower() != bot.hosted.name.lower():
        raise BadInput(
            "Its branch is in another repository, where the bot cannot push.", "Rebase it by hand."
        )
    if pull.head.ref == home.default_branch or bot.hosted.is_protected(pull.head.ref):
        raise BadInput(
            f"{pull.head.ref} is the default branch or a protected one, so the bot will not rewrite it.",
            "Open the pull request from a branch of its own.",
        )
