"""From an event to the bot's answers."""

import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pipeline.github.replies import Comment, Pull
from pipeline.maintain.bot.backports import backport_by_label, cherry_pick, target_of
from pipeline.maintain.bot.board import HEADER, TRANSIENT_TOPIC, Answer, failure, post
from pipeline.maintain.bot.context import Bot
from pipeline.maintain.bot.events import Event
from pipeline.maintain.bot.merge import merge
from pipeline.maintain.bot.orders import Order, calls_in, parse_order
from pipeline.maintain.bot.rebase import rebase, rebase_by_hand
from pipeline.support.console import say
from pipeline.support.errors import BadInput, TorchforkError


def respond(bot: Bot, event: Event, review: Path | None = None) -> list[Answer]:
    """No answer means that the event was not meant for the bot."""
    if event.is_timer:
        from pipeline.maintain.bot.schedule import rebase_lines

        return rebase_lines(bot)
    if event.workflow_run and review:
        from pipeline.maintain.bot.review import post_review

        return post_review(bot, event.workflow_run, review)
    if event.is_new_pull_comment and event.issue and event.comment:
        number = event.issue.number
        answers = _answer_comment(bot, number, event.comment)
    elif event.may_want_backports and event.pull_request:
        if event.label and not target_of(event.label.name, bot.config.backport_label):
            return []
        number = event.pull_request.number
        answers = _labelled_backports(bot, number)
    else:
        return []
    if answers and not bot.dry_run:
        try:
            post(bot.hosted, number, answers)
        except TorchforkError:
            say("\n\n".join(answer.text for answer in answers))  # the work is done; keep its record
            raise
    return answers


def _answer_comment(bot: Bot, number: int, comment: Comment) -> list[Answer]:
    text = comment.body or ""
    calls = [] if text.startswith(HEADER) else calls_in(text)
    if not calls or comment.user is None:
        return []
    if not bot.hosted.can_write(comment.user.login):
        error = BadInput(
            f"{comment.user.login} has no write access here.", "Ask a maintainer to give the command."
        )
        return [replace(failure(TRANSIENT_TOPIC + "access", "Command ignored", error), exit_code=0)]
    try:
        orders = [parse_order(call) for call in calls]
    except BadInput as error:
        return [failure(TRANSIENT_TOPIC + "command", "Command not understood", error)]
    answers: list[Answer] = []
    for order in orders:
        answers += _obey(bot, bot.hosted.pull(number), order)
        if order.verb != "cherry-pick" and any(answer.exit_code for answer in answers):
            break  # what follows counted on this rebase or merge
        bot.remote.forget_branches()
    return answers


def _obey(bot: Bot, pull: Pull, order: Order) -> list[Answer]:
    if order.verb == "rebase":
        return _or_failure(
            lambda: [rebase(bot, pull, order.take)], "rebase", "Not rebased", rebase_by_hand(pull)
        )
    if order.verb == "take":
        return _or_failure(lambda: _take(bot, pull, order), TRANSIENT_TOPIC + "take", "Not taken")
    if order.verb == "merge":
        answers = _or_failure(lambda: [merge(bot, pull)], "merge", "Not merged")
        if answers[0].data.get("commit"):
            # What a workflow's token does starts no workflow, so no event will come for this merge.
            bot.remote.forget_branches()
            answers += _labelled_backports(bot, pull.number)
        return answers
    return _or_failure(
        lambda: cherry_pick(bot, pull, order),
        TRANSIENT_TOPIC + "cherry-pick",
        "Not cherry-picked",
        shlex.join(["torchfork", "pick", "--pr", str(pull.number), "--onto", *order.targets, "--open-pr"]),
    )


def _take(bot: Bot, pull: Pull, order: Order) -> list[Answer]:
    """The bot's own pull request is made again, and its branch says from what."""
    from pipeline.maintain.bot.schedule import LINE_BRANCH, rebase_line

    home = pull.head.repo
    if pull.state == "open" and home and home.full_name.lower() == bot.hosted.name.lower():
        if original := re.match(r"backport/pr-(\d+)/", pull.head.ref):
            return cherry_pick(
                bot, bot.hosted.pull(int(original[1])), replace(order, targets=(pull.base.ref,))
            )
        if pull.head.ref.startswith(LINE_BRANCH):
            return [rebase_line(bot, pull.head.ref.removeprefix(LINE_BRANCH), pull.base.ref, order.take)]
    raise BadInput("This is no open backport or rebase that the bot has made.", "Comment on one of those.")


def _labelled_backports(bot: Bot, number: int) -> list[Answer]:
    return _or_failure(
        lambda: backport_by_label(bot, bot.hosted.pull(number)),
        TRANSIENT_TOPIC + "cherry-pick",
        "Not cherry-picked",
        f"torchfork pick --pr {number} --onto BRANCH --open-pr",
    )


def _or_failure(task: Callable[[], list[Answer]], topic: str, title: str, command: str = "") -> list[Answer]:
    try:
        return task()
    except TorchforkError as error:
        return [failure(topic, title, error, command)]
